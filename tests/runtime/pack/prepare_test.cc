#include "runtime/pack/quantize/prepare.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "drivers/registry/registry.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/io/onnx_tensor.h"
#include "tests/support/models.h"

namespace seam {
namespace {

class PrepareTest : public testing::Test {
 protected:
  // The graph's one input is x. Each node is named after its result.
  void Given(const std::string& graph, const Shape& shape,
             const std::vector<std::pair<std::string, Shape>>& weights) {
    original = ParseModel(graph, 11);
    for (Node& node : *original.mutable_graph()->mutable_node()) node.set_name(node.output(0));
    for (const auto& [name, weight_shape] : weights) AddWeights(original, name, weight_shape);
    for (uint64_t seed = 0; seed < 8; ++seed) samples.push_back({{"x", Noise(shape, seed)}});
  }

  void AddConstant(const std::string& name, const Tensor& tensor) {
    onnx::TensorProto& constant = *original.mutable_graph()->add_initializer();
    constant = TensorToProto(tensor);
    constant.set_name(name);
  }

  // Checks that the results stay as they were.
  onnx::ModelProto Rewritten(const Precisions& precisions = {}) const {
    WorkingGraph working{.model = original, .analysis_options = {.cpu = &TestCpu()}};
    Must(PrepareForRounding(working, samples, precisions));
    EXPECT_TRUE(SameValues(RunUncut(working.model, samples[0]), RunUncut(original, samples[0])));
    return working.model;
  }

  onnx::ModelProto Prepared(Precisions& precisions) const {
    ConversionJob job{.graph = original, .calibration = samples};
    ConverterSettings settings{.tool_options = tool_options, .precisions = precisions};
    Must(PrepareJob(job, settings, *Must(FindTarget("rdk-x5"))->converter, TestCpu()));
    precisions = settings.precisions;
    return job.graph;
  }

  // Of the first result, for each sample in turn.
  std::vector<double> ErrorsOf(const onnx::ModelProto& model) const {
    std::vector<double> errors;
    for (const NamedValues& sample : samples) {
      const std::vector<double> got = ToNumbers(std::get<Tensor>(RunUncut(model, sample)[0].value));
      const std::vector<double> wanted =
          ToNumbers(std::get<Tensor>(RunUncut(original, sample)[0].value));
      for (size_t i = 0; i < wanted.size(); ++i) errors.push_back(got.at(i) - wanted[i]);
    }
    return errors;
  }

  static std::string OpsOf(const onnx::ModelProto& model) {
    return absl::StrJoin(model.graph().node(), " ",
                         [](std::string* out, const Node& node) { out->append(node.op_type()); });
  }

  onnx::ModelProto original;
  std::vector<NamedValues> samples;
  std::map<std::string, std::string> tool_options;
};

// As Paddle writes a block of PP-LCNet.
constexpr char kScaledBlock[] = R"(g (float[1, 4, 6, 6] x) => (y)
    <float a = {1.5}, float b = {0.25}, float zero = {0}, float three = {3}, float six = {6}> {
  conv = Conv(x, w)  scaled = Mul(conv, per_channel)  shifted = Add(b, scaled)
  sum = Add(shifted, three)  gate = Clip(sum, zero, six)  gated = Mul(shifted, gate)
  swish = Div(gated, six)  again = Mul(swish, a)  moved = Add(again, b)
  y = Conv<group = 4, pads = [1, 1, 1, 1]>(moved, window)
})";

TEST_F(PrepareTest, FoldsScalesAndShiftsIntoThePaddedConvolutionsBesideThem) {
  Given(kScaledBlock, {1, 4, 6, 6},
        {{"w", {4, 4, 1, 1}}, {"per_channel", {4, 1, 1}}, {"window", {4, 1, 3, 3}}});
  EXPECT_EQ(OpsOf(Rewritten()), "Conv HardSigmoid Mul Pad Conv");
  const Precisions in_float = {{"shifted", NodePrecision::kFloat32},
                               {"again", NodePrecision::kFloat32}};
  EXPECT_EQ(OpsOf(Rewritten(in_float)), "Conv Add HardSigmoid Mul Mul Pad Conv");
}

TEST_F(PrepareTest, LeavesAFactorThatVariesAlongAnotherAxis) {
  Given(kScaledBlock, {1, 4, 6, 6},
        {{"w", {4, 4, 1, 1}}, {"per_channel", {6}}, {"window", {4, 1, 3, 3}}});
  EXPECT_EQ(OpsOf(Rewritten()), "Conv Mul Add HardSigmoid Mul Pad Conv");
}

TEST_F(PrepareTest, NeverPadsWithAValueThatItsTensorCouldNotHold) {
  Given(R"(g (float[1, 4, 6, 6] x) => (y) <float far = {100}> {
    bounded = Tanh(x)  moved = Add(bounded, far)  y = Conv<pads = [1, 1, 1, 1]>(moved, w) })",
        {1, 4, 6, 6}, {{"w", {4, 4, 3, 3}}});
  EXPECT_EQ(OpsOf(Rewritten()), "Tanh Add Conv");
}

