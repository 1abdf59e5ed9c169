#include "runtime/pack/quantize/prepare.h"

#include <algorithm>
#include <cmath>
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
  onnx::ModelProto Rewritten(const std::set<std::string>& fixed = {}) const {
    WorkingGraph working{.model = original, .analysis_options = {.cpu = &TestCpu()}};
    Must(PrepareForRounding(working, samples, fixed));
    EXPECT_TRUE(SameValues(RunUncut(working.model, samples[0]), RunUncut(original, samples[0])));
    return working.model;
  }

  onnx::ModelProto Prepared(Precisions& precisions) const {
    ConversionJob job{.graph = original, .calibration = samples};
    Must(PrepareJob(job, precisions, *Must(FindTarget("rdk-x5"))->converter, TestCpu()));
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
  EXPECT_EQ(OpsOf(Rewritten({"shifted", "again"})), "Conv Add HardSigmoid Mul Mul Pad Conv");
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
