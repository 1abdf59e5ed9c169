// Padding rules for the operators that find their elements by counting from an axis's end.
#include <algorithm>

#include "runtime/base/check.h"
#include "runtime/graph/padding/masker.h"
#include "runtime/graph/shapes/slices.h"

namespace seam {
namespace {

// The padded parts are joined as they are, and the real elements then close ranks.
bool MaskConcat(const NodeView& node, Masker& masker) {
  const int axis = static_cast<int>(node.Axis(0));
  std::vector<IndexRun> runs;
  DimExpr start = 0;
  for (int input = 0; input < node.inputs(); ++input) {
    const DimExpr& size = node.In(input).extents()[axis].size;
    runs.push_back({.count = size, .base = start});
    start = start + size;
  }
  Operand joined = masker.ValueOf(node.node().output(0));
  joined.name = masker.EmitUnnamed(node, {});
  masker.Pick(joined, axis, start, runs);
  masker.builder().NameResult(node.node().output(0));
  return true;
}

bool MaskSlice(const NodeView& node, Masker& masker) {
  Operand x = masker.In(node, 0);
  const std::vector<SlicedAxis> sliced = Present(ReadSlicedAxes(node));
  for (const auto& [axis, step, stretch] : sliced) {
    const Extent& extent = node.Out().extents()[axis];
    if (step == 1 && extent == x.shape[axis]) continue;
    if (!stretch || !IsKnown(extent.size) || x.shape[axis].IsInterleaved()) return false;
    x = masker.Pick(x, static_cast<int>(axis), extent.size,
                    {{{extent.size, stretch->first, step}}});
  }
  masker.builder().NameResult(node.node().output(0));
  return true;
}

// A device gives junk for an index outside its table, and the CPU an error.
bool MaskLookup(const NodeView& node, Masker& masker) {
  const Operand indices = masker.In(node, 1);
  masker.Emit(
      node, {node.node().input(0), masker.Fill(indices, masker.PaddedPositions(indices.shape), 0)});
  return true;
}

bool MaskGather(const NodeView& node, Masker& masker) {
  const int64_t axis = node.Axis(0);
  const Operand table = masker.In(node, 0);
  const DimExpr& length = table.shape[axis].size;
  if (length.constant()) return MaskLookup(node, masker);
  if (node.op() != "Gather" || !node.In(1).HasKnownSizes() || node.Rank(1) > 1) return false;
  std::vector<IndexRun> runs;
  for (const DimExpr& index : Present(node.In(1).sizes))
    runs.push_back({1, index.constant().value_or(0) < 0 ? length + index : index});
  const Operand picked = masker.Pick(table, static_cast<int>(axis), std::ssize(runs), runs);
  if (node.Rank(1) == 0) masker.builder().WithAxes("Squeeze", picked.name, {&axis, 1});
  masker.builder().NameResult(node.node().output(0));
  return true;
}

// The border before the elements, the elements, and the border after them.
std::vector<IndexRun> BorderRuns(const std::string& mode, const DimExpr& size, int64_t before,
                                 int64_t after) {
  if (mode == "edge") return {{before, 0, 0}, {size, 0}, {after, size - 1, 0}};
  if (mode == "reflect") return {{before, before, -1}, {size, 0}, {after, size - 2, -1}};
  // A border may wrap round a short axis several times, so each of its elements is a run.
  const auto wrapped = [&](int64_t index) -> IndexRun { return {1, index - index / size * size}; };
  std::vector<IndexRun> runs;
  for (int64_t index = -before; index < 0; ++index) runs.push_back(wrapped(index));
  runs.push_back({size, 0});
  for (int64_t index = 0; index < after; ++index) runs.push_back(wrapped(index));
  return runs;
}

// The amounts follow from the sizes. Along each axis the constant is put in front once, and the
// border repeats it.
bool MaskPadBySizes(const NodeView& node, Masker& masker) {
  if (node.String("mode", "constant") != "constant" || !node.In(1).HasKnownSizes()) return false;
  const std::vector<DimExpr>& amounts = Present(node.In(1).sizes);
  Builder& builder = masker.builder();
  Operand x = masker.In(node, 0);
  for (int position = 0; position < x.rank(); ++position) {
    const DimExpr& before = amounts[position];
    const DimExpr& after = amounts[x.rank() + position];
    if (before == 0 && after == 0) continue;
    if (x.shape[position].IsInterleaved() || !IsKnown(x.shape[position].size)) return false;
    const DimExpr cut = Max(before * -1, 0);
    const DimExpr kept = x.shape[position].size - cut - Max(after * -1, 0);
    std::vector<int64_t> one_in_front(2 * x.shape.size());
    one_in_front[position] = 1;
    x.name = masker.EmitUnnamed(node, {x.name, builder.Ints(one_in_front)});
    x.shape[position] = x.shape[position].size + 1;
    x = masker.Pick(x, position, node.Out().extents()[position].size,
                    {{{Max(before, 0), 0, 0}, {kept, cut + 1}}});
  }
  builder.NameResult(node.node().output(0));
  return true;
}

bool MaskPad(const NodeView& node, Masker& masker) {
  std::optional<std::vector<int64_t>> amounts = node.PadAmounts();
  if (!amounts) return MaskPadBySizes(node, masker);
  Operand x = masker.In(node, 0);
  const std::string mode = node.String("mode", "constant");
  if (mode == "constant") {
    Masker::Positions padded = masker.PaddedPositions(x.shape);
    std::erase_if(padded, [&](int position) { return (*amounts)[x.rank() + position] <= 0; });
    const std::optional<std::vector<double>> value = node.ConstantNumbers(2);
    if (value && (value->empty() || std::isfinite(value->front()))) {
      masker.Emit(node, {masker.Fill(x, padded, value->empty() ? 0 : value->front())});
    } else {
      masker.Emit(node, {masker.FillWith(x, padded, node.node().input(2))});
    }
    return true;
  }
  constexpr int64_t kWidestWrap = 256;
  if (std::ranges::min(*amounts) < 0 ||
      (mode == "wrap" && std::ranges::max(*amounts) > kWidestWrap))
    return false;
  for (const int position : masker.PaddedPositions(x.shape)) {
    const int64_t before = std::exchange((*amounts)[position], 0);
    const int64_t after = std::exchange((*amounts)[x.rank() + position], 0);
    if (before + after == 0) continue;
    const DimExpr size = x.shape[position].size;
    x = masker.Pick(x, position, size + (before + after), BorderRuns(mode, size, before, after));
  }
  Builder& builder = masker.builder();
  if (std::ranges::max(*amounts) > 0)
    builder.Op("Pad", {x.name, builder.Ints(*amounts)}, {StringAttribute("mode", mode)});
  builder.NameResult(node.node().output(0));
  return true;
}

constexpr PaddingRule kIndexMasks[] = {
    {"Concat", MaskConcat, /*fills=*/false},
    {"Gather GatherElements", MaskGather, /*fills=*/false},
    {"Pad", MaskPad},
    {"Slice", MaskSlice, /*fills=*/false},
};

}  // namespace

std::span<const PaddingRule> IndexMasks() { return kIndexMasks; }

}  // namespace seam
