#include "runtime/serve/range_guard.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "runtime/base/status.h"
#include "runtime/kernels/convert.h"
#include "runtime/tensor/integer_steps.h"

namespace seam {
namespace {

using Range = RangeGuard::Range;

// With scales for each channel, it is the range of the widest.
Range RangeOfQuantized(const Layout& layout) {
  const std::vector<double> codes = ToNumbers(FromNumbers(layout.dtype, {2}, {{-1e30, 1e30}}));
  const Quantization& quantization = *layout.quantization;
  Range range{.clips = true};
  for (size_t i = 0; i < quantization.scales.size(); ++i) {
    const double zero = i < quantization.zero_points.size() ? quantization.zero_points[i] : 0;
    // Within one step of the last code, the error is no more than rounding gives elsewhere.
    range.min = std::min(range.min, (codes[0] - 1 - zero) * quantization.scales[i]);
    range.max = std::max(range.max, (codes[1] + 1 - zero) * quantization.scales[i]);
  }
  return range;
}

// Nothing if the port holds whatever the input can.
std::optional<Range> RangeOf(const Port& port, const ValueSpec& input, Precision precision) {
  constexpr double kLargestFloat16 = 65504;
  constexpr Range kFloat16{-kLargestFloat16, kLargestFloat16};
  if (port.layout.quantization != nullptr) return RangeOfQuantized(port.layout);
  if (port.layout.dtype == DType::kFloat16) return kFloat16;
  if (input.device_peak) {
    if (*input.device_peak >= std::numeric_limits<float>::max()) return std::nullopt;
    const double peak = *input.device_peak * (kStepsOfInt8 + 1) / kStepsOfInt8;
    return Range{-peak, peak, precision == Precision::kInt8};
  }
  if (precision == Precision::kFloat16) return kFloat16;
  return std::nullopt;
}

// A float holds infinities and NaN as they are, and an integer does not.
template <typename T>
int64_t CountBeyond(std::span<T> numbers, const Range& range) {
  const auto min = static_cast<T>(range.min);
  const auto max = static_cast<T>(range.max);
  const auto is_within = [=](T number) { return (number >= min) & (number <= max); };
  const int64_t outside = std::ssize(numbers) - std::ranges::count_if(numbers, is_within);
  if (outside == 0 || range.clips) return outside;
  return outside - std::ranges::count_if(numbers, [](T number) { return !std::isfinite(number); });
}

int64_t CountBeyond(const Value* value, const Range& range) {
  const auto* tensor = value == nullptr ? nullptr : std::get_if<Tensor>(value);
  if (tensor == nullptr || !tensor->layout().IsDense()) return 0;
  if (tensor->dtype() == DType::kFloat32) return CountBeyond(tensor->elements<float>(), range);
  if (tensor->dtype() == DType::kFloat64) return CountBeyond(tensor->elements<double>(), range);
  return 0;
}

}  // namespace

RangeGuard::RangeGuard(std::unique_ptr<Stage> next, const Program& program)
    : next_(std::move(next)) {
  const Precision precision = program.processors().device_info().precision;
  for (const SlotId slot : program.definition().body.inputs) {
    const ValueSpec& input = program.manifest().slots()[slot];
    std::optional<Range> narrowest;
    for (const Port* port : program.PortsThatTake(slot)) {
      const std::optional<Range> range = RangeOf(*port, input, precision);
      if (range && (!narrowest || range->max < narrowest->max)) narrowest = range;
    }
    if (narrowest) limits_.push_back({input.name, *narrowest, input.resident});
  }
}

void RangeGuard::Submit(Request request, Reply reply) {
  const bool avoids_device = request.overrides != nullptr && request.overrides->on_cpu;
  int64_t clipped = 0;
  const bool has_been_here = request.seat != nullptr && request.seat->answered_at;
  for (const auto& [input, range, is_resident] : limits_) {
    // Reading all of a cache on each trip would cost as much as copying it.
    if (avoids_device || (is_resident && has_been_here)) continue;
    const int64_t beyond = CountBeyond(FindValue(request.inputs, input), range);
    if (beyond > 0 && !range.clips) {
      reply.Send(InvalidArgument(
          "input '", input, "' has ", beyond, " elements beyond ", range.max,
          ", which would be infinite in the device's fp16. Scale them down, or pack with ",
          Setting::kSamples, " that have such values"));
      return;
    }
    clipped += beyond;
  }
  next_->Submit(std::move(request), WithClippedElements(clipped, std::move(reply)));
}

}  // namespace seam
