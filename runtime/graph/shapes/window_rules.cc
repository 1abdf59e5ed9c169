// Operators that slide a window over the axes after batch and channels.
#include "runtime/graph/shapes/rule.h"
#include "runtime/graph/shapes/windows.h"

namespace seam {
namespace {

// Weights that vary with the request make every axis of theirs a matter of size.
void ReportWeights(RuleContext& c) {
  c.Mixes(c.Dims().at(1));
  for (int input = 1; input < c.inputs(); ++input)
    c.LeaksAll(c.In(input), "takes its weights along");
}

// The size of a pool's result, if `room`, which is what the axis has beyond one window, may be
// negative. A convolution would fail then, but the runtime's pools round their quotient towards
// zero: they pool what there is while less than a stride is missing, and give nothing otherwise.
DimExpr PooledWithoutRoom(const DimExpr& room, int64_t stride) {
  AxisSizes shortest;
  for (const std::string& axis : room.Axes()) shortest[axis] = 1;
  const DimExpr windows = room / stride + 1;
  if (room.Evaluate(shortest).value_or(0) > -stride) return Max(windows, 1);
  return Max(windows, Min((room + (stride - 1)) / stride + 1, 1));
}

// The number of places at which a window fits along `extent`.
Extent CountWindows(RuleContext& c, const Extent& extent, const Window& window) {
  const auto [span, stride, before, after] = window;
  if (span == 1 && stride == 1 && before == 0 && after == 0) return extent;
  const bool is_conv = !c.op().ends_with("Pool");
  const bool pads_itself = c.String("auto_pad", "NOTSET").starts_with("SAME");
  const bool ceil = c.Int("ceil_mode", 0) != 0;
  c.Positional(extent);
  if (pads_itself || ceil || after > 0) c.Mixes(extent);
  const DimExpr& size = extent.size;
  const DimExpr room = size + (before + after - span);
  DimExpr count = (room + (ceil ? stride - 1 : 0)) / stride + 1;
  if (pads_itself) {
    count = (size + (stride - 1)) / stride;
  } else if (room.GetBounds().min < (size.AsAxis() ? -1 : 0)) {
    c.Requires(room);
    if (!is_conv && !ceil) count = PooledWithoutRoom(room, stride);
  }
  // No window starts in the padding after the end.
  if (ceil && after + stride > span) count = Min(count, (size + (before - 1)) / stride + 1);
  if (is_conv && !pads_itself) c.KnowsPositive(count);
  return count;
}

bool ConvOrPool(RuleContext& c) {
  const auto windows = ReadWindows(c);
  if (!windows) return false;
  const bool is_pool = c.op().ends_with("Pool");
  // The runtime's own sizes differ from ONNX's for a dilated pool that pads itself.
  const bool is_irregular = c.Int("ceil_mode", 0) != 0 || !c.Ints("dilations").empty();
  if (is_pool && c.String("auto_pad", "NOTSET") != "NOTSET" && is_irregular) return false;
  Extents shape = c.Dims();
  if (!is_pool) {
    ReportWeights(c);
    shape[1] = c.Dims(WeightsInput(c)).at(0);
  }
  for (size_t i = 0; i < windows->size(); ++i)
    shape[i + 2] = CountWindows(c, shape[i + 2], (*windows)[i]);
  InferredType& out = c.Give(shape);
  if (c.op() == "ConvInteger") out.dtype = DType::kInt32;
  if (c.op() == "QLinearConv") out.dtype = c.In(7).dtype;
  if (c.HasOutput(1)) {
    c.LeaksAll(c.In(0), "counts its indices through");
    c.Give(shape, 1).dtype = DType::kInt64;
  }
  return true;
}

bool ConvTranspose(RuleContext& c) {
  const auto windows = ReadTransposedWindows(c);
  if (!windows) return false;
  ReportWeights(c);
  Extents shape = c.Dims();
  shape[1] = c.Dims(1).at(1).size * c.Int("group", 1);
  const std::vector<int64_t> extra =
      c.Ints("output_padding", std::vector<int64_t>(windows->size()));
  for (size_t i = 0; i < windows->size(); ++i) {
    const auto [span, stride, before, after] = (*windows)[i];
    Extent& extent = shape[i + 2];
    c.Positional(extent);
    c.Mixes(extent);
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

constexpr Rule kWindowRules[] = {
    {"AveragePool Conv ConvInteger DeformConv LpPool MaxPool QLinearConv", ConvOrPool},
    {"ConvTranspose", ConvTranspose},
    {"GlobalAveragePool GlobalLpPool GlobalMaxPool", GlobalPool},
};

}  // namespace

std::span<const Rule> WindowRules() { return kWindowRules; }

}  // namespace seam
