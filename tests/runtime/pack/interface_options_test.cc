// The options that change what a model takes.
#include "tests/support/models.h"

namespace seam {
namespace {

onnx::ModelProto BranchingOnRate() {
  return ParseModel(R"(g (float[?, ?] x, int64 rate) => (y) <int64 wide = {16000}> {
      is_wide = Equal(rate, wide)
      y = If(is_wide) <then_branch = a () => (t) { t = Tanh(x) }, else_branch = b () => (e) { e = Exp(x) }> })");
}

TEST(FixedInputs, FoldTheGraphAndMayBeLeftOutOrSentAsTheyAre) {
  const Packed packed = Must(
      PackFor("ascend-310b", BranchingOnRate(), {.fixed = {{"rate", {16000}}, {"x[1]", {3}}}}));
  EXPECT_EQ(Outline(packed.plan), "device(Tanh)");
  const OnCpu served(packed.bundle);
  const Tensor x = Noise({1, 3});
  const NamedValues whole = {{"x", x}, {"rate", Int64s({}, {16000})}};
  EXPECT_TRUE(SameValues(served(whole), RunUncut(BranchingOnRate(), whole)));
  EXPECT_TRUE(SameValues(served({{"x", x}}), served(whole)));
  EXPECT_THAT(served.model->SubmitAndWait({.inputs = {{"x", x}, {"rate", Int64s({}, {8000})}}}),
              IsRefused("fixed at 16000"));
  EXPECT_THAT(served.model->SubmitAndWait({.inputs = {{"x", Noise({1, 4})}}}),
              IsRefused("expected"));
}

TEST(FixedInputs, RefuseWhatCannotBeMeant) {
  const auto pack = [](const std::string& name, std::vector<double> numbers) {
    return PackFor("cpu", BranchingOnRate(), {.fixed = {{name, std::move(numbers)}}});
  };
  EXPECT_THAT(pack("rat", {1}), IsRefused("no such input"));
  EXPECT_THAT(pack("rate", {0.5}), IsRefused("int64, which cannot hold"));
  EXPECT_THAT(pack("rate", {1, 2}), IsRefused("1 elements, but 2"));
  EXPECT_THAT(pack("x", {1}), IsRefused("fix x[0] too"));
  EXPECT_THAT(pack("x[1]", {0}), IsRefused("positive whole number"));
}

TEST(OpenBatch, TakesTheOneOutOfConstantShapes) {
  onnx::ModelProto model =
      ParseModel(R"(g (float[1, 2, 2, 2] x, float[1, 1] gain) => (float[1, 27] y)
      <int64[4] larger = {1, 2, 4, 4}, int64[3] tokens = {1, 8, 4}, int64[2] rows = {9, 4}, int64[2] flat = {1, -1},
       float[1, 1, 4] first = {1, 2, 3, 4}> {
      r = Resize(x, "", "", larger)  t = Reshape(r, tokens)  c = Concat<axis = 1>(first, t)
      m = Reshape(c, rows)  p = MatMul(m, w)  f = Reshape(p, flat)  y = Mul(f, gain) })");
  AddWeights(model, "w", {4, 3});
  const Packed packed = Must(PackFor("ascend-310b", model, {.buckets = {{"x[0]", {1, 4}}}}));
  EXPECT_TRUE(packed.plan.batching().merges());
  const Tensor x = Noise({3, 2, 2, 2});
  const Tensor gain = Noise({3, 1});
  const Tensor all =
      std::get<Tensor>(OnCpu(packed.bundle)({{"x", x}, {"gain", gain}}).front().value);
  for (int row = 0; row < 3; ++row) {
    EXPECT_TRUE(SameValues(
        {{"y", all.Narrow(0, row, 1)}},
        RunUncut(model, {{"x", x.Narrow(0, row, 1)}, {"gain", gain.Narrow(0, row, 1)}})));
  }
}

TEST(OpenBatch, IsRefusedWhereRowsWouldMix) {
  const auto model = ParseModel("g (float[1, 4] x) => (y) { m = ReduceMean(x) y = Sub(x, m) }");
  EXPECT_THAT(PackFor("ascend-310b", model, {.buckets = {{"x[0]", {1, 4}}}}),
              IsRefused("ReduceMean 'm' mixes along"));
}

TEST(PictureSize, FixesTheAxes) {
  onnx::ModelProto model = ParseModel(
      "g (float[n, 3, h, w] x) => (y) { r = Sigmoid(x) y = Conv<pads = [1, 1, 1, 1]>(r, k) }");
  AddWeights(model, "k", {2, 3, 3, 3});
  const Packed packed = Must(PackFor(
      "rdk-x5", model,
      {.image = {.format = manifest::Image::RGB, .size = ImageSize{.width = 12, .height = 8}}}));
  EXPECT_EQ(Outline(packed.plan), "device(Sigmoid Conv)");
  EXPECT_THAT(packed.plan.warnings(), testing::IsEmpty());
  const Interface interface = Must(Interface::Parse(packed.bundle.manifest()));
  EXPECT_EQ(interface.inputs.front().ToString(), "float32[n,3,8,12]");
}

}  // namespace
}  // namespace seam
