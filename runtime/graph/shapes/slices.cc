#include "runtime/graph/shapes/slices.h"

#include "runtime/base/check.h"

namespace seam {
namespace {

// Where a Slice's start or end lies, before clamping. Exporters write a huge number for "the end".
DimExpr ResolveIndex(const NodeView& slice, const DimExpr& index, const DimExpr& length) {
  constexpr int64_t kHuge = 1'000'000'000;
  if (index.constant() >= kHuge) return length;
  if (index.constant().value_or(0) <= -kHuge) return -1;
  const std::optional<bool> counts_from_end = slice.IsLess(index, 0);
  if (counts_from_end) return *counts_from_end ? length + index : index;
  // In x[-n:] an n of 0 counts from the front, which is the same if x is then empty.
  if (slice.IsLess(0, index) == false && length.DivideExactly(index)) return length + index;
  const DimExpr is_negative = Min(Max(index * -1, 0), 1);
  return index + is_negative * length;
}

std::optional<SlicedAxis::Stretch> StretchOf(const NodeView& slice, const DimExpr& length,
                                             const DimExpr& start, const DimExpr& end,
                                             int64_t step) {
  if (step == 0 || step < -(1 << 30) || step > (1 << 30)) return std::nullopt;
  const auto smaller = [&](const DimExpr& a, const DimExpr& b) {
    if (slice.IsLess(b, a) == false) return a;
    return slice.IsLess(a, b) == false ? b : Min(a, b);
  };
  const DimExpr from = ResolveIndex(slice, start, length);
  const DimExpr to = ResolveIndex(slice, end, length);
  const DimExpr inside = slice.IsLess(from, 0) == false ? from : Max(from, 0);
  if (step > 0) {
    const bool takes_the_tail = to == length && from == length + start;
    if (takes_the_tail && start != 0) return {{inside, smaller(length, start * -1)}};
    return {{inside, smaller(to, length) - inside}};
  }
  // The runtime reads a huge end as "all the way" in this direction too, which ONNX does not.
  if (end.constant() > 0 && to == length) return std::nullopt;
  const DimExpr first = from == length - 1 ? from : smaller(inside, length - 1);
  return {{first, first - Max(to, -1)}};
}

}  // namespace

std::optional<std::vector<SlicedAxis>> ReadSlicedAxes(const NodeView& slice) {
  const auto bounds = [&](absl::string_view attribute, int input) {
    const std::vector<int64_t> values = slice.Ints(attribute);
    return slice.Has(input) ? slice.In(input).sizes
                            : std::vector<DimExpr>(values.begin(), values.end());
  };
  const auto starts = bounds("starts", 1);
  const auto ends = bounds("ends", 2);
  const auto axes = slice.IntsFrom("axes", 3);
  const auto steps = slice.ConstantInts(4);
  const std::optional<Extents>& shape = slice.In(0).shape;
  if (!shape || !axes || !steps || (axes->empty() && !starts)) return std::nullopt;
  std::vector<SlicedAxis> sliced(axes->empty() ? Present(starts).size() : axes->size());
  for (int64_t i = 0; i < std::ssize(sliced); ++i) {
    sliced[i].axis = axes->empty() ? i : NodeView::FromFront(axes->at(i), slice.Rank());
    sliced[i].step = steps->empty() ? 1 : steps->at(i);
    const DimExpr& length = shape->at(sliced[i].axis).size;
    if (starts && ends)
      sliced[i].stretch = StretchOf(slice, length, starts->at(i), ends->at(i), sliced[i].step);
  }
  return sliced;
}

}  // namespace seam
