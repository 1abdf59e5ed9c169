#include "runtime/pack/precision/accuracy_goal.h"

#include "gtest/gtest.h"

namespace seam {
namespace {

TEST(AccuracyGoal, ForgivesOneChangedDecisionButCountsBothOfTwo) {
  report::Plan::Accuracy output;
  report::Decisions& decisions = *output.mutable_decisions();
  decisions.set_kind(manifest::OutputKind::BOXES);
  decisions.set_count(12);
  decisions.set_changed(1);
  EXPECT_EQ(AccuracyGoal().ShortfallOf(output), 0);
  decisions.set_changed(2);
  EXPECT_NEAR(AccuracyGoal().ShortfallOf(output), 2 / 1.2, 1e-9);
}

TEST(AccuracyGoal, CountsTextByItsCharacters) {
  report::Plan::Accuracy output;
  report::Decisions& decisions = *output.mutable_decisions();
  decisions.set_kind(manifest::OutputKind::TEXT);
  decisions.set_count(4);
  decisions.set_changed(4);
  decisions.set_characters(1000);
  decisions.set_edits(5);
  EXPECT_NEAR(AccuracyGoal().ShortfallOf(output), 0.1, 1e-9);
  EXPECT_NEAR(AccuracyGoal{.kept = 0.999}.ShortfallOf(output), 5, 1e-9);
}

}  // namespace
}  // namespace seam
