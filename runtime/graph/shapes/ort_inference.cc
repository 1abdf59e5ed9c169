#include "runtime/graph/shapes/ort_inference.h"

#include <algorithm>
#include <set>

#include "runtime/base/check.h"
#include "runtime/graph/ir/model_file.h"

namespace seam {
namespace {

// What the nodes read and do not give themselves. Each name once.
std::vector<std::string> OuterReadsOf(const std::vector<const Node*>& nodes) {
  std::set<std::string> seen;
  for (const Node* node : nodes) seen.insert(node->output().begin(), node->output().end());
  std::vector<std::string> reads;
  for (const Node* node : nodes) {
    for (const std::string& name : ReadsOf(*node)) {
      if (seen.insert(name).second) reads.push_back(name);
    }
  }
  return reads;
}

}  // namespace

void OrtInference::Remember(const Node& node) {
  for (const std::string& output : node.output()) producers_[output] = &node;
}

std::vector<const Node*> OrtInference::WithSources(const Node& node) const {
  std::vector<const Node*> nodes = {&node};
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& name : ReadsOf(*nodes[i])) {
      const auto producer = producers_.find(name);
      if (analysis_.Of(name).dtype != DType::kUnknown || producer == producers_.end()) continue;
      if (std::ranges::count(nodes, producer->second) == 0) nodes.push_back(producer->second);
    }
  }
  std::ranges::reverse(nodes);
  return nodes;
}

std::optional<onnx::ModelProto> OrtInference::Isolate(const Node& node, bool with_all_constants,
                                                      const GivenValues& given) const {
  onnx::ModelProto model;
  model.set_ir_version(std::max<int64_t>(header_.ir_version(), 4));
  *model.mutable_opset_import() = header_.opset_import();
  Graph& graph = *model.mutable_graph();
  const std::vector<const Node*> nodes = WithSources(node);
  for (const Node* part : nodes) {
    if (!IsStandardDomain(part->domain())) *model.mutable_functions() = header_.functions();
    *graph.add_node() = *part;
  }
  Node& copy = *graph.mutable_node()->rbegin();
  copy.clear_name();

  // Neutral names let equal questions share an answer, but other nodes need the real ones.
  const bool rename = Subgraphs(node).empty() && nodes.size() == 1;
  int count = 0;
  for (const std::string& name : OuterReadsOf(nodes)) {
    const InferredType& inferred = analysis_.Of(name);
    const std::string neutral = rename ? absl::StrCat("input ", count++) : name;
    for (int i = 0; i < node.input_size(); ++i) {
      if (node.input(i) == name) copy.set_input(i, neutral);
    }
    if (given.contains(name)) {
      onnx::TensorProto& constant = *graph.add_initializer();
      constant = given.at(name);
      constant.set_name(neutral);
    } else if (inferred.IsConstant() &&
               (with_all_constants || inferred.dtype == DType::kUnknown ||
                CountOf(inferred.extents()).offset() <= InferredType::kMaxSizes)) {
      onnx::TensorProto& constant = *graph.add_initializer();
      constant = Present(inferred.AsConstant());
      constant.set_name(neutral);
    } else if (inferred.dtype != DType::kUnknown) {
      *graph.add_input() = inferred.ToOnnx(neutral);
    } else {
      return std::nullopt;
    }
  }
  for (std::string& output : *copy.mutable_output()) {
    if (output.empty()) continue;
    output = absl::StrCat("output ", count++);
    graph.add_output()->set_name(output);
  }
  return model;
}

std::optional<std::vector<Port>> OrtInference::Infer(const Node& node) {
  const std::optional<onnx::ModelProto> model = Isolate(node, /*with_all_constants=*/false, {});
  if (!model) return std::nullopt;
  const auto [answer, is_new] = inferred_.try_emplace(model->SerializeAsString());
  if (!is_new) return answer->second;
  const auto segment = LoadOnCpu(*analysis_.options.cpu, *model);
  if (segment.ok()) answer->second = (*segment)->signature().outputs;
  return answer->second;
}

std::optional<NamedValues> OrtInference::Evaluate(const Node& node, const GivenValues& given) {
  const std::optional<onnx::ModelProto> model = Isolate(node, /*with_all_constants=*/true, given);
  if (!model) return std::nullopt;
  const auto evaluate = [&]() -> std::optional<NamedValues> {
    const auto segment = LoadOnCpu(*analysis_.options.cpu, *model);
    const absl::StatusOr<NamedValues> outputs =
        segment.ok() ? RunByName(**segment, {}) : segment.status();
    return outputs.ok() ? std::optional(*outputs) : std::nullopt;
  };
  if (model->ByteSizeLong() > 4096) return evaluate();
  const auto [answer, is_new] = evaluated_.try_emplace(model->SerializeAsString());
  if (is_new) answer->second = evaluate();
  return answer->second;
}

}  // namespace seam
