// Operators that read their input between its elements.
#include <cmath>

#include "runtime/base/check.h"
#include "runtime/graph/shapes/rule.h"

namespace seam {
namespace {

DimExpr Scaled(RuleContext& c, const DimExpr& size, double scale) {
  if (size.constant())
    return static_cast<int64_t>(static_cast<float>(scale) * static_cast<float>(size.offset()));
  constexpr int64_t kDenominator = 64;  // Such fractions are exact in a float.
  const double numerator = scale * kDenominator;
  if (scale == std::floor(scale)) return size * static_cast<int64_t>(scale);
  return numerator == std::floor(numerator) ? size * static_cast<int64_t>(numerator) / kDenominator
                                            : c.Unknown();
}

// `fixed_ratio` says that the scale is the same at every size of the input.
void ReportResized(RuleContext& c, const Extent& from, const DimExpr& to, bool fixed_ratio) {
  const std::string coordinates =
      c.String("coordinate_transformation_mode", c.opset() < 11 ? "asymmetric" : "half_pixel");
  const bool ignores_the_size =
      fixed_ratio && IsKnown(to) && c.opset() >= 11 && c.Int("antialias", 0) == 0 &&
      c.Int("exclude_outside", 0) == 0 &&
      IsOneOf(coordinates,
              {"asymmetric", "half_pixel", "pytorch_half_pixel", "tf_half_pixel_for_nn"});
  if (!ignores_the_size) {
    c.Leaks(from.size, "interpolates along");
    c.Leaks(to, "interpolates along");
    return;
  }
  c.Positional(from);
  const bool is_multiple = to.DivideExactly(from.size).value_or(0).constant() > 1;
  if (!is_multiple) {
    // The runtime copies an input that keeps its size, and samples a lone result specially.
    c.Requires(Max(to - from.size, from.size - to) - 1);
    c.Requires(to - 2);
  }
  const std::string rounding = c.String("nearest_mode", "round_prefer_floor");
  const bool stays_inside =
      c.String("mode", "nearest") == "nearest" &&
      (rounding == "floor" || (rounding != "ceil" && coordinates.ends_with("half_pixel")));
  if (!stays_inside) c.Mixes(from);
}

// The runtime interpolates along these axes even where the scale is 1. A neighbour then has the
// weight 0, which does not stop its NaN.
bool IsInterpolated(const RuleContext& c, int axis, const Extents& resized) {
  if (c.String("mode", "nearest") == "nearest") return false;
  if (c.Rank() != 4 && c.Rank() != 5) return true;
  return axis > 1 || (axis == 1 && resized[1].size != c.Dims()[1].size);
}

bool Resize(RuleContext& c) {
  const auto scales = c.ConstantNumbers(c.opset() < 11 ? 1 : 2);
  const bool by_sizes = c.Has(3) && c.Sizes(3) && !Present(c.Sizes(3)).empty();
  if ((!by_sizes && (!scales || scales->empty())) ||
      c.String("keep_aspect_ratio_policy", "stretch") != "stretch" ||
      c.String("coordinate_transformation_mode", "") == "tf_crop_and_resize") {
    return false;
  }
  const std::vector<int64_t> axes = c.Ints("axes");
  Extents shape = c.Dims();
  for (size_t i = 0; i < (axes.empty() ? shape.size() : axes.size()); ++i) {
    Extent& extent = shape.at(axes.empty() ? i : NodeView::FromFront(axes[i], c.Rank()));
    const DimExpr resized =
        by_sizes ? Present(c.Sizes(3)).at(i) : Scaled(c, extent.size, scales->at(i));
    if (resized == extent.size) continue;
    const bool fixed_ratio =
        !by_sizes || resized.DivideExactly(extent.size).value_or(0).constant() > 1;
    ReportResized(c, extent, resized, fixed_ratio);
    extent = resized;
  }
  for (int axis = 0; axis < c.Rank(); ++axis) {
    if (IsInterpolated(c, axis, shape))
      c.Report(Hazard::Kind::kMixes, c.Dims()[axis].size, "reads its neighbours along");
  }
  c.Give(shape);
  return true;
}

bool GridSample(RuleContext& c) {
  Extents shape = {c.Same(c.Dims().at(0), c.Dims(1).at(0)), c.Dims().at(1)};
  for (int axis = 2; axis < c.Rank(); ++axis) {
    c.Leaks(c.Dims()[axis].size, "interpolates along");
    shape.push_back(c.Dims(1).at(axis - 1));
  }
  c.Give(shape);
  return true;
}

bool RoiAlign(RuleContext& c) {
  for (const int input : {0, 1, 2}) c.LeaksAll(c.In(input), "picks regions along");
  c.Give({c.Dims(1).at(0), c.Dims().at(1), DimExpr(c.Int("output_height", 1)),
          DimExpr(c.Int("output_width", 1))});
  return true;
}

bool MaxRoiPool(RuleContext& c) {
  for (const int input : {0, 1}) c.LeaksAll(c.In(input), "picks regions along");
  const std::vector<int64_t> pooled = c.Ints("pooled_shape");
  c.Give({c.Dims(1).at(0), c.Dims().at(1), DimExpr(pooled.at(0)), DimExpr(pooled.at(1))});
  return true;
}

constexpr Rule kResamplingRules[] = {
    {"GridSample", GridSample},
    {"MaxRoiPool", MaxRoiPool},
    {"Resize Upsample", Resize},
    {"RoiAlign", RoiAlign},
};

}  // namespace

std::span<const Rule> ResamplingRules() { return kResamplingRules; }

}  // namespace seam