TEST_F(PrepareTest, KeepsTheResultsOfMatrixProductsInARow) {
  Given(R"(g (float[1, 5, 4] x) => (y) {
    bounded = Tanh(x)  scaled = Mul(bounded, gain)  moved = Sub(scaled, offset)
    first = MatMul(moved, w)  biased = Add(first, offset)
    second = MatMul(biased, w)  y = Add(gain, second) })",
        {1, 5, 4}, {{"w", {4, 4}}, {"gain", {4}}, {"offset", {4}}});
  EXPECT_EQ(OpsOf(Rewritten()), "Tanh MatMul Add MatMul Add");
}

TEST_F(PrepareTest, MagnifiesAFaintChannelBetweenTwoLayers) {
  Given(R"(g (float[1, 2, 4, 4] x) => (y) {
    lopsided = Conv(x, w)  active = Relu(lopsided)  y = Conv<group = 2>(active, window) })",
        {1, 2, 4, 4}, {{"window", {2, 1, 3, 3}}});
  AddConstant("w", Floats({2, 2, 1, 1}, {20, 0, 1, 0}));
  const onnx::ModelProto model = Rewritten();
  const auto& constants = model.graph().initializer();
  const auto weights =
      std::ranges::find(constants, model.graph().node(0).input(1), &onnx::TensorProto::name);
  EXPECT_THAT(ToNumbers(Must(TensorFromProto(*weights))),
              testing::ElementsAre(20, 0, testing::DoubleNear(10, 1e-4), 0));
}

TEST_F(PrepareTest, MagnifiesNoChannelIntoTheBoundOfARelu6) {
  Given(R"(g (float[1, 3, 4, 4] x) => (y) <float zero = {0}, float six = {6}> {
    bounded = Tanh(x)  lopsided = Conv(bounded, w)  active = Clip(lopsided, zero, six)
    y = Conv<group = 3>(active, window) })",
        {1, 3, 4, 4}, {{"window", {3, 1, 3, 3}}});
  // The first channel saturates, the second comes near the bound, and the third is faint.
  AddConstant("w", Floats({3, 3, 1, 1}, {50, 0, 0, 0, 5, 0, 0, 0, 0.1}));
  const onnx::ModelProto model = Rewritten();
  const auto& constants = model.graph().initializer();
  const auto weights =
      std::ranges::find(constants, model.graph().node(1).input(1), &onnx::TensorProto::name);
  EXPECT_THAT(ToNumbers(Must(TensorFromProto(*weights))),
              testing::ElementsAre(50, 0, 0, 0, 5, 0, 0, 0, testing::DoubleNear(1.6, 1e-4)));
}

TEST_F(PrepareTest, RoundsWeightsWithoutShiftingTheResultsMean) {
  Given("g (float[1, 2, 4, 4] x) => (y) { positive = Exp(x)  y = Conv(positive, w) }", {1, 2, 4, 4},
        {});
  AddConstant("w", Floats({1, 2, 1, 1}, {127, 0.4}));
  Precisions precisions;
  const std::vector<double> errors = ErrorsOf(Prepared(precisions));
  // The second weight becomes 0, which alone would lower the mean by 0.4 times the input's.
  EXPECT_GT(std::ranges::max(errors), 0.3);
  EXPECT_NEAR(std::reduce(errors.begin(), errors.end()) / std::ssize(errors), 0, 1e-3);

  precisions = {{"y", NodePrecision::kFloat32}};
  EXPECT_THAT(ErrorsOf(Prepared(precisions)), testing::Each(0));
}

