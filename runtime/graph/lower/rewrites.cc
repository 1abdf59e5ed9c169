#include "runtime/graph/lower/rewrites.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "runtime/graph/lower/pad_rewrites.h"
#include "runtime/graph/lower/polyphase_rewrite.h"
#include "runtime/graph/lower/recurrent_rewrites.h"
#include "runtime/graph/lower/scatter_rewrite.h"
#include "runtime/graph/lower/window_rewrites.h"
#include "runtime/kernels/convert.h"

namespace seam {
namespace {

bool DecomposeLayerNorm(const NodeView& n, Builder& b) {
  // The operator computes a narrower type's statistics in float32.
  if (n.node().output_size() > 1 || n.In(0).dtype != DType::kFloat32 || n.Int("stash_type", 1) != 1)
    return false;
  std::vector<int64_t> axes(n.Rank() - n.Axis(-1));
  std::iota(axes.begin(), axes.end(), n.Axis(-1));
  const std::string& x = n.node().input(0);
  const std::string centred = b.Op("Sub", {x, b.WithAxes("ReduceMean", x, axes)});
  const std::string variance = b.WithAxes("ReduceMean", b.Op("Mul", {centred, centred}), axes);
  const std::string deviation =
      b.Op("Sqrt", {b.Op("Add", {variance, b.Scalar(DType::kFloat32, n.Float("epsilon", 1e-5F))})});
  const std::string scaled = b.Op("Mul", {b.Op("Div", {centred, deviation}), n.node().input(1)});
  if (n.Has(2)) b.Op("Add", {scaled, n.node().input(2)});
  return true;
}

bool DecomposeGelu(const NodeView& n, Builder& b) {
  b.Gelu(n.Input(0), n.In(0).dtype, /*by_tanh=*/n.String("approximate", "none") == "tanh");
  return true;
}

bool DecomposeGatedActivation(const NodeView& n, Builder& b) {
  const std::string& x = n.node().input(0);
  const auto number = [&](double value) { return b.Scalar(n.In(0).dtype, value); };
  std::string gate;
  if (n.op() == "Mish") {
    gate = b.Op("Tanh", {b.Op("Softplus", {x})});
  } else if (n.op() == "Swish") {
    gate = b.Op("Sigmoid", {b.Op("Mul", {x, number(n.Float("alpha", 1))})});
  } else {
    // Converters know this pair as one function.
    gate = b.Op("HardSigmoid", {x}, {FloatAttribute("alpha", 1.0F / 6)});
  }
  b.Op("Mul", {x, gate});
  return true;
}

bool DecomposeHardSigmoid(const NodeView& n, Builder& b) {
  const auto number = [&](double value) { return b.Scalar(n.In(0).dtype, value); };
  const std::string scaled = b.Op("Mul", {n.node().input(0), number(n.Float("alpha", 0.2F))});
  b.Op("Clip", {b.Op("Add", {scaled, number(n.Float("beta", 0.5F))}), number(0), number(1)});
  return true;
}

// Not "not less", which is wrong for NaN.
bool DecomposeComparison(const NodeView& n, Builder& b) {
  const std::vector<std::string> operands = {n.node().input(0), n.node().input(1)};
  b.Op("Or",
       {b.Op(n.op() == "LessOrEqual" ? "Less" : "Greater", operands), b.Op("Equal", operands)});
  return true;
}

bool CastLikeToCast(const NodeView& n, Builder& b) {
  b.Cast(n.node().input(0), n.Out().dtype);
  return true;
}

bool ScaleAfterGemm(const NodeView& n, Builder& b) {
  if (n.Has(2) || n.Float("alpha", 1) == 1) return false;
  const std::string product = b.Op(
      "Gemm", {n.node().input(0), n.node().input(1)},
      {IntAttribute("transA", n.Int("transA", 0)), IntAttribute("transB", n.Int("transB", 0))});
  b.Op("Mul", {product, b.Scalar(n.In(0).dtype, n.Float("alpha", 1))});
  return true;
}

// Before opset 13 these operators treat all the axes from their own on as one.
bool FlattenOldSoftmax(const NodeView& n, Builder& b) {
  if (n.opset() >= 13 || n.Axis(1) == n.Rank() - 1) return false;
  const std::string& x = n.node().input(0);
  const std::string rows = b.Op("Flatten", {x}, {IntAttribute("axis", n.Axis(1))});
  const std::string result = b.Op(n.op(), {rows}, {IntAttribute("axis", 1)});
  b.Op("Reshape", {result, b.Op("Shape", {x})});
  return true;
}

bool SeluToElu(const NodeView& n, Builder& b) {
  const std::string unscaled =
      b.Op("Elu", {n.Input(0)}, {FloatAttribute("alpha", n.Float("alpha", 1.67326319F))});
  b.Op("Mul", {unscaled, b.Scalar(n.In(0).dtype, n.Float("gamma", 1.05070102F))});
  return true;
}

bool WriteOutPermutation(const NodeView& n, Builder& b) {
  if (!n.Ints("perm").empty() || n.Rank() == 0) return false;
  b.Transpose(n.node().input(0), n.Permutation());
  return true;
}

bool NoOpToIdentity(const NodeView& n, Builder& b) {
  const bool unbounded = n.op() == "Clip" && n.opset() >= 11 && !n.Has(1) && !n.Has(2);
  if (!unbounded && n.Int("blocksize", 0) != 1) return false;
  b.Op("Identity", {n.node().input(0)});
  return true;
}

bool DecomposeSumOfSquares(const NodeView& n, Builder& b) {
  const std::optional<std::vector<int64_t>> axes = n.ReducedAxes();
  if (!axes || axes->empty()) return false;
  const std::string sum =
      b.WithAxes("ReduceSum", b.Op("Mul", {n.node().input(0), n.node().input(0)}), *axes);
  if (n.Int("keepdims", 1) == 0) b.WithAxes("Squeeze", sum, *axes);
  return true;
}

bool GatherToSlices(const NodeView& n, Builder& b) {
  constexpr size_t kMaxSlices = 8;
  const std::optional<std::vector<int64_t>> indices = n.ConstantInts(1);
  if (!indices || indices->empty() || indices->size() > kMaxSlices || n.Rank(1) > 1) return false;
  const int64_t axis = n.Axis(0);
  const int64_t size = n.StaticSize(0, axis);
  std::vector<std::string> slices;
  for (const int64_t index : *indices) {
    // On the device an axis is never empty, so even one that varies has its first element.
    const int64_t start = NodeView::FromFront(index, size);
    if (start < 0 || start >= std::max<int64_t>(size, 1)) return false;
    slices.push_back(b.Slice(n.Input(0), axis, start, start + 1));
  }
  if (n.Rank(1) == 0) b.WithAxes("Squeeze", slices.front(), {{axis}});
  if (slices.size() > 1) b.Concat(slices, axis);
  return true;
}

// Since opset 21 each channel has a scale of its own.
bool GroupNormToInstanceNorm(const NodeView& n, Builder& b) {
  if (n.opset() < 21 || n.Rank() < 3) return false;
  const int64_t groups = n.Int("num_groups", 1);
  const auto for_each_group = [&](double value) {
    return b.Constant(FromNumbers(n.In(0).dtype, {groups}, std::vector(groups, value)));
  };
  const std::string grouped =
      b.Op("InstanceNormalization",
           {b.Reshape(n.Input(0), {{0, groups, -1}}), for_each_group(1), for_each_group(0)},
           {FloatAttribute("epsilon", n.Float("epsilon", 1e-5F))});
  std::vector<int64_t> per_channel(n.Rank() - 1, 1);
  per_channel.front() = -1;
  const std::string normalized = b.Op("Reshape", {grouped, b.Op("Shape", {n.Input(0)})});
  const std::string scaled = b.Op("Mul", {normalized, b.Reshape(n.Input(1), per_channel)});
  b.Op("Add", {scaled, b.Reshape(n.Input(2), per_channel)});
  return true;
}

constexpr Rewrite kRewrites[] = {
    {"Pad", "lifted to rank 4", LiftPad},
    {"Pad", "pads batch or channels, so it is a Concat with a constant", PadByConcat},
    {"Pad", "pads batch or channels, so those are transposed to height and width", PadByTranspose},
    {"LayerNormalization", "decomposed", DecomposeLayerNorm},
    {"Gelu", "decomposed", DecomposeGelu},
    {"HardSwish Mish Swish", "decomposed", DecomposeGatedActivation},
    {"HardSigmoid", "decomposed", DecomposeHardSigmoid},
    {"GreaterOrEqual LessOrEqual", "decomposed", DecomposeComparison},
    {"Gather", "its constant indices are Slices", GatherToSlices},
    {"CastLike", "is a Cast", CastLikeToCast},
    {"AveragePool Conv MaxPool", "its automatic padding is written out", WriteOutPadding},
    {"ConvTranspose", "its kernel's shape is written out", WriteOutKernelShape},
    {"ConvTranspose", "its padding is written out", WriteOutTransposedPadding},
    {"AveragePool Conv ConvTranspose MaxPool", "its strides are written out", WriteOutStrides},
    {"AveragePool Conv ConvTranspose GlobalAveragePool MaxPool", "lifted to 2-D", LiftLineWindow},
    {"ConvTranspose", "what it pads on one side only is a Slice", UnevenPaddingToSlice},
    {"ConvTranspose", "is a Conv for each phase of its stride", ConvTransposeToPhases},
    {"GRU LSTM RNN", "each direction runs forwards", RunDirectionsForwards},
    {"GroupNormalization", "is an InstanceNormalization of its groups", GroupNormToInstanceNorm},
    {"ScatterND", "writes to a fixed place, so it is a Concat", ScatterToConcat},
    {"GlobalMaxPool", "is a ReduceMax", GlobalMaxPoolToReduction},
    {"Resize", "lifted to rank 4", LiftResize},
    {"ReduceSumSquare", "decomposed", DecomposeSumOfSquares},
    {"Gemm", "its alpha is a Mul", ScaleAfterGemm},
    {"Hardmax LogSoftmax", "its last axes are flattened into one", FlattenOldSoftmax},
    {"Selu", "is an Elu and a Mul", SeluToElu},
    {"Transpose", "its permutation is written out", WriteOutPermutation},
    {"Clip DepthToSpace", "does nothing", NoOpToIdentity},
};

}  // namespace

std::span<const Rewrite> AllRewrites() { return kRewrites; }

}  // namespace seam
