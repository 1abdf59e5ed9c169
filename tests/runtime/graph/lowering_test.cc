// Rewrites that bring a layer to an accelerator. Packing compares each with the original.
#include "absl/strings/substitute.h"
#include "tests/support/models.h"

namespace seam {
namespace {

report::Plan PlanOf(const std::string& target, const std::string& input, const std::string& nodes,
                    int opset = 17) {
  onnx::ModelProto model = ParseModel(
      absl::Substitute(
          R"(g (float[$0] x) => (y) <float[3] twice = {1, 1, 2}, int64[2, 2] box = {1, 2, 1, 3}, int64[2, 2] apart = {0, 0, 1, 3}>
         { $1 })",
          input, nodes),
      opset);
  AddWeights(model, "line", {4, 4, 3});
  AddWeights(model, "square", {4, 4, 3, 3});
  AddWeights(model, "gates", {2, 12, 4});
  AddWeights(model, "gain", {4});
  AddWeights(model, "rows", {2, 4});
  const report::Plan plan = Must(PackFor(target, model)).plan;
  EXPECT_THAT(plan.warnings(), testing::IsEmpty());
  return plan;
}

TEST(Lowering, AConvolutionAlongALineReachesTheAcceleratorItself) {
  for (const char* target : {"rdk-x3", "rdk-x5"}) {
    const report::Plan plan = PlanOf(target, "1, 4, 9", R"(c = Conv<pads = [1, 1]>(x, line)
        r = Resize<mode = "linear">(c, "", twice)  y = ConvTranspose<strides = [2]>(r, line))");
    EXPECT_EQ(plan.device_share(), 1);
    EXPECT_THAT(plan.fallbacks(), testing::IsEmpty());
  }
}

TEST(Lowering, AConvTransposeMayPadItselfOrOneSide) {
  for (const char* padding :
       {R"(auto_pad = "SAME_UPPER")", R"(auto_pad = "SAME_LOWER")", "pads = [0, 1, 2, 0]",
        "pads = [1, 0, 0, 0], output_padding = [1, 1]", "output_shape = [10, 12]"}) {
    const std::string node =
        absl::Substitute("y = ConvTranspose<strides = [2, 2], $0>(x, square)", padding);
    EXPECT_EQ(PlanOf("rdk-x5", "batch, 4, 5, 6", node).device_share(), 1) << padding;
  }
}

TEST(Lowering, AConvTransposeOfAnyStrideIsAConv) {
  for (const char* window : {"strides = [3, 4]", "strides = [1, 2], pads = [1, 0, 2, 1]",
                             "strides = [3, 3], output_padding = [2, 1], pads = [1, 1, 0, 1]"}) {
    const std::string node = absl::Substitute("y = ConvTranspose<$0>(x, square, gain)", window);
    EXPECT_EQ(PlanOf("rdk-x3", "batch, 4, 5, 6", node).device_share(), 1) << window;
  }
}

TEST(Lowering, ABidirectionalRecurrenceIsTwo) {
  const report::Plan plan = PlanOf("rdk-x5", "5, 1, 4", R"(t = Tanh(x)
      all, last = GRU<direction = "bidirectional", hidden_size = 4>(t, gates, gates)  y = Add(all, last))");
  EXPECT_THAT(plan.fallbacks(), testing::IsEmpty());
  EXPECT_EQ(std::ranges::count(plan.steps(0).ops(), "GRU"), 2);
}

TEST(Lowering, AScatterIntoABoxIsAConcat) {
  const auto scatter = [](const char* indices) {
    return Outline(
        PlanOf("rdk-x5", "3, 5, 4",
               absl::Substitute("t = Tanh(x) s = ScatterND(t, $0, rows) y = Exp(s)", indices)));
  };
  EXPECT_THAT(scatter("box"), testing::AllOf(testing::HasSubstr("Concat"),
                                             testing::Not(testing::HasSubstr("cpu"))));
  EXPECT_THAT(scatter("apart"), testing::HasSubstr("ScatterND"));
}

TEST(Lowering, AGroupNormIsAnInstanceNorm) {
  const report::Plan plan = PlanOf("ascend-310b", "batch, 4, 3, 3",
                                   "y = GroupNormalization<num_groups = 2>(x, gain, gain)", 21);
  EXPECT_THAT(plan.fallbacks(), testing::IsEmpty());
}

}  // namespace
}  // namespace seam
