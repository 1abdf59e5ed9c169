#include "runtime/graph/lower/cpu_spelling.h"

#include <algorithm>
#include <string>
#include <utility>

namespace seam {
namespace {

// The runtime transposes such a tensor to and fro, which takes several times as long as the
// arithmetic. The softmax over a detector's bins or a segmenter's classes is of this kind.
bool IsSoftmaxAcrossLongRows(const NodeView& node) {
  constexpr int64_t kLongRow = 32;
  if (!IsOp(node.node(), {"Softmax"}) || node.opset() < 13 || node.In(0).dtype != DType::kFloat32)
    return false;
  if (node.Rank() < 2 || node.StaticSize(0, node.Axis(-1)) <= 0) return false;
  int64_t row = 1;
  for (int64_t axis = node.Axis(-1) + 1; axis < node.Rank() && row < kLongRow; ++axis)
    row *= std::max<int64_t>(node.StaticSize(0, axis), 1);
  return row >= kLongRow;
}

}  // namespace

Fragment SpellForCpu(const NodeView& node) {
  if (!IsSoftmaxAcrossLongRows(node)) return {.nodes = {node.node()}};
  Builder builder(node.node().name(), node.opset());
  const std::string peak = builder.WithAxes("ReduceMax", node.Input(0), {{node.Axis(-1)}});
  const std::string powers = builder.Op("Exp", {builder.Op("Sub", {node.Input(0), peak})});
  builder.Op("Div", {powers, builder.WithAxes("ReduceSum", powers, {{node.Axis(-1)}})});
  builder.NameResult(node.node().output(0));
  return std::move(builder.fragment());
}

}  // namespace seam
