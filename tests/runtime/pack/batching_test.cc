#include "absl/strings/str_join.h"
#include "tests/support/attention.h"

namespace seam {
namespace {

// "rows:batch pads:seq"
std::string Verdict(const onnx::ModelProto& model, const PackOptions& options = {}) {
  const Packed packed = Must(PackFor("cpu", model, options));
  return absl::StrCat("rows:", packed.bundle.manifest().batching().row_axis(),
                      " pads:", absl::StrJoin(packed.plan.batching().pads(), ","));
}

onnx::ModelProto OnSequences(const std::string& nodes) {
  return ParseModel(absl::Substitute(R"(g (float[batch, seq, 4] x) => (y)
      <int64 zero = {0}, int64 one = {1}, int64 last = {-1}, int64[1] a0 = {0}, int64[1] a1 = {1}, int64[1] a2 = {2}, int64[1] back = {-2}, int64[1] end = {9999999999},
       int64[2] flat = {-1, 4}> { $0 })",
                                     nodes));
}

TEST(BatchingVerdict, FollowsWhatEachOperatorDoesAlongAnAxis) {
  const std::pair<const char*, const char*> cases[] = {
      {"y = Softmax(x)", "rows:batch pads:seq"},
      {"y = Softmax<axis = 0>(x)", "rows: pads:batch,seq"},  // Padding with -1e4 is safe.
      {"y = ReduceMean<axes = [0]>(x)", "rows: pads:seq"},
      {"y = ReduceMean<axes = [1]>(x)", "rows:batch pads:"},
      {"y = ReduceSum(x, a1)", "rows:batch pads:seq"},
      {"e = Exp(x) s = Cos(e) y = ReduceSum(s, a1)", "rows:batch pads:"},
      {"y = CumSum(x, one)", "rows:batch pads:seq"},
      {"y = CumSum(x, zero)", "rows: pads:batch,seq"},
      {"y = Gather<axis = 1>(x, zero)", "rows:batch pads:seq"},
      {"y = Gather<axis = 1>(x, last)", "rows:batch pads:"},
      {"y = Slice(x, a1, end, a1)", "rows:batch pads:seq"},
      {"y = Slice(x, back, end, a1)", "rows:batch pads:"},
      {"y = Concat<axis = 1>(x, x)", "rows:batch pads:"},
      {"y = NonZero(x)", "rows: pads:"},
      {"y = Shape(x)", "rows: pads:"},
      {"s = Shape(x) n = Gather(s, one) f = Cast<to = 1>(n) y = Div(x, f)", "rows:batch pads:"},
      {"s = Shape(x) f = Reshape(x, flat) r = Relu(f) y = Reshape(r, s)", "rows:batch pads:seq"},
      {"s = Shape(x) t = Transpose<perm = [1, 0, 2]>(x) y = Reshape(t, s)", "rows: pads:"},
      {"y = Reshape(x, flat)", "rows: pads:batch"},
      {"r = RandomUniform<shape = [4]>() y = Add(x, r)", "rows: pads:batch,seq"},
      {"s = Shape(x) n = Gather(s, zero) y = Loop(n, \"\", x) <body = b (int64 i, bool go, u) => "
       "(bool go, v) { v = Tanh(u) }>",
       "rows: pads:seq"},
  };
  for (const auto& [nodes, verdict] : cases)
    EXPECT_EQ(Verdict(OnSequences(nodes)), verdict) << nodes;
}

TEST(BatchingVerdict, TrustsAMaskOnlyIfItWorks) {
  for (const char* masking : {kBertMask, kFilledMask, kGuardedMask})
    EXPECT_EQ(Verdict(Attention(masking)), "rows:batch pads:seq") << masking;
  EXPECT_EQ(Verdict(Attention("weights = Softmax(scores)")), "rows:batch pads:");
  EXPECT_EQ(Verdict(Attention("k = Cast<to = 1>(keep) d = Sub(one, k) bias = Mul(d, weak) z = "
                              "Add(scores, bias) weights = Softmax(z)")),
            "rows:batch pads:");
}

TEST(BatchingVerdict, FindsThePadValueOfAnInvertedMask) {
  const Packed packed = Must(PackFor(
      "cpu",
      Attention("drop = Cast<to = 9>(keep) z = Where(drop, lowest, scores) weights = Softmax(z)")));
  const manifest::Fill& fill = packed.bundle.manifest().batching().padded_axes(0).fills(1);
  EXPECT_EQ(absl::StrCat(fill.input(), "=", fill.value()), "mask=1");
  EXPECT_TRUE(fill.mask());
}

TEST(BatchingVerdict, DerivesOutputSizesAndIgnoresTheDeclaredOnes) {
  auto model = ParseModel(
      "g (float[batch, 1, width] x) => (float[?, 1, 7] y) { y = Conv<strides = [2]>(x, w) }");
  AddWeights(model, "w", {1, 1, 3});
  EXPECT_THAT(Must(PackFor("cpu", model)).bundle.manifest().outputs(0).shape(),
              testing::ElementsAre("batch", "1", "(width+1)/2-1"));
}

TEST(BatchingVerdict, AnIfFoldsByTheLargestBucketOnlyWhileThatIsTheLimit) {
  const auto model = ParseModel(R"(g (float[batch] x) => (y) <int64 eight = {8}> {
    n = Size(x) big = Greater(n, eight)
    y = If(big) <then_branch = a () => (p) { p = Neg(x) }, else_branch = b () => (q) { q = Relu(x) }>
  })");
  const Packed packed = Must(PackFor("cpu", model, {.dims = {"batch=4"}}));
  EXPECT_EQ(Outline(packed.plan), "cpu(Relu)");
  EXPECT_THAT(OnCpu(packed.bundle).model->SubmitAndWait({.inputs = {{"x", Iota({9})}}}),
              IsRefused("exceeds the largest bucket"));
  EXPECT_THAT(
      Outline(Must(PackFor("cpu", model, {.dims = {"batch=4"}, .oversize_on_cpu = true})).plan),
      testing::HasSubstr("if("));
}

