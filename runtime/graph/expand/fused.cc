// Fused norms, activations and products.
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "runtime/graph/expand/expansion.h"

namespace seam {
namespace {

using Results = Expansion::Results;

constexpr float kRuntimeEpsilon = 1e-12F;

std::string WriteLayerNorm(const NodeView& n, Builder& b, const std::string& x, int scale_input) {
  std::vector<std::string> inputs = {x, n.Input(scale_input)};
  if (n.Has(scale_input + 1)) inputs.push_back(n.Input(scale_input + 1));
  // The runtime has this operator at every opset.
  return b.Op(
      "LayerNormalization", inputs,
      {IntAttribute("axis", -1), FloatAttribute("epsilon", n.Float("epsilon", kRuntimeEpsilon))});
}

std::string WriteRmsNorm(Builder& b, const std::string& x, const std::string& scale,
                         std::span<const int64_t> axes, float epsilon) {
  const std::string power = b.WithAxes("ReduceMean", b.Op("Mul", {x, x}), axes);
  const std::string root = b.Op("Sqrt", {b.Op("Add", {power, b.Scalar(DType::kFloat32, epsilon)})});
  return b.Op("Mul", {b.Op("Div", {x, root}), scale});
}

Results RmsNorm(const NodeView& n, Builder& b) {
  if (n.In(0).dtype != DType::kFloat32 || n.In(1).dtype != DType::kFloat32) return {};
  std::vector<int64_t> axes(n.Rank() - n.Axis(-1));
  std::iota(axes.begin(), axes.end(), n.Axis(-1));
  return {WriteRmsNorm(b, n.Input(0), n.Input(1), axes, n.Float("epsilon", 1e-5F))};
}

// Its fourth output is the sum that it normalises.
Results SkipNorm(const NodeView& n, Builder& b) {
  if (n.In(0).dtype != DType::kFloat32) return {};
  const bool is_rms = n.op() == "SkipSimplifiedLayerNormalization";
  const int bias = is_rms ? 3 : 4;
  std::string sum = n.Input(0);
  if (n.Has(bias)) sum = b.Op("Add", {sum, n.Input(bias)});
  sum = b.Op("Add", {sum, n.Input(1)});
  const std::string normalized =
      is_rms ? WriteRmsNorm(b, sum, n.Input(2), {{-1}}, n.Float("epsilon", kRuntimeEpsilon))
             : WriteLayerNorm(n, b, sum, 2);
  return {normalized, "", "", sum};
}

// Its second output is the number of ones in each row of the mask.
Results EmbedAndNormalize(const NodeView& n, Builder& b) {
  enum Input : uint8_t {
    kIds,
    kSegments,
    kWords,
    kPlaces,
    kTypes,
    kScale,
    kBias,
    kMask,
    kPositions
  };
  const std::string positions =
      n.Has(kPositions) ? n.Input(kPositions) : b.Positions(b.SizeOfAxis(n.Input(kIds), 1));
  std::string sum = b.Op("Add", {b.Op("Gather", {n.Input(kWords), n.Input(kIds)}),
                                 b.Op("Gather", {n.Input(kPlaces), positions})});
  if (n.Has(kSegments))
    sum = b.Op("Add", {sum, b.Op("Gather", {n.Input(kTypes), n.Input(kSegments)})});
  // No id is this low, so without a mask every count is 0.
  const std::string is_counted =
      n.Has(kMask) ? b.Op("Equal", {n.Input(kMask), b.Scalar(DType::kInt32, 1)})
                   : b.Op("Less", {n.Input(kIds), b.Scalar(DType::kInt32, INT32_MIN)});
  const std::string counts = b.WithAxes("ReduceSum", b.Cast(is_counted, DType::kInt32), {{1}});
  return {WriteLayerNorm(n, b, sum, kScale), b.WithAxes("Squeeze", counts, {{1}}), sum};
}

Results FusedGelu(const NodeView& n, Builder& b) {
  const std::string x = n.Has(1) ? b.Op("Add", {n.Input(0), n.Input(1)}) : n.Input(0);
  return {b.Gelu(x, n.In(0).dtype, /*by_tanh=*/n.op() == "FastGelu")};
}

Results QuickGelu(const NodeView& n, Builder& b) {
  const float alpha = n.Float("alpha", 1.702F);
  std::string x = n.Input(0);
  if (alpha != 1) x = b.Op("Mul", {x, b.Scalar(n.In(0).dtype, alpha)});
  return {b.Op("Mul", {n.Input(0), b.Op("Sigmoid", {x})})};
}

Results FusedMatMul(const NodeView& n, Builder& b) {
  if (n.Int("transBatchA", 0) != 0 || n.Int("transBatchB", 0) != 0) return {};
  std::vector<std::string> operands = {n.Input(0), n.Input(1)};
  for (const int input : {0, 1}) {
    if (n.Int(input == 0 ? "transA" : "transB", 0) == 0 || n.Rank(input) < 2) continue;
    std::vector<int64_t> permutation(n.Rank(input));
    std::iota(permutation.begin(), permutation.end(), 0);
    std::swap(permutation.end()[-1], permutation.end()[-2]);
    operands[input] = b.Transpose(operands[input], permutation);
  }
  const std::string product = b.Op("MatMul", operands);
  if (n.Float("alpha", 1) == 1) return {product};
  return {b.Op("Mul", {product, b.Scalar(n.In(0).dtype, n.Float("alpha", 1))})};
}

// A Conv or a Gemm, a Conv's fourth input added to it, and an activation.
Results LayerWithActivation(const NodeView& n, Builder& b) {
  const bool is_conv = n.op() == "FusedConv";
  Node layer = n.node();
  layer.set_op_type(is_conv ? "Conv" : "Gemm");
  EraseIf(*layer.mutable_attribute(),
          [](const auto& attribute) { return attribute.name().starts_with("activation"); });
  std::string x = b.Copy(layer, {n.Input(0), n.Input(1), n.Input(2)}).front();
  if (n.Has(3)) x = b.Op("Add", {x, n.Input(3)});

  std::vector<float> parameters = {n.Float("activation_alpha", 0), n.Float("activation_beta", 0)};
  if (const auto* listed = FindAttribute(n.node(), "activation_params"))
    parameters.assign(listed->floats().begin(), listed->floats().end());
  parameters.resize(2);
  const std::string activation = n.String("activation", "");
  if (activation.empty()) return {x};
  if (IsOneOf(activation, {"Relu", "Sigmoid", "Tanh"})) return {b.Op(activation, {x})};
  if (activation == "Clip") {
    const DType dtype = n.In(0).dtype;
    return {b.Op("Clip", {x, b.Scalar(dtype, parameters[0]), b.Scalar(dtype, parameters[1])})};
  }
  std::vector<onnx::AttributeProto> attributes = {FloatAttribute("alpha", parameters[0])};
  if (activation == "HardSigmoid") attributes.push_back(FloatAttribute("beta", parameters[1]));
  if (!IsOneOf(activation, {"HardSigmoid", "LeakyRelu"})) return {};
  return {b.Op(activation, {x}, attributes)};
}

constexpr Expansion kFusedExpansions[] = {
    {"", "RMSNormalization SimplifiedLayerNormalization", RmsNorm},
    {kRuntimeDomain, "BiasGelu FastGelu Gelu", FusedGelu},
    {kRuntimeDomain, "EmbedLayerNormalization", EmbedAndNormalize},
    {kRuntimeDomain, "FusedConv FusedGemm", LayerWithActivation},
    {kRuntimeDomain, "FusedMatMul TransposeMatMul", FusedMatMul},
    {kRuntimeDomain, "QuickGelu", QuickGelu},
    {kRuntimeDomain, "SkipLayerNormalization SkipSimplifiedLayerNormalization", SkipNorm},
};

}  // namespace

std::span<const Expansion> FusedExpansions() { return kFusedExpansions; }

}  // namespace seam
