#include "runtime/pack/precision/accuracy_goal.h"

#include <algorithm>
#include <cmath>

namespace seam {

double AccuracyGoal::ShortfallOf(const report::Plan::Accuracy& output) const {
  constexpr double kLargest = 100;
  const report::Decisions& decisions = output.decisions();
  double shortfall = 0;
  // Text counts by its characters, since a longer line would change at ever smaller errors.
  const bool is_text = decisions.kind() == manifest::OutputKind::TEXT;
  const double count = is_text ? decisions.characters() : decisions.count();
  const double changed = is_text ? decisions.edits() : decisions.changed();
  const double allowed = 1 - kept.value_or(is_text ? kKeptOfCharacters : kKept);
  // Among a few decisions, a single change says little about their share.
  if (changed > 1) shortfall = changed / count / allowed;
  // Boxes, maps and text are mostly background, whose values matter only where they decide. Rows of
  // scores may as well be embeddings, so both measures hold for them.
  if (decisions.count() == 0 || decisions.kind() == manifest::OutputKind::CLASSES) {
    const bool is_quiet = decisions.kind() == manifest::OutputKind::MAP;
    if (!is_quiet) shortfall = std::max(output.overall_relative_l2() / relative_l2, shortfall);
  }
  return shortfall < kLargest ? shortfall : kLargest;
}

}  // namespace seam