TEST(BatchingVerdict, JoinsUnnamedAxesOnlyWhenTheyMustBeEqual) {
  EXPECT_EQ(
      Verdict(ParseModel("g (float[?, 2] a, float[?, 3] b) => (y) { y = Concat<axis = 1>(a, b) }")),
      "rows:a[0] pads:");
  const auto sum = ParseModel("g (float[?, 2] a, float[?, 2] b) => (y) { y = Add(a, b) }");
  EXPECT_EQ(Verdict(sum), "rows: pads:");
  EXPECT_EQ(Verdict(sum, {.input_shape = "a:1~4,2;b:1~4,2"}), "rows:a[0] pads:");
}

TEST(Buckets, AreReadInEverySpelling) {
  const auto buckets = [](const PackOptions& options) {
    return absl::StrJoin(Must(PackFor("cpu", OnSequences("y = Relu(x)"), options))
                             .bundle.manifest()
                             .axes(1)
                             .buckets(),
                         ",");
  };
  EXPECT_EQ(buckets({.dims = {"seq=32, 16,16"}}), "16,32");
  EXPECT_EQ(buckets({.dims = {"x[1]=16~100"}}), "16,32,64,100");
  EXPECT_EQ(buckets({.input_shape = "x:-1,8~16,4"}), "8,16");
  EXPECT_THAT(PackFor("cpu", OnSequences("y = Relu(x)"), {.dims = {"sq=1"}}),
              IsRefused("it has batch, seq"));
  EXPECT_THAT(PackFor("cpu", OnSequences("y = Relu(x)"), {.dims = {"seq=0"}}),
              IsRefused("not a positive size"));
  EXPECT_THAT(PackFor("cpu", OnSequences("y = Relu(x)"), {.input_shape = "x:1,8,5"}),
              IsRefused("fixes x[2] at 4"));
}

TEST(Buckets, AnAcceleratorAssumesOnlyTheBatch) {
  EXPECT_THAT(PackFor("rdk-x5", OnSequences("y = Relu(x)")), IsRefused("--dim seq=16,32,64"));
  EXPECT_THAT(Must(PackFor("rdk-x5", OnSequences("y = Relu(x)"), {.dims = {"seq=8"}}))
                  .bundle.manifest()
                  .axes(0)
                  .buckets(),
              testing::ElementsAre(1));
}

TEST(LeakyPadding, IsMeasuredAndUsedOnlyOnceAccepted) {
  const auto model = OnSequences("y = ReduceMean<axes = [1]>(x)");
  const NamedValues inputs = {{"x", Floats({1, 1, 4}, {8, 8, 8, 8})}};
  const Packed exact = Must(PackFor("ascend-310b", model, {.dims = {"seq=8"}}));
  EXPECT_THAT(exact.plan.warnings(), testing::ElementsAre(testing::ContainsRegex(
                                         "moved the outputs by up to [0-9].*--pad seq=0")));
  EXPECT_EQ(Text(OnCpu(exact.bundle)(inputs)[0].value), "float32[1,1,4] 8 8 8 8");

  const Packed accepted =
      Must(PackFor("ascend-310b", model, {.dims = {"seq=8"}, .pads = {"seq=0"}}));
  EXPECT_THAT(accepted.plan.warnings(), testing::IsEmpty());
  EXPECT_EQ(Text(OnCpu(accepted.bundle)(inputs)[0].value), "float32[1,1,4] 1 1 1 1");
}

}  // namespace
}  // namespace seam
