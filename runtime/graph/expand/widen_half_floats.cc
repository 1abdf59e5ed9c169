#include <algorithm>
#include <string>

#include "runtime/base/check.h"
#include "runtime/graph/expand/expand.h"
#include "runtime/graph/ir/model_file.h"
#include "runtime/io/onnx_tensor.h"
#include "runtime/kernels/convert.h"

namespace seam {
namespace {

bool IsHalf(int64_t onnx_type) {
  return onnx_type == onnx::TensorProto::FLOAT16 || onnx_type == onnx::TensorProto::BFLOAT16;
}

bool HoldsHalves(const onnx::ValueInfoProto& value) {
  return IsHalf(static_cast<int64_t>(InferredType::OfType(value.type()).dtype));
}

void Widen(onnx::TensorProto& constant) {
  if (!IsHalf(constant.data_type())) return;
  const Tensor narrow = TensorFromProto(constant).value();
  const Tensor wide = Tensor::Allocate(DType::kFloat32, narrow.shape());
  ABSL_CHECK_OK(Convert(narrow, wide));
  const std::string name = constant.name();
  constant = TensorToProto(wide);
  constant.set_name(name);
}

void Widen(onnx::TypeProto& type) {
  if (type.has_sequence_type()) Widen(*type.mutable_sequence_type()->mutable_elem_type());
  if (type.has_optional_type()) Widen(*type.mutable_optional_type()->mutable_elem_type());
  if (IsHalf(type.tensor_type().elem_type()))
    type.mutable_tensor_type()->set_elem_type(onnx::TensorProto::FLOAT);
}

void Widen(Node& node) {
  for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
    if (attribute.has_t()) Widen(*attribute.mutable_t());
    const bool names_a_type =
        IsOneOf(attribute.name(), {"dtype", "output_datatype", "output_dtype", "precision",
                                   "softmax_precision", "stash_type", "to"});
    if (names_a_type && IsHalf(attribute.i())) attribute.set_i(onnx::TensorProto::FLOAT);
    if (!attribute.has_g()) continue;
    for (auto* values :
         {attribute.mutable_g()->mutable_input(), attribute.mutable_g()->mutable_output()}) {
      for (onnx::ValueInfoProto& value : *values) {
        if (value.has_type()) Widen(*value.mutable_type());
      }
    }
  }
}

bool CanAndShouldWiden(WorkingGraph& working) {
  const Graph& main = working.graph();
  const auto is_container_of_halves = [](const onnx::ValueInfoProto& value) {
    return HoldsHalves(value) && !value.type().has_tensor_type();
  };
  if (std::ranges::any_of(main.input(), is_container_of_halves) ||
      std::ranges::any_of(main.output(), is_container_of_halves) ||
      !working.model.functions().empty())
    return false;
  // A model that only rounds or converts at some place means to do so.
  const auto is_half_constant = [](const auto& constant) { return IsHalf(constant.data_type()); };
  bool reads_bits = false;
  ForEachNode(main, [&](const Node& node) { reads_bits |= IsOp(node, {"BitCast"}); });
  return !reads_bits && std::ranges::any_of(main.initializer(), is_half_constant) &&
         2 * working.model.ByteSizeLong() < kMaxModelBytes;
}

// The model's own nodes use the value under another name, in float32.
std::string RenameInside(const std::string& name, WorkingGraph& working) {
  std::string wide = name + "/float32";
  for (Node& node : *working.graph().mutable_node()) {
    ReplaceReads(node, name, wide);
    std::ranges::replace(*node.mutable_output(), name, wide);
  }
  for (onnx::TensorProto& constant : *working.graph().mutable_initializer()) {
    if (constant.name() == name) constant.set_name(wide);
  }
  return wide;
}

}  // namespace

bool WidenHalfFloats(WorkingGraph& working) {
  if (!CanAndShouldWiden(working)) return false;
  Graph& main = working.graph();
  // A file need not declare its outputs' types.
  const Analysis analysis = working.Analyze();
  for (onnx::ValueInfoProto& output : *main.mutable_output()) {
    const InferredType& inferred = analysis.Of(output.name());
    if (!output.has_type() && inferred.IsTensor())
      output = InferredType{.dtype = inferred.dtype}.ToOnnx(output.name());
  }
  for (onnx::TensorProto& constant : *main.mutable_initializer()) Widen(constant);
  ForEachGraph(main, [](Graph& graph) {
    for (Node& node : *graph.mutable_node()) Widen(node);
  });
  Builder before("seam.input", working.opset());
  for (const onnx::ValueInfoProto& input : main.input()) {
    if (!HoldsHalves(input)) continue;
    before.Cast(input.name(), DType::kFloat32);
    before.NameResult(RenameInside(input.name(), working));
  }
  Builder after("seam.output", working.opset());
  for (const onnx::ValueInfoProto& output : main.output()) {
    const bool is_input =
        std::ranges::count(main.input(), output.name(), &onnx::ValueInfoProto::name) > 0;
    if (!HoldsHalves(output) || is_input) continue;
    after.Cast(RenameInside(output.name(), working), InferredType::OfType(output.type()).dtype);
    after.NameResult(output.name());
  }
  google::protobuf::RepeatedPtrField<Node> nodes(before.fragment().nodes.begin(),
                                                 before.fragment().nodes.end());
  nodes.MergeFrom(main.node());
  nodes.Add(after.fragment().nodes.begin(), after.fragment().nodes.end());
  main.mutable_node()->Swap(&nodes);
  return true;
}

}  // namespace seam
