#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "drivers/registry/registry.h"
#include "onnx/checker.h"
#include "runtime/graph/ir/model_file.h"
#include "runtime/pack/self_check.h"
#include "tests/support/models.h"

namespace seam {
namespace {

// Packing has compared the bundle with the original.
std::string Cut(const std::string& target, const onnx::ModelProto& model,
                const PackOptions& options = {}) {
  const Packed packed = Must(PackFor(target, model, options));
  EXPECT_EQ(packed.bundle.manifest().unchecked(), "");
  return Outline(packed.plan);
}

onnx::ModelProto OnImages(const std::string& nodes, const std::string& constants = "",
                          int opset = 17) {
  return ParseModel(
      absl::Substitute("g (float[batch, 4, 3, 5] x) => (y) <$1> { $0 }", nodes, constants), opset);
}

onnx::ModelProto SegmentOf(const Packed& packed, const std::string& file) {
  onnx::ModelProto segment;
  segment.ParseFromString(*Must(packed.bundle.Read(file)));
  onnx::checker::check_model(segment);
  return segment;
}

TEST(Partition, PutsParallelBranchesInOneSegmentAndMakesNoCycle) {
  const auto model =
      OnImages("a = Relu(x) b = Shrink(a) c = Exp(a) d = Shrink(x) e = Add(c, d) y = Add(b, e)");
  EXPECT_EQ(Cut("rdk-x5", model), "cpu(Shrink) device(Relu Exp Add) cpu(Shrink) device(Add)");
}

TEST(Partition, LeavesCrumbsOnTheCpuUnlessAsked) {
  const auto model = OnImages("a = Shrink(x) b = Transpose<perm = [0, 2, 1, 3]>(a) y = Shrink(b)");
  EXPECT_EQ(Cut("ascend-310b", model), "cpu(Shrink Transpose Shrink)");
  EXPECT_EQ(Cut("ascend-310b", model, {.keep_crumbs = true}),
            "cpu(Shrink) device(Transpose) cpu(Shrink)");
}

TEST(Partition, SpellsOutASoftmaxAcrossLongRowsOnTheCpu) {
  const auto nodes_for = [](const std::string& shape) {
    // Without the peak taken off, these values would overflow.
    const auto model =
        ParseModel(absl::Substitute("g (float[$0] x) => (y) <float k = {500}> { large = Mul(x, k)  "
                                    "y = Softmax<axis = 1>(large) }",
                                    shape));
    const Packed packed = Must(PackFor("rdk-x5", model, {.on_cpu = {"Mul", "Softmax"}}));
    EXPECT_EQ(packed.bundle.manifest().unchecked(), "");
    const onnx::ModelProto segment = SegmentOf(packed, "cpu_0.onnx");
    std::vector<std::string> ops;
    for (const Node& node : segment.graph().node()) ops.push_back(node.op_type());
    return absl::StrJoin(ops, " ");
  };
  EXPECT_EQ(nodes_for("batch, 16, 4, 8"), "Mul ReduceMax Sub Exp ReduceSum Div");
  EXPECT_EQ(nodes_for("batch, 16, 4, 7"), "Mul Softmax");
}

TEST(Partition, ObeysTheUser) {
  const auto model = OnImages("a = Relu(x)  b = Exp(a) y = Tanh(b)");
  EXPECT_EQ(Cut("rdk-x5", model, {.on_cpu = {"b"}}), "device(Relu) cpu(Exp) device(Tanh)");
  EXPECT_EQ(Cut("rdk-x5", model, {.on_cpu = {"Tanh"}, .cuts = {"a"}}),
            "device(Relu) device(Exp) cpu(Tanh)");
  EXPECT_THAT(PackFor("rdk-x5", model, {.cuts = {"q"}}), IsRefused("cuts q"));
}

TEST(Partition, ShapeArithmeticNeverCrossesASeam) {
  const auto model = OnImages(
      "a = Relu(x) s = Shape(a) f = Flatten(a) b = Shrink(f) c = Reshape(b, s) y = Exp(c)");
  const Packed packed =
      Must(PackFor("rdk-x3", model, {.buckets = {{"batch", {1, 4}}}, .keep_crumbs = true}));
  EXPECT_EQ(Outline(packed.plan), "device(Relu Flatten) cpu(Shrink) device(Reshape Exp)");
  EXPECT_THAT(packed.plan.steps(2).inputs(), testing::ElementsAre("b"));
}

TEST(Partition, KeepsWithinTheConvertersLimitOnOutputs) {
  std::string outputs = "y0";
  std::string nodes = "y0 = Relu(x)";
  for (int i = 1; i < 70; ++i) {
    absl::StrAppend(&outputs, ", y", i);
    absl::StrAppend(&nodes, " y", i, " = Tanh(y", i - 1, ")");
  }
  const Packed packed = Must(PackFor(
      "rdk-x5", ParseModel(absl::Substitute("g (float[4] x) => ($0) { $1 }", outputs, nodes))));
  std::vector<int> counts;
  for (const auto& step : packed.plan.steps()) counts.push_back(step.outputs_size());
  EXPECT_THAT(counts, testing::ElementsAre(32, 32, 6));
}

TEST(Partition, DataDependentShapesStayOnTheHost) {
  EXPECT_EQ(
      Cut("ascend-310b", OnImages("a = Relu(x) b = NonZero(a) c = Cast<to = 1>(b) y = Exp(c)")),
      "device(Relu) cpu(NonZero Cast Exp)");
}

TEST(Partition, ABpuSegmentTakesNoScalarInt64OrBool) {
  const auto model = ParseModel(
      "g (float[2] x, int64 n, bool[2] on) => (y) { f = Cast<to = 1>(n) g = Cast<to = 1>(on) a = "
      "Mul(g, x) b = ReduceSum(a) c = Mul(b, f) y = Add(a, c) }");
  const onnx::ModelProto segment =
      SegmentOf(Must(PackFor("rdk-x5", model, {.keep_crumbs = true})), "device_0.onnx");
  std::vector<std::string> inputs;
  for (const auto& input : segment.graph().input()) {
    inputs.push_back(absl::StrCat(NameOf(DTypeFromOnnx(input.type().tensor_type().elem_type())),
                                  " of rank ", input.type().tensor_type().shape().dim_size()));
  }
  EXPECT_THAT(inputs, testing::UnorderedElementsAre("int32 of rank 1", "float32 of rank 1",
                                                    "float32 of rank 1"));
}

TEST(Lowering, GivesABpuOnlyPadsOfHeightAndWidth) {
  const PackOptions options{.buckets = {{"batch", {1, 4}}}, .keep_crumbs = true};
  const std::string channels = "int64[8] p = {0, 1, 0, 0, 0, 2, 0, 0}, float v = {7}";
  EXPECT_THAT(Cut("rdk-x3", OnImages("y = Pad(x, p, v)", channels), options),
              testing::MatchesRegex("device.(Shape Mul Add ConstantOfShape )+Concat."));
  EXPECT_EQ(Cut("rdk-x3", OnImages("y = Pad<mode = \"reflect\">(x, p)", channels), options),
            "device(Transpose Pad Transpose)");
  EXPECT_EQ(
      Cut("rdk-x3",
          OnImages("f = Flatten(x) y = Pad<mode = \"edge\">(f, p)", "int64[4] p = {0, 1, 0, 2}"),
          options),
      "device(Flatten Unsqueeze Pad Squeeze)");
  EXPECT_EQ(
      Cut("rdk-x3", OnImages("y = Pad(x, p)", "int64[8] p = {0, 0, 0, -1, 0, 0, 0, 0}"), options),
      "cpu(Pad)");
  EXPECT_EQ(Cut("ascend-310b", OnImages("y = Pad(x, p, v)", channels), options), "device(Pad)");
}

TEST(Lowering, KeepsTheMeaningOfWhatChangedBetweenOpsets) {
  const auto model = OnImages(
      R"(a = Softmax<axis = 1>(x) b, c = Split<axis = 1, num_outputs = 2>(a) d = Gelu(b) e = Resize(d, "", scales)
                                 f = ReduceMean(e, axes) g = Squeeze(f, axes) h = Clip(g, "", top) y = LayerNormalization(h, gamma))",
      "float[4] scales = {1, 1, 2, 2}, int64[1] axes = {2}, float top = {0.2}, float[10] gamma = "
      "{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}",
      24);
  for (const char* target : {"rdk-x3", "rdk-s100", "ascend-310b"}) {
    const Packed packed = Must(PackFor(target, model, {.keep_crumbs = true}));
    ASSERT_THAT(Outline(packed.plan), testing::MatchesRegex("device[^()]*.[^()]*.")) << target;
    EXPECT_EQ(OpsetOf(SegmentOf(packed, "device_0.onnx")), Must(FindTarget(target))->max_opset);
  }
}

TEST(Lowering, WhatAnOldOpsetCannotSayRunsOnTheCpuWithAReason) {
  const Packed packed = Must(
      PackFor("rdk-x5", OnImages("a = Relu(x)  y = ArgMax<axis = 1, select_last_index = 1>(a)")));
  EXPECT_EQ(Outline(packed.plan), "device(Relu) cpu(ArgMax)");
  EXPECT_EQ(packed.plan.fallbacks(0).name(), "y");
  EXPECT_EQ(packed.plan.fallbacks(0).reason(), "opset 11 cannot express this use of ArgMax");
}

TEST(Pack, NamesAnUnknownOperator) {
  EXPECT_THAT(
      PackFor(
          "cpu",
          ParseModel(
              R"(<ir_version: 8, opset_import: ["" : 17, "own" : 1]> g (float[2] x) => (float[2] y) { y = own.Mystery(x) })")),
      IsRefused("Mystery"));
}

TEST(SelfCheck, FailsOnADifferenceAndAdmitsWhenItCannotTell) {
  const Packed packed = Must(PackFor("cpu", OnImages("y = Relu(x)")));
  const auto other = Must(LoadOnCpu(TestCpu(), OnImages("y = Abs(x)")));
  EXPECT_THAT(Must(CheckBundle(packed.bundle, *other, {}, {}, TestCpu())).difference,
              FailsWith(absl::StatusCode::kInternal, "output 'y'"));
  EXPECT_THAT(
      Must(PackFor("cpu", OnImages("y = RandomNormalLike(x)"))).bundle.manifest().unchecked(),
      testing::HasSubstr("random"));
  const auto picky =
      ParseModel("g (float[n] x) => (y) <int64[1] last = {999999}> { y = Gather(x, last) }");
  EXPECT_THAT(Must(PackFor("cpu", picky)).bundle.manifest().unchecked(),
              testing::HasSubstr("rejects made-up inputs"));
}

}  // namespace
}  // namespace seam
