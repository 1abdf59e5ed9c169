#include "runtime/pack/quantize/histogram.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "runtime/tensor/integer_steps.h"

namespace seam {
namespace {

// This leaves a float's sign, its exponent, and five bits of its fraction.
constexpr int kDroppedBits = 18;

double MiddleOfBin(uint32_t bin) {
  return std::bit_cast<float>((bin << kDroppedBits) | (1U << (kDroppedBits - 1)));
}

}  // namespace

Histogram::Histogram() : counts_(size_t{1} << (32 - kDroppedBits)) {}

void Histogram::Add(std::span<const float> elements) {
  for (const float element : elements) {
    if (!std::isfinite(element)) continue;
    ++counts_[std::bit_cast<uint32_t>(element) >> kDroppedBits];
    peak_ = std::max(peak_, std::abs(element));
  }
}

double Histogram::Percentile(double share) const {
  const uint32_t first_negative = counts_.size() / 2;
  const double wanted = share * static_cast<double>(std::reduce(counts_.begin(), counts_.end()));
  uint32_t bin = 0;
  for (int64_t seen = 0; static_cast<double>(seen) < wanted; ++bin)
    seen += counts_[bin] + counts_[first_negative + bin];
  return std::min(std::bit_cast<float>(bin << kDroppedBits), peak_);
}

double Histogram::SquaredErrorAt(double threshold, absl::FunctionRef<double(double)> effect) const {
  const double typical_rounding = threshold / kStepsOfInt8 / std::sqrt(12.0);
  double sum = 0;
  for (uint32_t bin = 0; bin < counts_.size(); ++bin) {
    if (counts_[bin] == 0) continue;
    const double x = std::clamp(MiddleOfBin(bin), -peak(), peak());
    // What is small enough rounds to zero, and loses no more than itself.
    const double magnitude = std::clamp(std::abs(x) - typical_rounding, 0.0, threshold);
    const double error = effect(std::copysign(magnitude, x)) - effect(x);
    sum += static_cast<double>(counts_[bin]) * error * error;
  }
  return sum;
}

double Histogram::BestThreshold(absl::FunctionRef<double(double)> effect) const {
  constexpr double kRatio = 0.9;
  constexpr int kCandidates = 20;
  double best = peak();
  double least_error = SquaredErrorAt(best, effect);
  for (int i = 1; i < kCandidates; ++i) {
    const double threshold = peak() * std::pow(kRatio, i);
    const double error = SquaredErrorAt(threshold, effect);
    if (error >= least_error) continue;
    best = threshold;
    least_error = error;
  }
  return best;
}

}  // namespace seam
