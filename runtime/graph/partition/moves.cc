#include "runtime/graph/partition/moves.h"

#include <algorithm>

#include "absl/strings/ascii.h"

namespace seam {
namespace {

bool ReadPad(const NodeView& node, manifest::Move::Pad& pad) {
  const auto amounts = node.PadAmounts();
  const auto value = node.ConstantNumbers(2);
  manifest::Move::Pad::Mode mode{};
  if (!amounts || !value ||
      !manifest::Move::Pad::Mode_Parse(absl::AsciiStrToUpper(node.String("mode", "constant")),
                                       &mode))
    return false;
  pad.mutable_amounts()->Add(amounts->begin(), amounts->end());
  pad.set_mode(mode);
  pad.set_value(value->empty() ? node.Float("value", 0) : static_cast<float>(value->front()));
  return true;
}

bool ReadSlice(const NodeView& node, manifest::Move::Slice& slice) {
  const auto starts = node.IntsFrom("starts", 1);
  const auto ends = node.IntsFrom("ends", 2);
  const auto axes = node.IntsFrom("axes", 3);
  const auto steps = node.ConstantInts(4);
  if (!starts || !ends || !axes || !steps) return false;
  for (int i = 0; i < std::ssize(*starts); ++i) {
    manifest::Move::Slice::Range& range = *slice.add_ranges();
    range.set_axis(axes->empty() ? i
                                 : static_cast<int>(NodeView::FromFront((*axes)[i], node.Rank())));
    range.set_start((*starts)[i]);
    range.set_end((*ends)[i]);
    range.set_step(steps->empty() ? 1 : static_cast<int>((*steps)[i]));
  }
  return true;
}

}  // namespace

std::optional<manifest::Move> AsMove(const NodeView& node) {
  // A known shape also means that the shape rule found the node well formed.
  if (!IsOp(node.node(), {"Concat", "Pad", "Slice", "Transpose"}) ||
      node.Out().dtype != DType::kFloat32 || node.Rank() < 1 || !node.Out().HasKnownShape() ||
      CountOf(node.Out().extents()) == 0) {
    return std::nullopt;
  }
  manifest::Move move;
  for (int input = 0; input < (node.op() == "Concat" ? node.inputs() : 1); ++input) {
    if (!node.In(input).from_data || !node.In(input).HasKnownShape() ||
        CountOf(node.In(input).extents()) == 0)
      return std::nullopt;
    move.add_inputs(node.node().input(input));
  }
  if (node.op() == "Concat") move.set_concat_axis(static_cast<int>(node.Axis(0)));
  if (node.op() == "Transpose") {
    for (const int64_t axis : node.Permutation()) move.mutable_transpose()->add_permutation(axis);
  }
  if ((node.op() == "Pad" && !ReadPad(node, *move.mutable_pad())) ||
      (node.op() == "Slice" && !ReadSlice(node, *move.mutable_slice())))
    return std::nullopt;
  return move;
}

}  // namespace seam