TEST_F(PrepareTest, RoundsAWindowSoThatItKeepsItsSum) {
  Given("g (float[1, 1, 4, 6] x) => (y) { y = Conv(x, w) }", {1, 1, 4, 6}, {});
  AddConstant("w", Floats({2, 1, 1, 5}, {127, 1.3, 2.45, 3.42, -0.6, -127, 0.7, 0.55, 0.8, 0.9}));
  Precisions precisions;
  const onnx::ModelProto model = Prepared(precisions);
  const auto weights = std::ranges::find(model.graph().initializer(),
                                         model.graph().node(0).input(1), &onnx::TensorProto::name);
  const std::vector<double> rounded = ToNumbers(Must(TensorFromProto(*weights)));
  // The sums are 133.57 and -124.05. Rounding each to the nearest would give 132 and -123.
  EXPECT_THAT(rounded, testing::ElementsAre(127, 1, 3, 4, -1, -127, 1, 0, 1, 1));
}

// Each sample is spread evenly from 0 to 1, and the first has one element of 20 besides.
class RangesTest : public PrepareTest {
 protected:
  void GivenBetweenTwoConvolutions(const std::string& nodes, double outlier = 20) {
    Given(
        "g (float[1, 1, 256, 256] x) => (y) <float padding = {18}, int64[8] pads = {0, 0, 1, 1, 0, "
        "0, "
        "1, 1}> { first = Conv(x, one) " +
            nodes + " y = Conv(between, one) }",
        {1, 1, 256, 256}, {});
    AddConstant("one", Floats({1, 1, 1, 1}, {1}));
    for (size_t i = 0; i < samples.size(); ++i) {
      const std::span<float> x = ElementsOf(i);
      for (size_t j = 0; j < x.size(); ++j)
        x[j] = static_cast<float>(j) / static_cast<float>(x.size());
    }
    ElementsOf(0)[0] = static_cast<float>(outlier);
  }

  std::span<float> ElementsOf(size_t sample) const {
    return std::get<Tensor>(samples[sample][0].value).elements<float>();
  }

  // The upper bound of each Clip in the prepared graph.
  std::vector<double> Thresholds(Precisions precisions = {}) const {
    const onnx::ModelProto model = Prepared(precisions);
    std::vector<double> thresholds;
    for (const Node& node : model.graph().node()) {
      if (!IsOp(node, {"Clip"})) continue;
      const auto bound =
          std::ranges::find(model.graph().initializer(), node.input(2), &onnx::TensorProto::name);
      thresholds.push_back(ToNumbers(Must(TensorFromProto(*bound))).front());
    }
    return thresholds;
  }
};

TEST_F(RangesTest, ClipsARareLargeValueWhereTheSquaredErrorIsLeast) {
  GivenBetweenTwoConvolutions("between = Relu(first)");
  // (20 - t)^2 + 524,288 * (t / 127)^2 / 12 is least at 5.4.
  EXPECT_THAT(Thresholds(), testing::ElementsAre(testing::DoubleNear(5.4, 0.6)));
}

TEST_F(RangesTest, ClipsARectifiedResultThatIsPooled) {
  GivenBetweenTwoConvolutions(
      "active = Relu(first)  between = MaxPool<kernel_shape = [1, 1]>(active)");
  EXPECT_THAT(Thresholds(), testing::ElementsAre(testing::DoubleNear(5.4, 0.6)));
}

TEST_F(RangesTest, LeavesAnEvenRangeWhole) {
  GivenBetweenTwoConvolutions("between = Relu(first)", /*outlier=*/1);
  EXPECT_THAT(Thresholds(), testing::IsEmpty());
}

TEST_F(RangesTest, GivesUpWhatAnActivationWouldMakeZeroAnyway) {
  GivenBetweenTwoConvolutions("gate = HardSigmoid(first)  between = Mul(first, gate)", -20);
  // This gate is zero below -2.5.
  EXPECT_THAT(Thresholds(), testing::ElementsAre(testing::DoubleNear(2.5, 0.3)));
}

