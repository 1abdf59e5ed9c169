#ifndef SEAM_RUNTIME_PACK_PRECISION_ACCURACY_GOAL_H_
#define SEAM_RUNTIME_PACK_PRECISION_ACCURACY_GOAL_H_

#include <optional>

#include "proto/report.pb.h"

namespace seam {

// What each output must keep of its float values, over the samples that were held back.
struct AccuracyGoal {
  // A stream remembers its rare large errors, which hardly show in the error over all its steps.
  static constexpr double kRelativeL2OfStreams = 0.01;
  // The defaults for `kept`.
  static constexpr double kKept = 0.9;
  static constexpr double kKeptOfCharacters = 0.95;

  // 1 if the output just meets the goal, and 2 if its errors are twice as large or as many.
  double ShortfallOf(const report::Plan::Accuracy& output) const;

  // A decision counts as clear if its margin is at least this share of its scale. See TieRule.
  double ClearMargin() const { return relative_l2 / 2; }

  bool is_sought = true;
  double relative_l2 = 0.2;    // Of all the samples as one.
  bool has_own_l2 = false;     // The user has set that.
  std::optional<double> kept;  // The share of decisions that do not clearly change.
};

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_PRECISION_ACCURACY_GOAL_H_
