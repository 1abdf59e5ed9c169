#include "runtime/graph/lower/polyphase_rewrite.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/check.h"
#include "runtime/graph/shapes/windows.h"
#include "runtime/kernels/convert.h"

namespace seam {
namespace {

struct PhasedAxis {
  int64_t kernel;
  int64_t stride;
  int64_t taps;  // Of each phase.

  // Where an element of the transposed kernel lies among the phases, and within its own.
  int64_t PhaseOf(int64_t index) const { return index % stride; }
  int64_t TapOf(int64_t index) const { return taps - 1 - index / stride; }
};

// From [inputs, outputs, height, width] to [outputs * phases, inputs, taps, taps].
Tensor PhasedWeights(const NodeView& n, const PhasedAxis& y, const PhasedAxis& x) {
  const std::vector<double> given = Present(n.ConstantNumbers(1));
  const int64_t inputs = n.StaticSize(1, 0);
  const int64_t outputs = n.StaticSize(1, 1);
  const Shape shape = {outputs * y.stride * x.stride, inputs, y.taps, x.taps};
  std::vector<double> phased(ElementCount(shape));
  for (int64_t element = 0; element < std::ssize(given); ++element) {
    const int64_t column = element % x.kernel;
    const int64_t row = element / x.kernel % y.kernel;
    const int64_t output = element / (x.kernel * y.kernel) % outputs;
    const int64_t input = element / (x.kernel * y.kernel * outputs);
    const int64_t channel = (output * y.stride + y.PhaseOf(row)) * x.stride + x.PhaseOf(column);
    phased[((channel * inputs + input) * y.taps + y.TapOf(row)) * x.taps + x.TapOf(column)] =
        given[element];
  }
  return FromNumbers(n.In(1).dtype, shape, phased);
}

Tensor PhasedBias(const NodeView& n, int64_t phases) {
  std::vector<double> phased;
  for (const double bias : Present(n.ConstantNumbers(2))) phased.insert(phased.end(), phases, bias);
  return FromNumbers(n.In(2).dtype, {std::ssize(phased)}, phased);
}

}  // namespace

bool ConvTransposeToPhases(const NodeView& n, Builder& b) {
  const std::optional<std::vector<Window>> windows = ReadTransposedWindows(n);
  if (!windows || n.Rank() != 4 || n.Int("group", 1) != 1 || n.In(1).constant == nullptr ||
      (n.Has(2) && !n.In(2).IsConstant()) ||
      n.Ints("dilations", {1, 1}) != std::vector<int64_t>{1, 1})
    return false;
  std::array<PhasedAxis, 2> axes{};
  std::array<int64_t, 2> surplus{};  // How far the phases reach past the result's end.
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto [span, stride, before, after] = (*windows)[i];
    const int64_t reach = span + n.Ints("output_padding", {0, 0})[i] - after;
    axes[i] = {span, stride, (std::max(span, reach) + stride - 1) / stride};
    surplus[i] = axes[i].taps * stride - reach;
  }
  const auto& [y, x] = axes;
  std::vector<std::string> inputs = {n.Input(0), b.Constant(PhasedWeights(n, y, x))};
  if (n.Has(2)) inputs.push_back(b.Constant(PhasedBias(n, y.stride * x.stride)));
  const std::string phases =
      b.Op("Conv", inputs,
           {IntsAttribute("kernel_shape", {{y.taps, x.taps}}), IntsAttribute("strides", {{1, 1}}),
            IntsAttribute("pads", {{y.taps - 1, x.taps - 1, y.taps - 1, x.taps - 1}})});

  const std::string plane = b.Slice(b.Op("Shape", {phases}), 0, 2, 4);
  const int64_t channels = n.StaticSize(1, 1);
  const std::string apart =
      b.Op("Reshape", {phases, b.Concat({b.Ints({{0, channels, y.stride, x.stride}}), plane}, 0)});
  const std::string larger = b.Op("Mul", {plane, b.Ints({{y.stride, x.stride}})});
  std::string result = b.Op("Reshape", {b.Transpose(apart, {{0, 1, 4, 2, 5, 3}}),
                                        b.Concat({b.Ints({{0, channels}}), larger}, 0)});
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    const int64_t before = (*windows)[i].before;
    if (before + surplus[i] > 0)
      result = b.Slice(result, i + 2, before, surplus[i] > 0 ? -surplus[i] : Builder::kEnd);
  }
  return true;
}

}  // namespace seam
