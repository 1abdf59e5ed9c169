#ifndef SEAM_RUNTIME_PACK_QUANTIZE_HISTOGRAM_H_
#define SEAM_RUNTIME_PACK_QUANTIZE_HISTOGRAM_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"

namespace seam {

// Counts a tensor's elements in bins that are each about 3% of their own value wide, so that the
// range need not be known beforehand.
class Histogram {
 public:
  Histogram();

  void Add(std::span<const float> elements);

  // The largest magnitude. Infinities and NaN do not count.
  double peak() const { return peak_; }

  // A magnitude that at least this share of the elements do not exceed. It is the upper edge of a
  // bin, or the peak.
  double Percentile(double share) const;

  // The magnitude at which int8 should saturate, for the least squared error in `effect(x)`. A
  // lower one rounds more finely and clips more. It is the peak where nothing is gained by
  // clipping.
  double BestThreshold(absl::FunctionRef<double(double)> effect) const;

 private:
  double SquaredErrorAt(double threshold, absl::FunctionRef<double(double)> effect) const;

  std::vector<int64_t> counts_;  // By a float's leading bits.
  float peak_ = 0;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_QUANTIZE_HISTOGRAM_H_
