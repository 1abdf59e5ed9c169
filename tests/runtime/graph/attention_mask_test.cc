// The rewrites of attention masks for fp16 and int8 must change no answer in float.
#include <cmath>

#include "runtime/io/onnx_tensor.h"
#include "tests/support/attention.h"

namespace seam {
namespace {

constexpr const char* kReducedTargets[] = {"rdk-x5", "ascend-310b"};

// No bundle is checked, since a failed check would take the rewrite out again.
Packed PackUnchecked(const char* target, const onnx::ModelProto& model) {
  return Must(PackFor(target, model, {.buckets = {{"batch", {4}}, {"seq", {4}}}, .check = false}));
}

// Of the finite constants in device steps.
double LargestConstantOnDevice(const Packed& packed) {
  double largest = 0;
  for (const manifest::Step& step : packed.bundle.manifest().steps()) {
    if (!step.has_device()) continue;
    onnx::ModelProto segment;
    segment.ParseFromString(*Must(packed.bundle.Read(step.device().onnx())));
    for (const Node& node : segment.graph().node()) {
      for (const auto& constant : segment.graph().initializer()) {
        // A Clip's bound is no tensor's value.
        if (IsOp(node, {"Clip"}) || std::ranges::count(node.input(), constant.name()) == 0)
          continue;
        for (const double number : ToNumbers(Must(TensorFromProto(constant))))
          largest = std::max(largest, std::isfinite(number) ? std::abs(number) : 0);
      }
    }
  }
  return largest;
}

TEST(AttentionMasks, KeepEveryRowAndLeaveNoLargeConstant) {
  for (const char* masking : {kBertMask, kOldBertMask, kFilledMask, kInfiniteMask, kGuardedMask}) {
    for (const char* target : kReducedTargets) {
      const onnx::ModelProto model = Attention(masking);
      const Packed packed = PackUnchecked(target, model);
      SCOPED_TRACE(absl::StrCat(target, " ", masking, " ", Outline(packed.plan)));
      EXPECT_THAT(Outline(packed.plan), testing::Not(testing::HasSubstr("IsNaN")));
      EXPECT_EQ(std::ranges::count(packed.plan.steps(), "device", &report::Plan::Step::kind), 1);
      EXPECT_EQ(packed.plan.device_share(), 1);
      EXPECT_LE(LargestConstantOnDevice(packed), target == kReducedTargets[0] ? 24 : 1e4);
      // Large scores defeat a mask that is merely made smaller. The last row is fully masked.
      for (const double deviation : {0.5, 8.0}) {
        // There the original's own rounding would show.
        const int64_t last = masking == kOldBertMask ? 1 : 0;
        const NamedValues inputs = {{"x", Noise({3, 3, 4}, 1, deviation)},
                                    {"mask", Int64s({3, 3}, {1, 1, 1, 0, 1, 0, 0, 0, last})}};
        EXPECT_TRUE(SameValues(OnCpu(packed.bundle)(inputs), RunUncut(model, inputs))) << deviation;
      }
    }
  }
}

// Each makes `z` from `scores` and from `keep`, which is 1 or 0 for each place.
constexpr const char* kMasksOfGivenScores[] = {
    "c = Cast<to = 9>(keep) z = Where(c, scores, lowest)",
    "c = Cast<to = 9>(keep) z = Where(c, scores, weak)",
    "c = Cast<to = 9>(keep) low = Log(zero) z = Where(c, scores, low)",
    "d = Sub(one, keep) b = Mul(d, lowest) z = Add(scores, b)",
    "d = Sub(one, keep) b = Mul(d, weak) z = Add(scores, b)",
    "c = Cast<to = 9>(keep) b = Where(c, zero, weak) z = Add(b, scores)",
    "d = Sub(one, keep) c = Cast<to = 9>(d) b = Where(c, lowest, d) z = Add(scores, b)",
    "c = Cast<to = 9>(keep) b = Where(c, keep, lowest) z = Add(scores, b)",
    "c = Cast<to = 9>(keep) s = Where(c, scores, lowest) b = Where(c, zero, lowest) z = Add(s, b)",
};

onnx::ModelProto OfGivenScores(const char* masking, const char* ending = "p = Softmax(z)") {
  return ParseModel(absl::Substitute(R"(g (float[batch, seq] scores, float[batch, seq] keep) => (y)
      <float zero = {0}, float one = {1}, float weak = {-10000}, float lowest = {-3.4028234e38}>
      { $0 $1 y = Tanh(p) })",
                                     masking, ending));
}

testing::AssertionResult AgreesOn(const char* target, const onnx::ModelProto& model,
                                  const std::vector<double>& scores,
                                  const std::vector<double>& keep) {
  const NamedValues inputs = {{"scores", Floats({1, 3}, scores)}, {"keep", Floats({1, 3}, keep)}};
  return SameValues(OnCpu(PackUnchecked(target, model).bundle)(inputs), RunUncut(model, inputs));
}

TEST(AttentionMasks, AreExactForAnyScores) {
  for (const char* masking : kMasksOfGivenScores) {
    for (const char* target : kReducedTargets) {
      SCOPED_TRACE(absl::StrCat(target, " ", masking));
      const onnx::ModelProto model = OfGivenScores(masking);
      EXPECT_TRUE(AgreesOn(target, model, {-30001, -30002, 5}, {1, 1, 0}));
      EXPECT_TRUE(AgreesOn(target, model, {1, 2, NAN}, {1, 1, 0}));
      EXPECT_TRUE(AgreesOn(target, model, {1, 2, INFINITY}, {1, 1, 0}));
      EXPECT_TRUE(AgreesOn(target, model, {1, 2, -INFINITY}, {1, 1, 0}));
      EXPECT_TRUE(AgreesOn(target, model, {1, -INFINITY, 3}, {1, 1, 0}));
      EXPECT_TRUE(AgreesOn(target, model, {1, 2, 3}, {0, 0, 0}));
    }
  }
}

TEST(AttentionMasks, AreExactForAFloatMaskOfOtherValues) {
  const onnx::ModelProto model = OfGivenScores(kMasksOfGivenScores[3]);
  for (const char* target : kReducedTargets) {
    EXPECT_TRUE(AgreesOn(target, model, {1, 2, 3}, {0.5, 0.75, 0.75})) << target;
    EXPECT_TRUE(AgreesOn(target, model, {1, 2, 3}, {1, 1.5, 1})) << target;
  }
}

TEST(AttentionMasks, KeepAGuardsZerosForScoresThatAreNan) {
  const onnx::ModelProto model = OfGivenScores(
      "c = Cast<to = 9>(keep) low = Log(zero) b = Where(c, zero, low) z = Add(scores, b)",
      "w = Softmax(z) bad = IsNaN(w) p = Where(bad, zero, w)");
  for (const char* target : kReducedTargets) {
    EXPECT_TRUE(AgreesOn(target, model, {1, 2, NAN}, {1, 1, 0})) << target;
    EXPECT_TRUE(AgreesOn(target, model, {1, 2, 3}, {0, 0, 0})) << target;
  }
}

}  // namespace
}  // namespace seam
