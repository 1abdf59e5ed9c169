#ifndef SEAM_RUNTIME_COMPARE_METRICS_H_
#define SEAM_RUNTIME_COMPARE_METRICS_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runtime/tensor/tensor.h"

namespace seam {

// How far one tensor is from another. Everything is accumulated in double.

// An element is within these if |actual - expected| <= relative * |expected| + of_peak * peak +
// absolute, where the peak is the reference's largest finite magnitude, or else `least_peak`.
struct ElementLimits {
  double relative = 0;
  double of_peak = 0;
  double absolute = 0;
  double least_peak = 0;
};

struct ChannelSums {
  double squared_error = 0;
  double squared_expected = 0;
  double peak = 0;  // Of the reference.
  double actual_peak = 0;
};

struct Metrics {
  // The tensors are dense, on the host, numeric and of one shape. A NaN or infinity where the
  // reference has the same counts for nothing, and any other as an infinite error.
  static Metrics Measure(const Tensor& actual, const Tensor& expected, const ElementLimits& limits,
                         std::span<const int> channel_axes = {});

  // The same, but a huge value that stands far apart from the rest, as a mask's -1e9 does, counts
  // for nothing where both tensors have it. It would otherwise hide every error beside it.
  static Metrics MeasureWithoutHugeValues(const Tensor& actual, const Tensor& expected,
                                          const ElementLimits& limits,
                                          std::span<const int> channel_axes = {});

  // Of several tensors as one. Channels and the worst element stay the first's.
  void Add(const Metrics& other);

  double MeanAbs() const { return error / static_cast<double>(std::max<int64_t>(count, 1)); }
  double RmsError() const {
    return std::sqrt(squared_error / static_cast<double>(std::max<int64_t>(count, 1)));
  }
  double RelativeL2() const {
    return squared_error == 0 ? 0 : std::sqrt(squared_error / squared_expected);
  }
  double Cosine() const;

  int64_t count = 0;
  int64_t outside = 0;
  int64_t nans = 0;  // In `actual`.
  int64_t infinities = 0;
  int64_t worst = 0;  // Where the largest error is.
  double max_error = 0;
  double peak = 0;
  double error = 0;
  double squared_error = 0;
  double squared_actual = 0;
  double squared_expected = 0;
  double dot = 0;
  std::map<int, std::vector<ChannelSums>> channels;  // By axis.
};

// Calls `visit` with the same stretch of both tensors, as doubles, and where it starts.
void ForEachChunk(
    const Tensor& actual, const Tensor& expected,
    absl::FunctionRef<void(int64_t first, std::span<double> actual, std::span<double> expected)>
        visit);

}  // namespace seam

#endif  // SEAM_RUNTIME_COMPARE_METRICS_H_
