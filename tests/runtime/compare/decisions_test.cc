#include "runtime/compare/decisions.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/base/check.h"
#include "runtime/compare/compare.h"
#include "runtime/compare/noise.h"
#include "runtime/kernels/convert.h"
#include "tests/support/matchers.h"

namespace seam {
namespace {

using Elements = std::vector<double>;
using OutputKind = manifest::OutputKind;

// One kind of output. A fault of size 1 is as large as the range of the numbers that it moves.
struct FaultyOutput {
  std::string name;
  OutputKind::Kind kind;
  Shape shape;
  std::function<Elements(std::mt19937&)> make;
  std::function<void(double size, Elements&)> damage;
  // The elements from here on are rounded with a scale of their own.
  size_t first_score = 0;
};

double Uniform(std::mt19937& random, double low, double high) {
  return std::uniform_real_distribution(low, high)(random);
}

Elements Draw(std::mt19937& random, size_t count, double low, double high) {
  Elements elements(count);
  for (double& element : elements) element = Uniform(random, low, high);
  return elements;
}

constexpr size_t kFrames = 10;
constexpr size_t kLetters = 20;
constexpr size_t kAnchors = 100;

Elements MakeText(std::mt19937& random) {
  Elements scores(kFrames * kLetters);
  for (size_t frame = 0; frame < kFrames; ++frame) {
    const double best = Uniform(random, 0.5, 1);
    scores[frame * kLetters + 1 + frame] = best;
    scores[frame * kLetters] = 1 - best;
  }
  return scores;
}

Elements MakeHead(std::mt19937& random) {
  Elements head = Draw(random, 2 * kAnchors, 0, 640);
  for (const Elements& more : {Draw(random, 2 * kAnchors, 40, 80), Draw(random, kAnchors, 0, 0.1)})
    head.insert(head.end(), more.begin(), more.end());
  head[4 * kAnchors] = Uniform(random, 0.3, 1);
  return head;
}

std::vector<FaultyOutput> FaultyOutputs() {
  const auto lower_best = [](double size, Elements& x) {
    *std::ranges::max_element(x) -= 10 * size;
  };
  const auto move_to_blank = [](double size, Elements& x) {
    x[0] += size;
    x[1] -= size;
  };
  const auto fade = [](double size, Elements& x) { *std::ranges::max_element(x) -= size; };
  const auto shift_box = [](double size, Elements& x) { x[0] += 640 * size; };
  const auto lose_box = [](double size, Elements& x) {
    x[4 * kAnchors] = std::max(x[4 * kAnchors] - size, 0.0);
  };
  return {
      {"classes",
       OutputKind::CLASSES,
       {1, 100},
       [](auto& r) { return Draw(r, 100, -10, 10); },
       lower_best},
      {"text", OutputKind::TEXT, {1, kFrames, kLetters}, MakeText, move_to_blank},
      {"map", OutputKind::MAP, {1, 1, 16, 16}, [](auto& r) { return Draw(r, 256, 0, 1); }, fade},
      {"box", OutputKind::BOXES, {1, 5, kAnchors}, MakeHead, shift_box, 4 * kAnchors},
      {"detection", OutputKind::BOXES, {1, 5, kAnchors}, MakeHead, lose_box, 4 * kAnchors}};
}

// A healthy device here is off by up to two steps, as after a few layers.
Elements WithNoise(Elements elements, size_t first_score, double step, std::mt19937& random) {
  for (const std::span<double> part :
       {std::span(elements).first(first_score), std::span(elements).subspan(first_score)}) {
    if (part.empty()) continue;
    const double peak = std::ranges::max(part);
    for (double& element : part) element += 2 * step * peak * Uniform(random, -1, 1);
  }
  return elements;
}

class FaultTrial {
 public:
  FaultTrial(const FaultyOutput& output, Precision precision)
      : output_(output), step_(precision == Precision::kInt8 ? 1.0 / 127 : 0x1p-10) {
    NoiseMeter meter;
    for (int sample = 0; sample < 12; ++sample) {
      const Elements expected = output.make(random_);
      meter.AddReference("y", TensorOf(expected));
      meter.AddError("y", TensorOf(WithNoise(expected, output.first_score, step_, random_)),
                     TensorOf(expected));
    }
    tolerance_ = ToleranceForNoise(meter.Errors().front(), precision, DType::kFloat32);
  }

  // Whether the verdict is a pass, and whether a decision with a margin of a fifth has changed.
  std::pair<bool, bool> Run(double fault) {
    const Elements healthy = output_.make(random_);
    Elements damaged = WithNoise(healthy, output_.first_score, step_, random_);
    output_.damage(fault, damaged);
    const Tensor actual = TensorOf(damaged);
    const Tensor expected = TensorOf(healthy);
    const OutputKind kind = RecognizeKind(expected);
    EXPECT_EQ(kind.kind(), output_.kind);
    report::Tensor report = Compare("y", actual, expected, tolerance_);
    JudgeDecisions(kind, actual, expected, tolerance_.ties, /*is_reduced=*/true, report);
    const auto confident = CompareDecisions(kind, actual, expected, {.relative = 0.2});
    return {report.passed(), confident.value_or(report::Decisions()).changed() > 0};
  }

 private:
  Tensor TensorOf(const Elements& elements) const {
    return FromNumbers(DType::kFloat32, output_.shape, elements);
  }

