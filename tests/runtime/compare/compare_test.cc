#include "runtime/compare/compare.h"

#include <cmath>
#include <utility>

#include "runtime/verify/summary.h"
#include "runtime/verify/verifier.h"
#include "tests/support/models.h"

namespace seam {
namespace {

report::Tensor CompareFloats(const std::vector<double>& actual,
                             const std::vector<double>& expected) {
  return Compare("t", Floats({std::ssize(actual)}, actual),
                 Floats({std::ssize(expected)}, expected),
                 Tolerance::For(Precision::kFloat32, DType::kFloat32));
}

TEST(Compare, MeasuresTheError) {
  const report::Tensor result = CompareFloats({3, 0}, {3, 4});
  EXPECT_EQ(result.max_abs(), 4);
  EXPECT_EQ(result.mean_abs(), 2);
  EXPECT_DOUBLE_EQ(result.relative_l2(), 0.8);
  EXPECT_DOUBLE_EQ(result.cosine(), 0.6);
  EXPECT_EQ(result.failure(), "1 of 2 elements are wrong; [1] is 0, expected 4");
}

TEST(Compare, GivesNoFalsePass) {
  EXPECT_FALSE(CompareFloats({NAN}, {1}).passed());
  EXPECT_FALSE(CompareFloats({1}, {NAN}).passed());
  EXPECT_FALSE(CompareFloats({1e38}, {INFINITY}).passed());
  EXPECT_FALSE(CompareFloats({INFINITY, 0}, {INFINITY, 1}).passed());
  EXPECT_FALSE(CompareFloats({2, 4}, {1, 2}).passed()) << "the cosine is 1";
  EXPECT_FALSE(CompareFloats({640, 0}, {640, 0.5}).passed());
  EXPECT_FALSE(CompareFloats({1, 1}, {1}).passed());
  EXPECT_FALSE(
      Compare("t", Int64s({}, {(int64_t{1} << 60) + 1}), Int64s({}, {int64_t{1} << 60}), {})
          .passed());
  EXPECT_TRUE(CompareFloats({NAN, -INFINITY, 1.0001}, {NAN, -INFINITY, 1}).passed());
}

class VerifyTest : public testing::Test {
 protected:
  report::Case Verify(NamedValues references) {
    return VerifyCase(*served.model, {{{"x", Floats({1}, {1})}}, std::move(references)});
  }

  OnCpu served{
      Must(PackFor("ascend-310b", ParseModel(R"(g (float[n] x) => (float[n] y) <int64 two = {2}> {
    start = Neg(x)
    y = Loop(two, "", start) <body = b (int64 i, bool go, float[?] s) => (bool go, float[?] next) { next = Add(s, s) }>
  })"),
                   {.buckets = {{"n", {4}}}}))
          .bundle};
};

TEST_F(VerifyTest, ComparesInnerTensorsInExecutionOrderAtTheirTrueSize) {
  const report::Case result = Verify({{"y", Floats({1}, {9})},
                                      {"next@1", Floats({1}, {9})},
                                      {"next@0", Floats({1}, {-2})},
                                      {"start", Floats({1}, {-1})}});
  std::vector<std::string> verdicts;
  for (const report::Tensor& tensor : result.tensors())
    verdicts.push_back(tensor.name() + (tensor.passed() ? " ok" : " wrong"));
  EXPECT_THAT(verdicts, testing::ElementsAre("start ok", "next@0 ok", "next@1 wrong", "y wrong"));
  EXPECT_EQ(result.first_failure(), "next@1");
}

TEST_F(VerifyTest, FailsWhenNothingIsCompared) {
  EXPECT_TRUE(Verify({{"y", Floats({1}, {-4})}}).passed());
  EXPECT_FALSE(Verify({}).passed());
  EXPECT_FALSE(Verify({{"x", Floats({1}, {1})}}).passed());
  EXPECT_EQ(Verify({{"y", Floats({1}, {-4})}, {"typo", Floats({1}, {0})}}).first_failure(), "typo");
}

TEST(Conclude, AnAcceleratorThatRanNothingFails) {
  report::Verification verification;
  report::Case& only = *verification.add_cases();
  only.set_passed(true);
  only.set_device("ascend");
  Conclude(verification);
  EXPECT_FALSE(verification.passed());
  only.set_device_steps(1);
  verification.clear_failure();
  Conclude(verification);
  EXPECT_TRUE(verification.passed());
}

}  // namespace
}  // namespace seam
