#include "runtime/serve/cost_model.h"

#include <algorithm>

namespace seam {

void CostModel::Record(double volume, const Usage& usage) {
  constexpr int kRunsInAverage = 4;
  recent_run_ += (usage.busy - recent_run_) / kRunsInAverage;
  recent_on_accelerator_ += (usage.on_accelerator - recent_on_accelerator_) / kRunsInAverage;
  last_volume_ = volume;
  // A run that left the device says nothing about those that stay on it.
  if (usage.fallback_steps == 0) Assume(volume, usage.busy);
}

void CostModel::Assume(double volume, absl::Duration time) {
  constexpr double kDecay = 0.998;
  const double seconds = absl::ToDoubleSeconds(time);
  // Noise grows with the run, so large runs weigh less.
  const double weight = 1 / std::max(volume, 1.0);
  weight_ = weight_ * kDecay + weight;
  volume_ = volume_ * kDecay + weight * volume;
  time_ = time_ * kDecay + weight * seconds;
  volume_squared_ = volume_squared_ * kDecay + weight * volume * volume;
  volume_time_ = volume_time_ * kDecay + weight * volume * seconds;
}

double CostModel::Overhead() const {
  if (volume_ == 0) return 1;
  const double mean_volume = volume_ / weight_;
  const double variance = volume_squared_ / weight_ - mean_volume * mean_volume;
  // Runs of one size say nothing. Assume that batching pays, which brings other sizes.
  if (variance < 0.01 * mean_volume * mean_volume) return mean_volume;
  const double slope = (volume_time_ - mean_volume * time_) / weight_ / variance;
  const double most = 1000 * mean_volume;
  if (slope <= 0) return most;
  // The fitted line passes through the means. This is its value at volume 0, divided by its slope.
  const double intercept = time_ / weight_ / slope - mean_volume;
  return std::clamp(intercept, mean_volume / 50, most);
}

}  // namespace seam
