// Operators that pick, join or surround elements along an axis.
#include <algorithm>
#include <numeric>

#include "runtime/pack/shapes/rule.h"

namespace seam {
namespace {

bool Concat(RuleContext& c) {
  const int64_t axis = c.Axis(0);
  Extents shape = c.Dims();
  Size total;
  bool all_sizes = true;
  for (int input = 0; input < c.inputs(); ++input) {
    const Extent& own = c.Dims(input).at(axis);
    // The last part can grow without moving the others.
    input + 1 == c.inputs() ? c.Positional(own) : c.Leaks(own.size, "appends after the end of");
    total = total + own.size;
    for (int64_t other = 0; other < c.Rank(); ++other) {
      // The runtime lets an empty input have any shape.
      if (other != axis && own.size != 0)
        shape[other] = c.Same(shape[other], c.Dims(input).at(other));
    }
    all_sizes = all_sizes && c.In(input).sizes;
  }
  shape[axis] = total;
  Facts& out = c.Give(shape);
  if (!all_sizes) return true;
  out.sizes.emplace();
  for (int input = 0; input < c.inputs(); ++input)
    std::ranges::copy(*c.Sizes(input), std::back_inserter(*out.sizes));
  return true;
}

bool Split(RuleContext& c) {
  const int64_t axis = c.Axis(0);
  const Size whole = c.Dims().at(axis).size;
  const int count = c.node().output_size();
  if (c.Has(1) && !c.Sizes(1)) return false;
  const std::vector<int64_t> attribute = c.Ints("split");
  std::vector<Size> lengths =
      c.Has(1) ? *c.Sizes(1) : std::vector<Size>(attribute.begin(), attribute.end());
  if (lengths.empty()) {
    lengths.assign(count, (whole + (count - 1)) / count);
    lengths.back() = whole - lengths.front() * (count - 1);
  }
  c.Leaks(whole, "splits along");
  int64_t start = 0;
  for (int output = 0; output < count; ++output) {
    Extents shape = c.Dims();
    shape[axis] = lengths.at(output);
    c.Leaks(lengths[output], "splits along");
    Facts& out = c.Give(shape, output);
    if (!c.In(0).sizes) continue;
    if (!lengths[output].constant()) return false;
    out.sizes.emplace();
    for (int64_t i = 0; i < lengths[output].offset(); ++i)
      out.sizes->push_back(c.Sizes(0)->at(start++));
  }
  return true;
}

struct Stretch {
  Size first;
  Size count;
};

// Where a Slice's start or end lies, before clamping. Exporters write a huge number for "the end".
std::optional<Size> ResolveIndex(const Size& index, const Size& length) {
  constexpr int64_t kHuge = 1'000'000'000;
  if (index.constant() >= kHuge) return length;
  if (index.constant().value_or(0) <= -kHuge) return -1;
  const Size::Bounds bounds = index.GetBounds();
  if (bounds.min >= 0) return index;
  return bounds.max < 0 ? std::optional(length + index) : std::nullopt;
}

std::optional<Stretch> SliceStretch(const Size& length, const Size& start, const Size& end,
                                    int64_t step) {
  const std::optional<Size> from = ResolveIndex(start, length);
  const std::optional<Size> to = ResolveIndex(end, length);
  if (!from || !to || step == 0 || step < -(1 << 30) || step > (1 << 30)) return std::nullopt;
  if (step > 0) {
    const Size first = Max(*from, 0);
    return Stretch{first, (Max(Min(*to, length) - first, 0) + (step - 1)) / step};
  }
  // The runtime reads a huge end as "all the way" in this direction too, which ONNX does not.
  if (end.constant() > 0 && *to == length) return std::nullopt;
  const Size first = Min(Max(*from, 0), length - 1);
  return Stretch{first, (Max(first - Max(*to, -1), 0) + (-step - 1)) / -step};
}

bool Slice(RuleContext& c) {
  const auto bounds = [&](absl::string_view attribute, int input) {
    const std::vector<int64_t> values = c.Ints(attribute);
    return c.Has(input) ? c.Sizes(input) : std::vector<Size>(values.begin(), values.end());
  };
  const auto starts = bounds("starts", 1);
  const auto ends = bounds("ends", 2);
  const auto axes = c.IntsFrom("axes", 3);
  const auto steps = c.ConstantInts(4);
  if (!axes || !steps || (axes->empty() && !starts)) return false;
  Extents shape = c.Dims();
  std::optional<std::vector<Size>> picked;
  for (size_t i = 0; i < (axes->empty() ? starts->size() : axes->size()); ++i) {
    Extent& extent = shape.at(axes->empty() ? i : NodeView::FromFront(axes->at(i), c.Rank()));
    const int64_t step = steps->empty() ? 1 : steps->at(i);
    const auto stretch =
        starts && ends ? SliceStretch(extent.size, starts->at(i), ends->at(i), step) : std::nullopt;
    if (!stretch) {
      c.Leaks(extent.size, "slices along");
      for (const int input : {1, 2}) c.LeaksAll(c.In(input), "slices by the size of");
      extent = c.Unknown();
      continue;
    }
    if (c.In(0).sizes && stretch->first.constant() && stretch->count.constant()) {
      picked.emplace();
      for (int64_t k = 0; k < stretch->count.offset(); ++k)
        picked->push_back(c.Sizes(0)->at(stretch->first.offset() + k * step));
    }
    if (step == 1 && stretch->count == extent.size) continue;
    c.Leaks(stretch->first, "counts from the end of");
    c.Positional(extent);
    c.Positional(stretch->count);
    extent = stretch->count;
  }
  c.Give(shape).sizes = picked;
  return true;
}

bool Gather(RuleContext& c) {
  const int64_t axis = c.Axis(0);
  c.Indexes(1, c.Dims().at(axis));
  Extents shape = c.Dims();
  shape.insert(shape.erase(shape.begin() + axis), c.Dims(1).begin(), c.Dims(1).end());
  Facts& out = c.Give(shape);
  if (!c.In(0).sizes || !c.In(1).sizes || !c.In(1).IsConstant()) return true;
  const std::vector<Size>& table = *c.Sizes(0);
  out.sizes.emplace();
  for (const Size& index : *c.Sizes(1))
    out.sizes->push_back(table.at(NodeView::FromFront(index.offset(), std::ssize(table))));
  return true;
}

bool GatherElements(RuleContext& c) {
  for (int64_t axis = 0; axis < c.Rank(); ++axis) {
    if (axis == c.Axis(0)) {
      c.Indexes(1, c.Dims()[axis]);
    } else if (c.Dims()[axis] != c.Dims(1).at(axis)) {
      c.Leaks(c.Dims()[axis].size * c.Dims(1)[axis].size);
    }
  }
  c.Give(c.Dims(1));
  return true;
}

bool Pad(RuleContext& c) {
  const std::optional<std::vector<int64_t>> constants = c.PadAmounts();
  if (!constants && (c.Has(3) || !c.Sizes(1))) return false;
  const std::vector<Size> amounts =
      constants ? std::vector<Size>(constants->begin(), constants->end()) : *c.Sizes(1);
  Extents shape = c.Dims();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Size& before = amounts.at(axis);
    const Size& after = amounts.at(shape.size() + axis);
    if (before == 0 && after == 0) continue;
    c.Leaks(before);
    c.Leaks(after);
    if (c.String("mode", "constant") != "constant" || !shape[axis].parts.empty())
      c.Leaks(shape[axis].size, "repeats the edge of");
    after.GetBounds().max <= 0 ? c.Positional(shape[axis]) : c.Mixes(shape[axis]);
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
    {"Concat", Concat}, {"Gather", Gather}, {"GatherElements", GatherElements},
    {"Pad", Pad},       {"Slice", Slice},   {"Split", Split},
    {"Trilu", Trilu},
};

}  // namespace

std::span<const Rule> IndexingRules() { return kIndexingRules; }

}  // namespace seam
