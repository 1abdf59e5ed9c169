// Integer products whose pairs of terms do not fit in 16 bits.
#include "drivers/cpu/unsigned_weights.h"

#include "absl/strings/substitute.h"
#include "runtime/graph/ir/model_file.h"
#include "tests/support/models.h"

namespace seam {
namespace {

struct ProductCase {
  const char* name;
  const char* nodes;  // They give p from x, whose two elements are 255, and weights of 127.
  bool has_mixed_signs = true;
  double expected = 2 * 255 * 127;
};

onnx::ModelProto ModelAround(const ProductCase& test) {
  onnx::ModelProto model = ParseModel(absl::Substitute(R"(g (float[1, 2] x) => (float[1] y)
      <int8[2, 1] w = {127, 127}, int8[1, 2, 1] kernel = {127, 127}, int8 level = {0}, uint8 low = {0},
       float one = {1}, float step = {510}, int64[3] line = {1, 2, 1}, int64[1] flat = {1},
       bool yes = {1}>
      { u = QuantizeLinear(x, one, low)  $0  f = Cast<to = 1>(p)  y = Reshape(f, flat) })",
                                                       test.nodes));
  onnx::OperatorSetIdProto& domain = *model.add_opset_import();
  domain.set_domain(std::string(kRuntimeDomain));
  domain.set_version(1);
  return model;
}

constexpr ProductCase kCases[] = {
    {"MatMulInteger", "p = MatMulInteger(u, w, low, level)"},
    {"WithoutZeroPoints", "d, s, z = DynamicQuantizeLinear(x) p = MatMulInteger(d, w)"},
    {"SharedWeights",
     "a = MatMulInteger(u, w, low, level) c = Identity(w) b = "
     "MatMulInteger(u, c, low, level) p = Max(a, b)"},
    {"InABranch",
     "p = If(yes) <then_branch = t () => (a) { a = MatMulInteger(u, w, low, level) }, else_branch "
     "= e () => (b) { b = MatMulInteger(u, w, low) }>"},
    {"ToFloat", "p = com.microsoft.MatMulIntegerToFloat(u, w, one, one, low, level)"},
    {"Dynamic", "p = com.microsoft.DynamicQuantizeMatMul(x, w, one)"},
    {"QGemm", "p = com.microsoft.QGemm(u, one, low, w, one, level)"},
    {"QLinearMatMul", "p = QLinearMatMul(u, one, low, w, one, level, step, low)", true, 127},
    {"QLinearConv",
     "l = Reshape(u, line) p = QLinearConv(l, one, low, kernel, one, level, step, low)", true, 127},
    {"FusedByTheRuntime",
     "a = DequantizeLinear(u, one, low) b = DequantizeLinear(w, one, level) p = MatMul(a, b)",
     false},
    {"SignedActivations", "s = QuantizeLinear(x, one, level) p = MatMulInteger(s, w, level, level)",
     false, 2 * 127 * 127},
};

class IntegerProducts : public testing::TestWithParam<ProductCase> {
 protected:
  static void ExpectExact(const onnx::ModelProto& model) {
    const std::string bytes = model.SerializeAsString();
    for (const bool throwaway : {false, true}) {
      const auto segment = Must(TestCpu().Load({.onnx = bytes, .throwaway = throwaway}));
      const NamedValues outputs = Must(RunByName(*segment, {{"x", Floats({1, 2}, {255, 255})}}));
      EXPECT_EQ(std::get<Tensor>(outputs[0].value).elements<float>()[0], GetParam().expected);
    }
  }
};

TEST_P(IntegerProducts, AreExactOnThisCpu) { ExpectExact(ModelAround(GetParam())); }

// This tries the rewrite even on a CPU that does not need it.
TEST_P(IntegerProducts, KeepTheirValueWithUnsignedWeights) {
  onnx::ModelProto model = ModelAround(GetParam());
  EXPECT_EQ(MakeWeightsUnsigned(model), GetParam().has_mixed_signs);
  ExpectExact(model);
}

INSTANTIATE_TEST_SUITE_P(Each, IntegerProducts, testing::ValuesIn(kCases),
                         [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace seam
