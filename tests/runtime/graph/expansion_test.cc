// Each fused or quantised operator against ONNX Runtime's own kernel.
#include <cmath>

#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "runtime/io/onnx_tensor.h"
#include "runtime/kernels/convert.h"
#include "tests/support/models.h"

namespace seam {
namespace {

struct ExpansionCase {
  const char* name;
  const char* nodes;  // They give y from x, which is float[batch, seq, 8], and from mask.
  int opset = 17;
};

void AddIntegers(onnx::ModelProto& model, const std::string& name, DType dtype,
                 const Shape& shape) {
  std::vector<int64_t> integers(ElementCount(shape));
  const int64_t lowest = dtype == DType::kUint8 ? 0 : -125;
  for (int64_t i = 0; i < std::ssize(integers); ++i)
    integers[i] = lowest + (i * i * 37 + i * 11) % 251;
  onnx::TensorProto& constant = *model.mutable_graph()->add_initializer();
  constant = TensorToProto(FromIntegers(dtype, shape, integers));
  constant.set_name(name);
}

void ImportRuntimeDomain(onnx::ModelProto& model) {
  onnx::OperatorSetIdProto& domain = *model.add_opset_import();
  domain.set_domain(std::string(kRuntimeDomain));
  domain.set_version(1);
}

onnx::ModelProto ModelAround(const ExpansionCase& test) {
  onnx::ModelProto model =
      ParseModel(absl::Substitute(R"(g (float[batch, seq, 8] x, int32[batch, seq] mask) => (y)
      <int64[1] a0 = {0}, int64[1] a1 = {1}, int64[2] a12 = {1, 2}, int64[4] heads = {0, 0, 2, 4},
       int64[1] four = {4}, int64[1] a2 = {2}, int64 zero = {0}, int64 one = {1}, int32 one32 = {1},
       float step = {0.04}, float fine = {0.002}, float wide = {0.1}, uint8 mid = {128}, uint8 low = {0},
       int8 level = {0}, float[8] steps = {0.001, 0.002, 0.003, 0.004, 0.001, 0.002, 0.003, 0.004},
       int8[8] levels = {0, 0, 0, 0, 0, 0, 0, 0}, float[2, 1] two_steps = {0.002, 0.004}>
      { t = Transpose<perm = [0, 2, 1]>(x)  half = Slice(x, a0, four, a2)  cosines = Cos(x)
        split = Reshape(x, heads)  q = Transpose<perm = [0, 2, 1, 3]>(split)  k = Cos(q)  v = Sin(q)
        flags = Cast<to = 9>(mask)  live = Unsqueeze(flags, a12)
        size = Shape(x)  length = Gather(size, one)  places = Range(zero, length, one)
        long_mask = Cast<to = 7>(mask)  positions = Add(places, long_mask)
        $0 })",
                                  test.nodes),
                 test.opset);
  ImportRuntimeDomain(model);
  const std::map<std::string, Shape> weights = {
      {"w", {8, 8}},      {"w4", {4, 4}},        {"qkv", {8, 24}},  {"b24", {24}},
      {"b", {8}},         {"gain", {8}},         {"cos2", {40, 2}}, {"sin2", {40, 2}},
      {"table", {40, 8}}, {"kernel", {8, 8, 3}}, {"scales16", {16}}};
  for (const auto& [name, shape] : weights) AddWeights(model, name, shape);
  AddIntegers(model, "w8", DType::kInt8, {8, 8});
  AddIntegers(model, "qkv8", DType::kInt8, {8, 24});
  AddIntegers(model, "kernel8", DType::kInt8, {8, 8, 3});
  AddIntegers(model, "table8", DType::kUint8, {40, 8});
  AddIntegers(model, "bias32", DType::kInt32, {8});
  AddIntegers(model, "nibbles", DType::kUint8, {16, 1, 8});
  AddIntegers(model, "zero_nibbles", DType::kUint8, {16});
  return model;
}

// Packing has compared the bundle with the original, alone and merged, and left nothing out.
report::Plan CheckedPlan(const ExpansionCase& test, const std::string& target) {
  const Packed packed =
      Must(PackFor(target, ModelAround(test), {.buckets = {{"batch", {1, 4}}, {"seq", {4, 16}}}}));
  EXPECT_THAT(packed.plan.warnings(), testing::IsEmpty());
  EXPECT_EQ(packed.plan.device_share(), 1) << Outline(packed.plan);
  EXPECT_TRUE(packed.plan.batching().merges())
      << absl::StrJoin(packed.plan.batching().reasons(), "; ");
  return packed.plan;
}

std::string NameOfCase(const testing::TestParamInfo<ExpansionCase>& info) {
  return info.param.name;
}

constexpr ExpansionCase kFusedCases[] = {
    {"Attention", "y = Attention(q, k, v)", 23},
    {"AttentionWithFlags", "y = Attention<scale = 0.3>(q, k, v, live)", 23},
    {"AttentionCausal", "y = Attention<is_causal = 1, softcap = 2.0>(q, k, v)", 23},
    {"AttentionWithBias",
     "ones = Cast<to = 1>(live) s = MatMul(x, t) u = Unsqueeze(s, a1) bias = Mul(u, ones) y = "
     "Attention<softcap = 2.0>(q, k, v, bias)",
     23},
    {"AttentionWithPast", "y, pk, pv = Attention<is_causal = 1>(q, k, v, absent_, v, k)", 23},
    {"AttentionGrouped", "y = Attention<q_num_heads = 4, kv_num_heads = 2>(x, half, half)", 23},
    {"Rotary", "r = RotaryEmbedding(q, cos2, sin2, positions) y = MatMul(r, w4)", 23},
    {"RotaryInPart",
     "r = RotaryEmbedding<interleaved = 1, num_heads = 1, rotary_embedding_dim = 4>(x, cos2, sin2, "
     "positions) y = MatMul(r, w)",
     23},
    {"RmsNorm", "n = RMSNormalization(x, gain) y = MatMul(n, w)", 23},
    {"StandardFunction", "n = MeanVarianceNormalization<axes = [2]>(x) y = MatMul(n, w)", 18},
    {"EinsumScores", R"(y = Einsum<equation = "bhqd,bhkd->bhqk">(q, k))"},
    {"EinsumEllipsis", R"(y = Einsum<equation = "...i,ji">(x, w))"},
    {"EinsumOfThree", R"(y = Einsum<equation = "bti,ij,btj->tb">(x, w, cosines))"},
    {"EinsumOverLength", R"(y = Einsum<equation = "bhtd,btc->bcd">(q, x))"},
    {"RuntimeAttention", "y = com.microsoft.Attention<num_heads = 2>(x, qkv, b24, mask)"},
    {"RuntimeAttentionCausal",
     "y = com.microsoft.Attention<num_heads = 2, unidirectional = 1>(x, qkv, b24)"},
    {"MultiHead", "y = com.microsoft.MultiHeadAttention<num_heads = 2>(x, cosines, x, b24, mask)"},
    {"MultiHeadWithPast",
     "y, pk, pv = com.microsoft.MultiHeadAttention<num_heads = 2, unidirectional = 1>(x, cosines, "
     "x, absent_, absent_, absent_, k, v)"},
    {"Embedding",
     "e, lengths = com.microsoft.EmbedLayerNormalization(mask, absent_, table, table, absent_, "
     "gain, b, mask) y = com.microsoft.Attention<num_heads = 2, mask_filter_value = -1e30>(e, qkv, "
     "b24, lengths)"},
    {"RuntimeRotary",
     "r = com.microsoft.RotaryEmbedding(x, positions, cos2, sin2) y = MatMul(r, w)"},
    {"RuntimeRotaryFromOffset",
     "r = com.microsoft.RotaryEmbedding<interleaved = 1>(x, a2, cos2, sin2) y = MatMul(r, w)"},
    {"SkipNorm",
     "n, absent_, absent_, sum = com.microsoft.SkipLayerNormalization(x, cosines, gain, b, gain) s "
     "= Add(n, sum) y = MatMul(s, w)"},
    {"SkipRmsNorm",
     "n = com.microsoft.SkipSimplifiedLayerNormalization(x, cosines, gain, b) y = MatMul(n, w)"},
    {"Gelus",
     "f = com.microsoft.FastGelu(x, b) g = com.microsoft.BiasGelu(f, b) h = "
     "com.microsoft.QuickGelu(g) y = MatMul(h, w)"},
    {"FusedMatMul", "y = com.microsoft.FusedMatMul<transB = 1, alpha = 0.5>(x, cosines)"},
    {"FusedConv",
     R"(y = com.microsoft.FusedConv<activation = "LeakyRelu", activation_params = [0.1], pads = [1, 1]>(t, kernel, b))"},
};

class FusedOperator : public testing::TestWithParam<ExpansionCase> {};

TEST_P(FusedOperator, IsExpandedExactly) {
  for (const char* target : {"ascend-310b", "rdk-x5"}) {
    const report::Plan plan = CheckedPlan(GetParam(), target);
    EXPECT_THAT(plan.rewrites(), testing::Contains(testing::Property(
                                     &report::Plan::Layer::reason, "expanded by its definition")));
  }
}

INSTANTIATE_TEST_SUITE_P(Each, FusedOperator, testing::ValuesIn(kFusedCases), NameOfCase);

constexpr ExpansionCase kQuantizedCases[] = {
    {"Pairs",
     "i = QuantizeLinear(x, step, mid) r = DequantizeLinear(i, step, mid) m = "
     "DequantizeLinear<axis = 1>(w8, steps, levels) y = MatMul(r, m)"},
    {"PairInPlaceOfRelu",
     "s = MatMul(x, w) i = QuantizeLinear(s, wide, low) j = Transpose<perm = [0, 2, 1]>(i) y = "
     "DequantizeLinear(j, wide, low)"},
    {"Table", "i = Gather(table8, mask) e = DequantizeLinear(i, step, mid) y = MatMul(e, w)"},
    {"QLinearConv",
     "i = QuantizeLinear(t, step, mid) j = QLinearConv<pads = [1, 1]>(i, step, mid, kernel8, "
     "steps, levels, step, mid, bias32) y = DequantizeLinear(j, step, mid)"},
    {"QLinearChain",
     "i = QuantizeLinear(x, step, mid) j = QLinearMatMul(i, step, mid, w8, fine, level, step, mid) "
     "s = com.microsoft.QLinearAdd(i, step, mid, j, step, mid, step, mid) c = "
     "com.microsoft.QLinearConcat<axis = 2>(step, mid, s, step, mid, j, step, mid) y = "
     "DequantizeLinear(c, step, mid)"},
    {"Dynamic",
     "i, s, z = DynamicQuantizeLinear(x) p = MatMulInteger(i, w8, z, levels) f = Cast<to = 1>(p) "
     "both = Mul(s, steps) y = Mul(f, both)"},
    {"DynamicFused", "y = com.microsoft.DynamicQuantizeMatMul(x, w8, steps, levels, b)"},
    {"DynamicAttention",
     "i, s, z = DynamicQuantizeLinear(x) y = com.microsoft.QAttention<num_heads = 2>(i, qkv8, b24, "
     "s, fine, mask, z, level)"},
    {"FourBits",
     "c = Concat<axis = 2>(x, cosines) y = com.microsoft.MatMulNBits<K = 16, N = 16, bits = 4, "
     "block_size = 16>(c, nibbles, scales16)"},
    {"FourBitsWithZeroPoints",
     "c = Concat<axis = 2>(x, cosines) y = com.microsoft.MatMulNBits<K = 16, N = 16, bits = 4, "
     "block_size = 16>(c, nibbles, scales16, zero_nibbles)"},
};

class QuantizedOperator : public testing::TestWithParam<ExpansionCase> {};

TEST_P(QuantizedOperator, BecomesFloatWithinItsOwnRounding) {
  for (const char* target : {"ascend-310b", "rdk-x5"}) {
    const report::Plan plan = CheckedPlan(GetParam(), target);
    ASSERT_EQ(plan.difference_from_file_size(), 1);
    EXPECT_LT(plan.difference_from_file(0).relative_l2(), 0.04);
    EXPECT_THAT(Outline(plan), testing::Not(testing::HasSubstr("uantizeLinear")));
  }
}

INSTANTIATE_TEST_SUITE_P(Each, QuantizedOperator, testing::ValuesIn(kQuantizedCases), NameOfCase);

TEST(Expansion, LeavesAModelForTheCpuAsItIs) {
  const Packed packed = Must(PackFor("cpu", ModelAround(kQuantizedCases[0])));
  EXPECT_THAT(Outline(packed.plan), testing::HasSubstr("DequantizeLinear"));
  EXPECT_THAT(packed.plan.notes(), testing::IsEmpty());
}

TEST(Expansion, AHalfFloatModelComputesInFloatAndKeepsItsInterface) {
  const auto model =
      ParseModel(R"(g (float16[batch, 2] x) => (y) <float16[2, 2] w = {15360, 16384, 14336, 15360}>
      { p = MatMul(x, w) y = Sigmoid(p) })");
  const Packed packed = Must(PackFor("rdk-x5", model));
  EXPECT_EQ(Outline(packed.plan), "cpu(Cast) device(MatMul Sigmoid) cpu(Cast)");
  EXPECT_EQ(packed.bundle.manifest().inputs(0).type(), "float16");
  EXPECT_EQ(packed.bundle.manifest().outputs(0).type(), "float16");
  EXPECT_LT(packed.plan.difference_from_file(0).relative_l2(), 2e-3);
}

// Two rows with caches of unlike fill, for a first prompt and for the token after it.
TEST(Expansion, GroupQueryAttentionKeepsEachRowsCache) {
  for (const char* attributes : {"", ", do_rotary = 1", ", local_window_size = 2, softcap = 3.0"}) {
    onnx::ModelProto model = ParseModel(absl::Substitute(
        R"(g (float[batch, seq, 64] x, float[batch, 1, past, 16] pk, float[batch, 1, past, 16] pv,
              int32[batch] last, int32 total) => (y, k, v) {
          y, k, v = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1 $0>(
              x, absent_, absent_, pk, pv, last, total $1) })",
        attributes, absl::StrContains(attributes, "rotary") ? ", cosines, sines" : ""));
    ImportRuntimeDomain(model);
    AddWeights(model, "cosines", {16, 8});
    AddWeights(model, "sines", {16, 8});
    const Packed packed = Must(
        PackFor("ascend-310b", model,
                {.buckets = {{"batch", {2}}, {"seq", {1, 4}}, {"past", {8}}}, .check = false}));
    EXPECT_EQ(packed.plan.device_share(), 1);
    const OnCpu served(packed.bundle);
    const auto expect_the_same = [&](int64_t length, int64_t past, std::vector<int64_t> last) {
      const NamedValues inputs = {
          {"x", Noise({2, length, 64})},
          {"pk", Noise({2, 1, past, 16}, 2)},
          {"pv", Noise({2, 1, past, 16}, 3)},
          {"last", FromIntegers(DType::kInt32, {2}, last)},
          {"total", MakeScalar(DType::kInt32, static_cast<double>(past + length))}};
      EXPECT_TRUE(SameValues(served(inputs), RunUncut(model, inputs))) << attributes << " " << past;
    };
    expect_the_same(3, 0, {2, 2});
    expect_the_same(1, 5, {5, 3});
  }
}

}  // namespace
}  // namespace seam