  const FaultyOutput& output_;
  const double step_;
  std::mt19937 random_{1};
  Tolerance tolerance_;
};

// The manual quotes the sizes at which every fault is caught. A detection's score lies among
// coordinates, so it is caught only where it changes a decision.
TEST(Verdicts, CatchGradedFaultsInEveryKindOfOutput) {
  for (const FaultyOutput& output : FaultyOutputs()) {
    for (const auto& [precision, smallest_caught] :
         {std::pair(Precision::kInt8, 0.08), {Precision::kFloat16, 0.01}}) {
      FaultTrial trial(output, precision);
      for (const double fault : {0.0, 0.005, 0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 1.0}) {
        SCOPED_TRACE(output.name + " " + std::to_string(fault));
        for (int run = 0; run < 20; ++run) {
          const auto [passes, changes_confident_decision] = trial.Run(fault);
          const bool must_fail = changes_confident_decision ||
                                 (fault >= smallest_caught && output.name != "detection");
          EXPECT_FALSE(passes ? must_fail : fault == 0);
        }
      }
    }
  }
}

TEST(Verdicts, ANearTieIsCountedAndPasses) {
  const Tensor expected = FromNumbers(DType::kFloat32, {1, 3}, {{5, 4.99, 0}});
  const Tensor actual = FromNumbers(DType::kFloat32, {1, 3}, {{4.98, 5, 0}});
  const Tolerance tolerance = Tolerance::For(Precision::kInt8, DType::kFloat32);
  report::Tensor report = Compare("y", actual, expected, tolerance);
  JudgeDecisions(RecognizeKind(expected), actual, expected, tolerance.ties, /*is_reduced=*/true,
                 report);
  EXPECT_TRUE(report.passed());
  EXPECT_EQ(report.decisions().near_ties(), 1);
}

TEST(Verdicts, AListOfBoxesIsMatchedWhateverItsOrderAndLength) {
  const auto judge = [](const Elements& boxes) {
    const Tensor expected =
        FromNumbers(DType::kFloat32, {2, 6}, {{0, 0, 50, 50, 0.9, 1, 100, 100, 150, 150, 0.8, 2}});
    const Tensor actual = FromNumbers(DType::kFloat32, {std::ssize(boxes) / 6, 6}, boxes);
    report::Tensor report = Compare("y", actual, expected, {});
    JudgeDecisions(RecognizeKind(expected), actual, expected, {}, /*is_reduced=*/true, report);
    return report;
  };
  EXPECT_TRUE(
      judge({101, 100, 150, 151, 0.9, 2, 0, 1, 50, 50, 0.8, 1, 9, 9, 20, 20, 0.26, 0}).passed());
  const report::Tensor moved = judge({0, 0, 50, 50, 0.9, 1, 180, 100, 230, 150, 0.8, 2});
  EXPECT_THAT(moved.failure(), testing::HasSubstr("1 are missed and 1 spurious"));
  EXPECT_FALSE(judge({}).passed());
}

TEST(Verdicts, AListOfBoxesIsHeldToAUsersOwnLimits) {
  const Tensor expected = Floats({1, 6}, {0, 0, 50, 50, 0.9, 1});
  const Tensor actual = Floats({1, 6}, {4, 0, 50, 50, 0.9, 1});
  report::Tensor report = Compare("y", actual, expected, {});
  JudgeDecisions(RecognizeKind(expected), actual, expected, {.absolute = INFINITY},
                 /*is_reduced=*/true, report);
  EXPECT_FALSE(report.passed());
}

TEST(Verdicts, CharactersThatOnlyMoveByAFrameAreNoEdits) {
  const auto edits = [](const std::vector<int>& frames) {
    const auto scores_of = [](const std::vector<int>& labels) {
      Elements scores(labels.size() * 4);
      for (size_t i = 0; i < labels.size(); ++i) scores[i * 4 + labels[i]] = 1;
      return Floats({1, std::ssize(labels), 4}, scores);
    };
    const Tensor expected = scores_of({1, 0, 0, 2, 3, 0, 3});
    return Present(CompareDecisions(RecognizeKind(expected), scores_of(frames), expected, {}))
        .edits();
  };
  EXPECT_EQ(edits({0, 1, 0, 2, 2, 3, 3}), 1);
  EXPECT_EQ(edits({0, 1, 2, 3, 0, 0, 3}), 0);
  EXPECT_EQ(edits({2, 0, 0, 0, 3, 0, 3}), 2);
}

TEST(Verdicts, AMasksHugeValueHidesNothingBesideIt) {
  const Tolerance tolerance = Tolerance::For(Precision::kFloat32, DType::kFloat32);
  const auto passes = [&](const Elements& actual) {
    return Compare("y", FromNumbers(DType::kFloat32, {3}, actual),
                   FromNumbers(DType::kFloat32, {3}, {{-1e9, 2, 3}}), tolerance)
        .passed();
  };
  EXPECT_TRUE(passes({-1e9, 2, 3.001}));
  EXPECT_FALSE(passes({-1e9, 2.5, 3}));
  EXPECT_FALSE(passes({0, 2, 3}));
}

TEST(Verdicts, LargeIntegersPrintExactly) {
  const auto tensor = [](int64_t number) { return FromIntegers(DType::kInt64, {1}, {&number, 1}); };
  EXPECT_THAT(Compare("y", tensor(9007199254740993), tensor(9007199254740992), {}).failure(),
              testing::HasSubstr("is 9007199254740993, expected 9007199254740992"));
}

}  // namespace
}  // namespace seam
