// What the analysis knows of sizes, and the rewrites that rest on that.
#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "onnx/defs/schema.h"
#include "tests/support/models.h"

namespace seam {
namespace {

TEST(ShapeRules, CoverEveryStandardOperatorButThese) {
  const std::map<std::string, std::string> reasons = {
      {"ConcatFromSequence Optional OptionalGetElement OptionalHasElement SequenceAt "
       "SequenceConstruct SequenceEmpty SequenceErase SequenceInsert SequenceLength SequenceMap "
       "SplitToSequence",
       "Sequences and optionals stay on the host, and their items have no common shape."},
      {"RegexFullMatch StringConcat StringNormalizer StringSplit TfIdfVectorizer",
       "They work on text, which is neither padded nor given to a device."},
      {"NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", "They are for training."},
      {"ImageDecoder", "ONNX Runtime does not run it."},
      {"Constant", "It is folded before any rule could apply."}};
  std::set<std::string> excused;
  for (const auto& [ops, reason] : reasons)
    excused.merge(std::set<std::string>(absl::StrSplit(ops, ' ')));

  // These are newer than the ONNX library.
  std::set<std::string> all = {"Attention",       "BitCast", "CumProd",      "RMSNormalization",
                               "RotaryEmbedding", "Swish",   "TensorScatter"};
  for (const onnx::OpSchema& schema : onnx::OpSchemaRegistry::get_all_schemas()) {
    if (IsStandardDomain(schema.domain())) all.insert(schema.Name());
  }
  std::erase_if(all, [](const std::string& op) {
    Node node;
    node.set_op_type(op);
    return HasShapeRule(node);
  });
  EXPECT_EQ(all, excused);
}

onnx::ModelProto OnLines(const std::string& nodes, int opset = 17) {
  onnx::ModelProto model = ParseModel(absl::Substitute(R"(g (float[batch, 2, n] x) => (y)
      <int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64 three = {3}, int64[1] a0 = {0}, int64[1] a1 = {1},
       int64[1] a2 = {2}, int64[1] back = {-1}, int64[1] end = {9999999999}, int64[1] start = {-9999999999},
       int64[2] pairs = {-1, 2}, int64[2] keep = {0, 0}, int64[4] none = {0, 0, 0, 0}, float double = {2},
       float third = {3}, float half = {0.5}>
      { shape = Shape(x)  rows = Gather(shape, zero)  length = Gather(shape, two)  vector = Unsqueeze(length, a0)
        $0
        y = Conv<kernel_shape = [1]>(h, mix) })",
                                                       nodes),
                                      opset);
  AddWeights(model, "mix", {2, 2, 1});
  AddWeights(model, "kernel", {2, 2, 3});
  return model;
}

// The size of the result's last axis. Packing has compared the bundle with the original.
std::string LengthAfter(const std::string& nodes) {
  const Packed packed = Must(
      PackFor("ascend-310b", OnLines(nodes), {.buckets = {{"batch", {1, 2}}, {"n", {8, 16}}}}));
  EXPECT_THAT(packed.plan.warnings(), testing::IsEmpty());
  EXPECT_TRUE(packed.plan.batching().merges());
  return packed.bundle.manifest().outputs(0).shape(2);
}

TEST(Sizes, PassThroughIntegerTensorsOfAnyRank) {
  EXPECT_EQ(LengthAfter(R"(list = Concat<axis = 0>(a1, vector, none)  table = Reshape(list, pairs)
      turned = Slice(table, back, start, a0, back)  sides = Transpose(turned)  amounts = Reshape(sides, back)
      h = Pad(x, amounts))"),
            "2*n+1");
}

TEST(Sizes, PassThroughFloatsWhereThatIsExact) {
  const auto through = [](const std::string& arithmetic) {
    return LengthAfter(absl::Substitute(R"(real = Cast<to = 1>(vector)  $0  whole = Cast<to = 7>(r)
        h = Slice(x, a0, whole, a2))",
                                        arithmetic));
  };
  EXPECT_EQ(through("q = Div(real, third) r = Ceil(q)"), "(n+2)/3");
  EXPECT_EQ(through("p = Mul(real, half) s = Add(p, half) r = Floor(s)"), "(n+1)/2");
  // A third is rounded, so three of them need not be whole.
  EXPECT_EQ(through("q = Div(real, third) r = Mul(q, third)"), "?");
}

TEST(Sizes, AQuotientRoundsTowardsZeroUnlessALaterWindowRulesThatOut) {
  const std::string cut = "less = Sub(vector, three) q = Div(less, two) count = Add(q, one)";
  EXPECT_EQ(LengthAfter(cut + " c = Conv<strides = [2]>(x, kernel) h = Slice(c, a0, count, a2)"),
            "(n+1)/2-1");
  const Packed packed = Must(PackFor("ascend-310b", OnLines(cut + " h = Slice(x, a0, count, a2)"),
                                     {.buckets = {{"n", {8}}}}));
  const DimExpr length = Must(DimExpr::Parse(packed.bundle.manifest().outputs(0).shape(2)));
  EXPECT_EQ(length.Evaluate({{"n", 2}}), 1);
  EXPECT_EQ(length.Evaluate({{"n", 7}}), 3);
}

