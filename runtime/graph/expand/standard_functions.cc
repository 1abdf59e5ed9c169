#include <exception>
#include <map>
#include <string>

#include "onnx/defs/schema.h"
#include "runtime/graph/expand/expansion.h"
#include "runtime/graph/lower/convert_opset.h"

namespace seam {
namespace {

// The CPU runs these faster than a device and the CPU together would run their bodies, or their
// bodies draw other random numbers.
constexpr absl::string_view kLeftWhole =
    "Bernoulli DynamicQuantizeLinear NegativeLogLikelihoodLoss SequenceMap Shrink "
    "SoftmaxCrossEntropyLoss";

std::optional<onnx::FunctionProto> FunctionBodyOf(const NodeView& node,
                                                  const onnx::OpSchema& schema) {
  try {
    if (schema.HasFunction()) {
      const onnx::FunctionProto* body = schema.GetFunction(node.opset(), /*validate=*/true);
      return body != nullptr ? std::optional(*body) : std::nullopt;
    }
    std::vector<onnx::TypeProto> types(node.inputs());
    for (int input = 0; input < node.inputs(); ++input) {
      if (node.Has(input)) types[input] = node.In(input).ToOnnx("").type();
    }
    onnx::FunctionProto body;
    const onnx::FunctionBodyBuildContextImpl context(node.node(), types);
    if (schema.HasContextDependentFunction() &&
        schema.BuildContextDependentFunction(context, body, node.opset()))
      return body;
  } catch (const std::exception&) {
    return std::nullopt;  // The library has no body for this opset.
  }
  return std::nullopt;
}

// A node of the body, with the caller's attributes in place of its references to them.
Node WithAttributesOf(const Node& call, const onnx::OpSchema& schema, const Node& inner) {
  Node bound = inner;
  for (const onnx::AttributeProto& attribute : inner.attribute()) {
    const std::string& reference = attribute.ref_attr_name();
    if (reference.empty()) continue;
    const onnx::AttributeProto* given = FindAttribute(call, reference);
    onnx::AttributeProto value =
        given != nullptr ? *given : schema.attributes().at(reference).default_value;
    value.set_name(attribute.name());
    RemoveAttribute(bound, attribute.name());
    if (value.has_type()) SetAttribute(bound, value);
  }
  return bound;
}

}  // namespace

Expansion::Results ExpandStandardFunction(const NodeView& node, Builder& builder) {
  if (!IsStandardDomain(node.node().domain()) || ListHas(kLeftWhole, node.op()) ||
      !IsMeaningKnown(node.op(), node.opset()))
    return {};
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(node.op(), node.opset());
  if (schema == nullptr) return {};
  const std::optional<onnx::FunctionProto> body = FunctionBodyOf(node, *schema);
  if (!body) return {};
  std::map<std::string, std::string> names;
  for (int input = 0; input < body->input_size(); ++input)
    names[body->input(input)] = node.Input(input);
  for (const Node& inner : body->node()) {
    // A graph inside the body would need names of its own.
    if (!Subgraphs(inner).empty()) return {};
    std::vector<std::string> inputs;
    for (const std::string& input : inner.input()) inputs.push_back(names[input]);
    const std::vector<std::string> outputs =
        builder.Copy(WithAttributesOf(node.node(), *schema, inner), inputs);
    for (int i = 0; i < inner.output_size(); ++i) names[inner.output(i)] = outputs[i];
  }
  Expansion::Results results;
  for (const std::string& output : body->output()) results.push_back(names[output]);
  return results;
}

}  // namespace seam
