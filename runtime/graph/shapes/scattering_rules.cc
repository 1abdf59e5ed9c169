// Operators that write elements to places that another input names.
#include "runtime/base/check.h"
#include "runtime/graph/shapes/rule.h"

namespace seam {
namespace {

constexpr absl::string_view kScatters = "scatters along";

bool ScatterElements(RuleContext& c) {
  for (int64_t axis = 0; axis < c.Rank(); ++axis) {
    const Extent written = c.Same(c.Dims(1).at(axis), c.Dims(2).at(axis));
    if (axis != c.Axis(0) && written == c.Dims()[axis]) continue;
    c.Leaks(c.Dims()[axis].size, kScatters);
    c.Leaks(written.size, kScatters);
  }
  c.MayIndexWithPadding(1);
  c.Give(c.Dims());
  return true;
}

bool ScatterND(RuleContext& c) {
  const int64_t indexed = c.StaticSize(1, -1);
  if (indexed < 0 || c.Rank(2) != c.Rank(1) - 1 + c.Rank() - indexed) return false;
  c.LeaksAll(c.In(1), kScatters);
  for (int axis = 0; axis + 1 < c.Rank(1); ++axis) c.Leaks(c.Dims(2).at(axis).size, kScatters);
  Extents shape = c.Dims();
  for (int axis = 0; axis < c.Rank(); ++axis) {
    if (axis < indexed) {
      c.Leaks(shape[axis].size, kScatters);
    } else {
      shape[axis] = c.Same(shape[axis], c.Dims(2).at(c.Rank(2) - c.Rank() + axis));
    }
  }
  c.Give(shape);
  return true;
}

bool TensorScatter(RuleContext& c) {
  Extents shape = c.Dims();
  for (int axis = 0; axis < c.Rank(); ++axis) {
    if (axis == c.Axis(-2)) {
      c.Leaks(shape[axis].size, kScatters);
      c.Leaks(c.Dims(1).at(axis).size, kScatters);
    } else {
      shape[axis] = c.Same(shape[axis], c.Dims(1).at(axis));
    }
  }
  if (c.Has(2)) shape.at(0) = c.Same(shape.at(0), c.Dims(2).at(0));
  c.Give(shape);
  return true;
}

// Its indices count through the whole tensor, rows and all.
bool MaxUnpool(RuleContext& c) {
  if (c.Has(2) && !c.In(2).sizes) return false;
  for (int input = 0; input < c.inputs(); ++input) c.LeaksAll(c.In(input), kScatters);
  const std::vector<int64_t> kernel = c.Ints("kernel_shape");
  const size_t axes = kernel.size();
  const std::vector<int64_t> strides = c.Ints("strides", std::vector<int64_t>(axes, 1));
  const std::vector<int64_t> pads = c.Ints("pads", std::vector<int64_t>(2 * axes));
  Extents shape = c.Dims();
  for (size_t i = 0; i < axes; ++i) {
    Extent& extent = shape.at(i + 2);
    extent = (extent.size - 1) * strides.at(i) + (kernel[i] - pads.at(i) - pads.at(axes + i));
  }
  if (c.Has(2)) shape.assign(Present(c.Sizes(2)).begin(), Present(c.Sizes(2)).end());
  c.Give(shape);
  return true;
}

bool Col2Im(RuleContext& c) {
  if (!c.In(1).sizes || !c.In(2).sizes) return false;
  const std::vector<DimExpr>& block = Present(c.In(2).sizes);
  for (const int axis : {1, 2}) c.Leaks(c.Dims().at(axis).size, kScatters);
  for (const int input : {1, 2}) c.LeaksAll(c.In(input), kScatters);
  Extents shape = {c.Dims()[0], c.Dims()[1].size / CountOf(Extents(block.begin(), block.end()))};
  shape.insert(shape.end(), Present(c.Sizes(1)).begin(), Present(c.Sizes(1)).end());
  c.Give(shape);
  return true;
}

constexpr Rule kScatteringRules[] = {
    {"Col2Im", Col2Im},
    {"MaxUnpool", MaxUnpool},
    {"Scatter ScatterElements", ScatterElements},
    {"ScatterND", ScatterND},
    {"TensorScatter", TensorScatter},
};

}  // namespace

std::span<const Rule> ScatteringRules() { return kScatteringRules; }

}  // namespace seam
