// Operators that slide a window over the axes after batch and channels.
#include <cmath>

#include "runtime/pack/shapes/rule.h"

namespace seam {
namespace {

struct Window {
  int64_t span;  // The kernel with its dilation.
  int64_t stride;
  int64_t before;
  int64_t after;
};

std::optional<std::vector<Window>> ReadWindows(const RuleContext& c) {
  const int axes = c.Rank() - 2;
  if (axes < 1) return std::nullopt;
  const std::vector<int64_t> kernel = c.Ints("kernel_shape");
  const std::vector<int64_t> ones(axes, 1);
  const std::vector<int64_t> pads = c.Ints("pads", std::vector<int64_t>(2 * ones.size()));
  std::vector<Window> windows;
  for (int i = 0; i < axes; ++i) {
    const int64_t size = kernel.empty() ? c.StaticSize(1, i + 2) : kernel.at(i);
    windows.push_back({(size - 1) * c.Ints("dilations", ones).at(i) + 1,
                       c.Ints("strides", ones).at(i), pads.at(i), pads.at(axes + i)});
    if (size < 1 || windows.back().stride < 1) return std::nullopt;
  }
  return windows;
}

// Weights that vary with the request make every axis of theirs a matter of size.
void ReportWeights(RuleContext& c) {
  c.Mixes(c.Dims().at(1));
  for (int input = 1; input < c.inputs(); ++input)
    c.LeaksAll(c.In(input), "takes its weights along");
}

bool ConvOrPool(RuleContext& c) {
  const auto windows = ReadWindows(c);
  const std::string auto_pad = c.String("auto_pad", "NOTSET");
  const bool same = auto_pad.starts_with("SAME");
  const bool ceil = c.Int("ceil_mode", 0) != 0;
  // The runtime's own sizes differ from ONNX's for a dilated pool that pads itself.
  if (!windows || c.HasOutput(1) ||
      (auto_pad != "NOTSET" && c.op() != "Conv" && (ceil || !c.Ints("dilations").empty())))
    return false;
  Extents shape = c.Dims();
  if (c.op() == "Conv") {
    ReportWeights(c);
    shape[1] = c.Dims(1).at(0);
  }
  for (size_t i = 0; i < windows->size(); ++i) {
    const auto [span, stride, before, after] = (*windows)[i];
    Extent& extent = shape[i + 2];
    if (span == 1 && stride == 1 && before == 0 && after == 0) continue;
    if ((same && stride > 1) || !extent.parts.empty()) c.Leaks(extent.size);
    same || ceil || after > 0 ? c.Mixes(extent) : c.Positional(extent);
    const Size size = extent.size;
    extent = same ? (size + (stride - 1)) / stride
                  : (size + (before + after - span + (ceil ? stride - 1 : 0))) / stride + 1;
    const Size room = size + (before + after - span);
    if (!same && room.GetBounds().min < (size.AsAxis() ? -1 : 0)) {
      c.NeedsRoom(room);
      // The runtime pools what there is, where a convolution would fail.
      if (c.op() != "Conv" && (!size.constant() || room.offset() > -stride))
        extent = Max(extent.size, 1);
    }
    // No window starts in the padding after the end.
    if (ceil && after + stride > span)
      extent = Min(extent.size, (size + (before - 1)) / stride + 1);
  }
  c.Give(shape);
  return true;
}

bool ConvTranspose(RuleContext& c) {
  const auto windows = ReadWindows(c);
  if (!windows || c.String("auto_pad", "NOTSET").starts_with("SAME") ||
      !c.Ints("output_shape").empty())
    return false;
  ReportWeights(c);
  Extents shape = c.Dims();
  shape[1] = c.Dims(1).at(1).size * c.Int("group", 1);
  const std::vector<int64_t> extra =
      c.Ints("output_padding", std::vector<int64_t>(windows->size()));
  for (size_t i = 0; i < windows->size(); ++i) {
    const auto [span, stride, before, after] = (*windows)[i];
    Extent& extent = shape[i + 2];
    extent.parts.empty() ? c.Mixes(extent) : c.Leaks(extent.size);
    extent = (extent.size - 1) * stride + (span + extra.at(i) - before - after);
  }
  c.Give(shape);
  return true;
}

bool GlobalPool(RuleContext& c) {
  Extents shape = c.Dims();
  for (size_t axis = 2; axis < shape.size(); ++axis) c.Mixes(std::exchange(shape[axis], Extent()));
  c.Give(shape);
  return true;
}

Size Scaled(RuleContext& c, const Size& size, double scale) {
  if (size.constant())
    return static_cast<int64_t>(static_cast<float>(scale) * static_cast<float>(size.offset()));
  constexpr int64_t kDenominator = 64;  // Such fractions are exact in a float.
  const double numerator = scale * kDenominator;
  if (scale == std::floor(scale)) return size * static_cast<int64_t>(scale);
  return numerator == std::floor(numerator) ? size * static_cast<int64_t>(numerator) / kDenominator
                                            : c.Unknown();
}

bool Resize(RuleContext& c) {
  const auto scales = c.ConstantNumbers(c.opset() < 11 ? 1 : 2);
  const bool by_sizes = c.Has(3) && c.Sizes(3) && !c.Sizes(3)->empty();
  if ((!by_sizes && (!scales || scales->empty())) ||
      c.String("keep_aspect_ratio_policy", "stretch") != "stretch" ||
      c.String("coordinate_transformation_mode", "") == "tf_crop_and_resize") {
    return false;
  }
  const std::vector<int64_t> axes = c.Ints("axes");
  Extents shape = c.Dims();
  for (size_t i = 0; i < (axes.empty() ? shape.size() : axes.size()); ++i) {
    Extent& extent = shape.at(axes.empty() ? i : NodeView::FromFront(axes[i], c.Rank()));
    const Size resized = by_sizes ? c.Sizes(3)->at(i) : Scaled(c, extent.size, scales->at(i));
    if (resized == extent.size) continue;
    c.Leaks(extent.size, "interpolates along");
    c.Leaks(resized, "interpolates along");
    extent = resized;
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

constexpr Rule kWindowRules[] = {
    {"AveragePool Conv LpPool MaxPool", ConvOrPool},
    {"ConvTranspose", ConvTranspose},
    {"GlobalAveragePool GlobalLpPool GlobalMaxPool", GlobalPool},
    {"GridSample", GridSample},
    {"Resize Upsample", Resize},
};

}  // namespace

std::span<const Rule> WindowRules() { return kWindowRules; }

}  // namespace seam