TEST(Sizes, ASliceOfTheLastNIsTheWhole) {
  EXPECT_EQ(LengthAfter("from = Neg(vector) h = Slice(x, from, end, a2)"), "n");
}

TEST(Sizes, ALongExpressionStaysKnown) {
  std::string nodes = "p0 = Identity(x)";
  for (int i = 0; i < 6; ++i) {
    absl::SubstituteAndAppend(
        &nodes, " p$1 = MaxPool<kernel_shape = [5], strides = [2], pads = [1, 0]>(p$0)", i, i + 1);
  }
  const Packed packed = Must(PackFor("cpu", OnLines(nodes + " h = Relu(p6)")));
  const std::string& text = packed.bundle.manifest().outputs(0).shape(2);
  EXPECT_GT(text.size(), 1024);
  EXPECT_EQ(Must(DimExpr::Parse(text)).Evaluate({{"n", 1000}}), 13);
}

TEST(Sizes, BoundsSeeThroughRounding) {
  const DimExpr n = DimExpr::Axis("n");
  const DimExpr::Bounds bounds = ((n + 1) / 2 * 2 - n).GetBounds();
  EXPECT_EQ(bounds.min, 0);
  EXPECT_EQ(bounds.max, 1);
}

TEST(Indexing, ALookupThatOnlyRearrangesDoesNotStopMerging) {
  const std::string ranges =
      R"(r = Range(zero, rows, one)  c = Range(zero, two, one)  t = Range(zero, length, one)
      r3 = Reshape(r, column)  c2 = Unsqueeze(c, a1)  )";
  const std::string column = "column = Constant<value = int64[3] {-1, 1, 1}>() ";
  EXPECT_EQ(
      LengthAfter(column + ranges + R"(flat = Reshape(x, back)  a = Mul(r3, two)  b = Add(a, c2)
      s = Mul(length, b)  i = Add(t, s)  h = Gather(flat, i))"),
      "n");
  // Here the table is transposed, too.
  EXPECT_EQ(
      LengthAfter(column + ranges + R"(table = Transpose<perm = [2, 0, 1]>(x)  r2 = Unsqueeze(r, a1)
      both = Max(r2, t)  size = Shape(both)  i = Expand(t, size)  j = Expand(r2, size)
      i3 = Unsqueeze(i, back)  j3 = Unsqueeze(j, back)  ij = Concat<axis = -1>(i3, j3)
      picked = GatherND(table, ij)  h = Transpose<perm = [0, 2, 1]>(picked))"),
      "n");
}

TEST(Indexing, AScatterOverEveryElementIsItsUpdates) {
  const auto merges = [](const std::string& order) {
    const std::string nodes = R"(r = Range(zero, rows, one)  last = Sub(rows, one)  b = Sub(last, r)
        u = Cos(x)  i = Unsqueeze()" +
                              order + ", a1)  h = ScatterND(x, i, u)";
    const Packed packed =
        Must(PackFor("ascend-310b", OnLines(nodes), {.buckets = {{"batch", {1, 2}}, {"n", {8}}}}));
    return packed.plan.batching().merges();
  };
  EXPECT_TRUE(merges("r"));
  EXPECT_FALSE(merges("b"));
}

TEST(Indexing, ALookupThatMixesRowsStillDoes) {
  const Packed packed =
      Must(PackFor("ascend-310b", OnLines(R"(r = Range(zero, rows, one)  last = Sub(rows, one)
      i = Sub(last, r)  h = Gather(x, i))"),
                   {.buckets = {{"batch", {1, 2}}, {"n", {8}}}}));
  EXPECT_FALSE(packed.plan.batching().merges());
}

TEST(Indexing, WhatComputesAnIndexStaysExact) {
  onnx::ModelProto model =
      ParseModel(R"(g (float[1, 8] x, float[1, 8] mask) => (y) <int64[1] a1 = {1}>
      { p = MatMul(x, w) count = ReduceSum(mask, a1) i = Cast<to = 7>(count) j = Sub(i, a1) e = Gather(table, j) y = Add(p, e) })");
  AddWeights(model, "w", {8, 8});
  AddWeights(model, "table", {64, 8});
  EXPECT_EQ(Outline(Must(PackFor("ascend-310b", model)).plan),
            "cpu(ReduceSum Cast Sub) device(MatMul Gather Add)");
}

}  // namespace
}  // namespace seam
