#include "runtime/pack/lower/rewrites.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "runtime/pack/lower/pad_rewrites.h"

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
  const auto times = [&](const std::string& x, double factor) {
    return b.Op("Mul", {x, b.Scalar(n.In(0).dtype, factor)});
  };
  const std::string& x = n.node().input(0);
  std::string gate;
  if (n.String("approximate", "none") == "tanh") {
    const std::string cube = b.Op("Mul", {b.Op("Mul", {x, x}), x});
    gate = b.Op("Tanh",
                {times(b.Op("Add", {x, times(cube, 0.044715)}), std::sqrt(2 / std::numbers::pi))});
  } else {
    gate = b.Op("Erf", {times(x, 1 / std::numbers::sqrt2)});
  }
  b.Op("Mul", {times(x, 0.5), b.Op("Add", {gate, b.Scalar(n.In(0).dtype, 1)})});
  return true;
}

bool DecomposeGatedActivation(const NodeView& n, Builder& b) {
  const std::string& x = n.node().input(0);
  const auto number = [&](double value) { return b.Scalar(n.In(0).dtype, value); };
  const std::string gate =
      n.op() == "Mish" ? b.Op("Tanh", {b.Op("Softplus", {x})})
      : n.op() == "Swish"
          ? b.Op("Sigmoid", {b.Op("Mul", {x, number(n.Float("alpha", 1))})})
          : b.Op("Clip", {b.Op("Add", {b.Op("Mul", {x, number(1.0 / 6)}), number(0.5)}), number(0),
                          number(1)});
  b.Op("Mul", {x, gate});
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

bool WriteOutPadding(const NodeView& n, Builder& b) {
  const std::string mode = n.String("auto_pad", "NOTSET");
  if (mode == "NOTSET" || n.node().output_size() > 1) return false;
  const int axes = n.Rank() - 2;
  const std::vector<int64_t> ones(axes, 1);
  std::vector<int64_t> pads(2 * ones.size());
  for (int i = 0; i < axes && mode != "VALID"; ++i) {
    const int64_t kernel = n.op() == "Conv" ? n.StaticSize(1, i + 2) : n.Ints("kernel_shape")[i];
    const Size total = ((*n.Out().shape)[i + 2].size - 1) * n.Ints("strides", ones)[i] +
                       ((kernel - 1) * n.Ints("dilations", ones)[i] + 1) -
                       (*n.In(0).shape)[i + 2].size;
    if (total.constant().value_or(-1) < 0) return false;
    pads[i] = (total.offset() + (mode == "SAME_LOWER" ? 1 : 0)) / 2;
    pads[axes + i] = total.offset() - pads[i];
  }
  b.Op(n.op(), {n.node().input().begin(), n.node().input().end()},
       {n.node().attribute().begin(), n.node().attribute().end()});
  Node& node = b.fragment().nodes.back();
  RemoveAttribute(node, "auto_pad");
  SetAttribute(node, IntsAttribute("pads", pads));
  return true;
}

bool WriteOutStrides(const NodeView& n, Builder& b) {
  if (FindAttribute(n.node(), "strides") != nullptr || n.node().output_size() > 1) return false;
  b.Op(n.op(), {n.node().input().begin(), n.node().input().end()},
       {n.node().attribute().begin(), n.node().attribute().end()});
  SetAttribute(b.fragment().nodes.back(),
               IntsAttribute("strides", std::vector<int64_t>(n.Rank() - 2, 1)));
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

constexpr Rewrite kRewrites[] = {
    {"Pad", "lifted to rank 4", LiftPad},
    {"Pad", "pads batch or channels, so it is a Concat with a constant", PadByConcat},
    {"Pad", "pads batch or channels, so those are transposed to height and width", PadByTranspose},
    {"LayerNormalization", "decomposed", DecomposeLayerNorm},
    {"Gelu", "decomposed", DecomposeGelu},
    {"HardSwish Mish Swish", "decomposed", DecomposeGatedActivation},
    {"GreaterOrEqual LessOrEqual", "decomposed", DecomposeComparison},
    {"CastLike", "is a Cast", CastLikeToCast},
    {"AveragePool Conv MaxPool", "its automatic padding is written out", WriteOutPadding},
    {"AveragePool Conv ConvTranspose MaxPool", "its strides are written out", WriteOutStrides},
    {"ReduceSumSquare", "decomposed", DecomposeSumOfSquares},
};

}  // namespace

std::span<const Rewrite> AllRewrites() { return kRewrites; }

}  // namespace seam
