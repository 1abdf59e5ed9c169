#include "runtime/pack/precision/accuracy_goal.h"

#include <algorithm>
#include <cmath>

namespace seam {

double AccuracyGoal::ShortfallOf(const report::Plan::Accuracy& output) const {
  constexpr double kLargest = 100;
  const report::Decisions& decisions = output.decisions();
  double shortfall = 0;
  // Among a few decisions, a single change says little about their share.
  if (decisions.changed() > 1) shortfall = decisions.changed() / decisions.count() / (1 - kept);
  // Boxes, maps and text are mostly background, whose values matter only where they decide. Rows of
  // scores may as well be embeddings, so both measures hold for them.
  if (decisions.count() == 0 || decisions.kind() == manifest::OutputKind::CLASSES) {
    const bool is_quiet = decisions.kind() == manifest::OutputKind::MAP;
    if (!is_quiet) shortfall = std::max(output.overall_relative_l2() / relative_l2, shortfall);
  }
  return shortfall < kLargest ? shortfall : kLargest;
}

}  // namespace seam
