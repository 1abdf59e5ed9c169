#include "drivers/horizon/compiler/respell.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "runtime/base/status.h"
#include "runtime/graph/ir/builder.h"
#include "runtime/io/onnx_tensor.h"
#include "runtime/kernels/convert.h"

namespace seam {
namespace {

bool AveragesHeightAndWidth(const Node& node) {
  if (IsOp(node, {"GlobalAveragePool"})) return true;
  const onnx::AttributeProto* attribute = FindAttribute(node, "axes");
  if (!IsOp(node, {"ReduceMean"}) || attribute == nullptr) return false;
  const std::set<int64_t> axes(attribute->ints().begin(), attribute->ints().end());
  return axes == std::set<int64_t>{2, 3} || axes == std::set<int64_t>{-2, -1};
}

bool IsStridedAndGrouped(const Node& node) {
  const onnx::AttributeProto* group = FindAttribute(node, "group");
  const onnx::AttributeProto* strides = FindAttribute(node, "strides");
  return IsOp(node, {"Conv"}) && group != nullptr && group->i() > 1 && strides != nullptr &&
         std::ranges::any_of(strides->ints(), [](int64_t stride) { return stride > 1; });
}

// The weights of a depthwise convolution, for groups of so many channels.
Tensor InJoinedGroups(const Tensor& weights, int64_t joined) {
  const int64_t channels = weights.shape()[0];
  const int64_t window = weights.size() / channels;
  const std::vector<double> given = ToNumbers(weights);
  std::vector<double> spread(given.size() * joined);
  for (int64_t channel = 0; channel < channels; ++channel) {
    const int64_t place = channel * joined + channel % joined;
    std::copy_n(given.begin() + channel * window, window, spread.begin() + place * window);
  }
  Shape shape = weights.shape();
  shape[1] = joined;
  return FromNumbers(weights.dtype(), shape, spread);
}

}  // namespace

void PreventStacking(onnx::ModelProto& model) {
  Graph& graph = *model.mutable_graph();
  const auto dims_of = [](onnx::ValueInfoProto& input) {
    return input.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim();
  };
  const auto is_long = [](const auto& dim) { return dim.dim_value() != 1; };
  if (std::ranges::any_of(*graph.mutable_input(),
                          [&](auto& input) { return is_long(dims_of(input)->Get(0)); }))
    return;
  for (onnx::ValueInfoProto& input : *graph.mutable_input()) {
    auto& dims = *dims_of(input);
    const auto units = static_cast<int>(std::ranges::find_if(dims, is_long) - dims.begin());
    if (units == dims.size()) continue;
    Shape shape;
    for (const auto& dim : dims) shape.push_back(dim.dim_value());
    Builder builder(input.name(), OpsetOf(model));
    const std::string restored = builder.Op("Reshape", {input.name(), builder.Ints(shape)});
    for (Node& node : *graph.mutable_node())
      std::ranges::replace(*node.mutable_input(), input.name(), restored);
    *graph.add_initializer() = builder.fragment().constants.front();
    *graph.add_node() = builder.fragment().nodes.front();
    std::rotate(graph.mutable_node()->pointer_begin(), graph.mutable_node()->pointer_end() - 1,
                graph.mutable_node()->pointer_end());
    dims.DeleteSubrange(0, units);
    return;
  }
}

void SplitWideMeans(onnx::ModelProto& model, Precisions& precisions) {
  if (std::ranges::count(precisions, NodePrecision::kInt16, &Precisions::value_type::second) == 0)
    return;
  std::set<std::string> read_wide;
  for (const Node& node : model.graph().node()) {
    if (precisions.contains(node.name()))
      read_wide.insert(node.input().begin(), node.input().end());
  }
  const google::protobuf::RepeatedPtrField<Node> nodes =
      std::move(*model.mutable_graph()->mutable_node());
  model.mutable_graph()->clear_node();
  for (const Node& node : nodes) {
    const bool is_mean = AveragesHeightAndWidth(node);
    Node& first = *model.mutable_graph()->add_node() = node;
    const auto own = precisions.find(node.name());
    if (!is_mean || (own != precisions.end() && own->second == NodePrecision::kFloat32)) continue;
    first.set_op_type("ReduceMean");
    Node& second = *model.mutable_graph()->add_node() = first;
    first.set_name(node.name() + "_rows");
    first.set_output(0, first.name() + "_mean");
    second.set_input(0, first.output(0));
    SetAttribute(first, IntsAttribute("axes", {{3}}));
    SetAttribute(second, IntsAttribute("axes", {{2}}));
    if (read_wide.contains(node.input(0)))
      precisions[first.name()] = precisions[second.name()] = NodePrecision::kInt16;
  }
}

absl::Status JoinWideDepthwiseGroups(Graph& graph, const Precisions& precisions) {
  for (Node& node : *graph.mutable_node()) {
    const auto own = precisions.find(node.name());
    if (own == precisions.end() || own->second != NodePrecision::kInt16) continue;
    if (!IsStridedAndGrouped(node)) continue;
    const auto given =
        std::ranges::find(graph.initializer(), node.input(1), &onnx::TensorProto::name);
    if (given == graph.initializer().end()) continue;
    SEAM_ASSIGN_OR_RETURN(const Tensor weights, TensorFromProto(*given));
    const int64_t channels = FindAttribute(node, "group")->i();
    if (weights.shape()[0] != channels || weights.shape()[1] != 1) continue;
    int64_t joined = 2;
    while (channels % joined != 0) ++joined;
    Builder builder(node.name() + "/seam_joined", /*opset=*/0);
    node.set_input(1, builder.Constant(InJoinedGroups(weights, joined)));
    *graph.add_initializer() = std::move(builder.fragment().constants.front());
    SetAttribute(node, IntAttribute("group", channels / joined));
  }
  return absl::OkStatus();
}

}  // namespace seam
