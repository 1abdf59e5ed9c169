// Operators that pick, join or surround elements along an axis.
#include <algorithm>
#include <cstdlib>

#include "runtime/base/check.h"
#include "runtime/graph/shapes/rule.h"
#include "runtime/graph/shapes/slices.h"

namespace seam {
namespace {

bool Concat(RuleContext& c) {
  const int64_t axis = c.Axis(0);
  Extents shape = c.Dims();
  DimExpr total;
  for (int input = 0; input < c.inputs(); ++input) {
    const Extent& own = c.Dims(input).at(axis);
    // The last part can grow without moving the others.
    c.Positional(own);
    if (input + 1 < c.inputs())
      c.Report(Hazard::Kind::kMixes, own.size, "appends after the end of");
    total = total + own.size;
    for (int64_t other = 0; other < c.Rank(); ++other) {
      // The runtime lets an empty input have any shape.
      if (other != axis && own.size != 0)
        shape[other] = c.Same(shape[other], c.Dims(input).at(other));
    }
  }
  shape[axis] = total;
  c.Give(shape);
  return true;
}

bool Split(RuleContext& c) {
  const int64_t axis = c.Axis(0);
  const DimExpr whole = c.Dims().at(axis).size;
  const int count = c.node().output_size();
  if (c.Has(1) && !c.Sizes(1)) return false;
  const std::vector<int64_t> attribute = c.Ints("split");
  std::vector<DimExpr> lengths =
      c.Has(1) ? Present(c.Sizes(1)) : std::vector<DimExpr>(attribute.begin(), attribute.end());
  if (lengths.empty()) {
    lengths.assign(count, (whole + (count - 1)) / count);
    lengths.back() = whole - lengths.front() * (count - 1);
  }
  c.Leaks(whole, "splits along");
  for (int output = 0; output < count; ++output) {
    Extents shape = c.Dims();
    shape[axis] = lengths.at(output);
    c.Leaks(lengths[output], "splits along");
    c.Give(shape, output);
  }
  return true;
}

bool Slice(RuleContext& c) {
  const std::optional<std::vector<SlicedAxis>> sliced = ReadSlicedAxes(c);
  if (!sliced) return false;
  for (const int input : {1, 2}) c.Sizes(input);
  Extents shape = c.Dims();
  for (const auto& [axis, step, stretch] : *sliced) {
    Extent& extent = shape.at(axis);
    if (!stretch) {
      c.Leaks(extent.size, "slices along");
      for (const int input : {1, 2}) c.LeaksAll(c.In(input), "slices by the size of");
      extent = c.UnknownUpTo(extent.size);
      continue;
    }
    const DimExpr count = (c.AtLeastZero(stretch->reach) + (std::abs(step) - 1)) / std::abs(step);
    if (step == 1 && count == extent.size) continue;
    c.Report(Hazard::Kind::kMixes, stretch->first, "counts from the end of");
    c.Positional(extent);
    c.Positional(count);
    extent = count;
  }
  c.Give(shape);
  return true;
}

bool Gather(RuleContext& c) {
  const int64_t axis = c.Axis(0);
  c.Indexes(1, c.Dims().at(axis));
  Extents shape = c.Dims();
  shape.insert(shape.erase(shape.begin() + axis), c.Dims(1).begin(), c.Dims(1).end());
  c.Give(shape);
  return true;
}

bool GatherElements(RuleContext& c) {
  Extents shape = c.Dims(1);
  for (int64_t axis = 0; axis < c.Rank(); ++axis) {
    if (axis == c.Axis(0)) {
      c.Indexes(1, c.Dims()[axis]);
    } else if (c.Dims()[axis].size == c.Dims(1).at(axis).size) {
      shape[axis] = c.Same(c.Dims()[axis], c.Dims(1)[axis]);
    } else {
      c.Leaks(c.Dims()[axis].size * c.Dims(1)[axis].size);
    }
  }
  c.Give(shape);
  return true;
}

bool GatherND(RuleContext& c) {
  const int64_t shared = c.Int("batch_dims", 0);
  const int64_t indexed = c.StaticSize(1, -1);
  if (indexed < 0 || shared + indexed > c.Rank()) return false;
  Extents shape(c.Dims(1).begin(), c.Dims(1).end() - 1);
  for (int64_t axis = 0; axis < shared; ++axis)
    shape.at(axis) = c.Same(c.Dims()[axis], shape.at(axis));
  for (int64_t axis = shared; axis < shared + indexed; ++axis)
    c.Leaks(c.Dims()[axis].size, "indexes along");
  c.MayIndexWithPadding(1);
  shape.insert(shape.end(), c.Dims().begin() + shared + indexed, c.Dims().end());
  c.Give(shape);
  return true;
}

bool ReverseSequence(RuleContext& c) {
  Extents shape = c.Dims();
  Extent& rows = shape.at(c.Int("batch_axis", 1));
  rows = c.Same(rows, c.Dims(1).at(0));
  c.Leaks(shape.at(c.Int("time_axis", 0)).size, "reverses along");
  c.MayIndexWithPadding(1);
  c.Give(shape);
  return true;
}

bool CenterCropPad(RuleContext& c) {
  if (!c.Sizes(1)) return false;
  const std::vector<DimExpr>& sizes = Present(c.Sizes(1));
  const std::vector<int64_t> axes = c.Ints("axes");
  Extents shape = c.Dims();
  for (int64_t i = 0; i < std::ssize(sizes); ++i) {
    Extent& extent = shape.at(axes.empty() ? i : NodeView::FromFront(axes.at(i), c.Rank()));
    c.Leaks(extent.size, "finds the centre of");
    c.Leaks(sizes[i], "finds the centre of");
    extent = sizes[i];
  }
  c.Give(shape);
  return true;
}

bool Pad(RuleContext& c) {
  const std::optional<std::vector<int64_t>> constants = c.PadAmounts();
  if (!constants && (c.Has(3) || !c.Sizes(1))) return false;
  const std::vector<DimExpr> amounts =
      constants ? std::vector<DimExpr>(constants->begin(), constants->end()) : Present(c.Sizes(1));
  Extents shape = c.Dims();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const DimExpr& before = amounts.at(axis);
    const DimExpr& after = amounts.at(shape.size() + axis);
    if (before == 0 && after == 0) continue;
    for (const DimExpr& amount : {before, after}) {
      c.Report(IsKnown(amount) ? Hazard::Kind::kMixes : Hazard::Kind::kLeaks, amount,
               "pads by the size of");
    }
    c.Positional(shape[axis]);
    const std::string mode = c.String("mode", "constant");
    if (mode != "constant" || after.GetBounds().max > 0 || !before.constant()) c.Mixes(shape[axis]);
    if (mode == "reflect") c.Requires(shape[axis].size - Max(before, after) - 1);
    shape[axis] = shape[axis].size + before + after;
  }
  c.Give(shape);
  return true;
}

bool Trilu(RuleContext& c) {
  for (const int from_end : {1, 2}) c.Positional(c.Dims().at(c.Rank() - from_end));
  c.Give(c.Dims());
  return true;
}

constexpr Rule kIndexingRules[] = {
    {"Concat", Concat},
    {"Gather", Gather},
    {"GatherElements", GatherElements},
    {"Pad", Pad},
    {"Slice", Slice},
    {"Split", Split},
    {"Trilu", Trilu},
    {"GatherND", GatherND},
    {"ReverseSequence", ReverseSequence},
    {"CenterCropPad", CenterCropPad},
};

}  // namespace

std::span<const Rule> IndexingRules() { return kIndexingRules; }

}  // namespace seam