TEST_F(RangesTest, KeepsRoomForPadding) {
  GivenBetweenTwoConvolutions("between = Pad(first, pads, padding)");
  EXPECT_THAT(Thresholds(), testing::ElementsAre(18));
}

TEST_F(RangesTest, LeavesWidenedTensorsAndAUsersOwnCalibrationAlone) {
  GivenBetweenTwoConvolutions("between = Relu(first)");
  EXPECT_THAT(Thresholds({{"y", NodePrecision::kInt16}}), testing::IsEmpty());
  tool_options["calibration_type"] = "kl";
  EXPECT_THAT(Thresholds(), testing::IsEmpty());
}

TEST_F(RangesTest, TakesOutTheShiftThatRoundingGivesAPlainBackground) {
  GivenBetweenTwoConvolutions("between = Relu(first)");
  // A step is 1, so the device rounds three quarters of each image down by 0.4.
  for (size_t i = 0; i < samples.size(); ++i) {
    std::ranges::fill(ElementsOf(i), 10.4F);
    std::ranges::fill(ElementsOf(i).first(ElementsOf(i).size() / 4), 127.0F);
  }
  Precisions precisions;
  EXPECT_NEAR(ErrorsOf(Prepared(precisions)).back(), 0.3, 1e-3);
}

TEST_F(RangesTest, CorrectsNoShiftThatTheSamplesDisagreeOn) {
  GivenBetweenTwoConvolutions("between = Relu(first)");
  for (size_t i = 0; i < samples.size(); ++i) {
    std::ranges::fill(ElementsOf(i), i < 5 ? 10.4F : 10.6F);
    std::ranges::fill(ElementsOf(i).first(ElementsOf(i).size() / 4), 127.0F);
  }
  Precisions precisions;
  EXPECT_NEAR(ErrorsOf(Prepared(precisions)).back(), 0, 1e-3);
}

TEST_F(PrepareTest, OffsetsTheTruncationOfACoarseInt16Sum) {
  Given("g (float[1, 2, 1, 1] x) => (y) { y = Conv(x, w) }", {1, 2, 1, 1}, {});
  AddConstant("w", Floats({1, 2, 1, 1}, {0, 100}));
  samples = {{{"x", Floats({1, 2, 1, 1}, {327.67, 0.01})}}};
  // The result peaks at 1, and yet its step is 100 times the input's, which makes it 1.
  Precisions precisions = {{"y", NodePrecision::kInt16}};
  EXPECT_THAT(ErrorsOf(Prepared(precisions)),
              testing::ElementsAre(testing::DoubleNear(0.65, 1e-3)));
}

TEST_F(PrepareTest, GivesEachPartOfASharedProjectionItsOwnInTheSamePrecision) {
  Given(R"(g (float[1, 5, 4] x) => (y) <int64[5] heads = {1, 5, 2, 2, 2}> {
    both = MatMul(x, w)  biased = Add(both, b)  cut = Reshape(biased, heads)
    parts = Transpose<perm = [2, 0, 3, 1, 4]>(cut)  first, second = Split<axis = 0>(parts)
    queries = Squeeze<axes = [0]>(first)  keys = Squeeze<axes = [0]>(second)
    turned = Transpose<perm = [0, 1, 3, 2]>(keys)  y = MatMul(queries, turned) })",
        {1, 5, 4}, {{"b", {8}}});
  // These weights need no rounding.
  std::vector<double> weights(32, 127);
  std::iota(weights.begin() + 8, weights.end(), -10);
  for (double& weight : weights) weight /= 128;
  AddConstant("w", Floats({4, 8}, weights));
  Precisions precisions = {{"both", NodePrecision::kInt16}};
  const onnx::ModelProto model = Prepared(precisions);
  EXPECT_THAT(ErrorsOf(model), testing::Each(testing::DoubleNear(0, 1e-4)));
  EXPECT_EQ(OpsOf(model),
            "MatMul Add Reshape Transpose Reshape Transpose MatMul Add Reshape Transpose Reshape "
            "MatMul");
  conversion::Result result;
  for (const auto& [node, precision] : precisions) result.add_rejected_nodes(node);
  RestoreNodeNames(result);
  EXPECT_THAT(result.rejected_nodes(), testing::ElementsAre("both", "both", "both", "both"));
}

}  // namespace
}  // namespace seam
