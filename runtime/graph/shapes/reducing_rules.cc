// Operators that sum, normalise or recur along whole axes.
#include <algorithm>
#include <map>

#include "runtime/base/check.h"
#include "runtime/graph/shapes/einsum.h"
#include "runtime/graph/shapes/rule.h"

namespace seam {
namespace {

InferredType& GiveReduced(RuleContext& c, const std::vector<int64_t>& axes) {
  Extents shape;
  for (int64_t axis = 0; axis < c.Rank(); ++axis) {
    const bool reduced = std::ranges::count(axes, axis) > 0;
    if (reduced) c.Mixes(c.Dims()[axis]);
    if (!reduced || c.Int("keepdims", 1) != 0) shape.push_back(reduced ? Extent() : c.Dims()[axis]);
  }
  return c.Give(shape);
}

bool Reduce(RuleContext& c) {
  const auto axes = c.ReducedAxes();
  if (!axes) return false;
  InferredType& out = GiveReduced(c, *axes);
  const bool follows = IsOneOf(c.op(), {"ReduceMax", "ReduceMin", "ReduceProd", "ReduceSum"});
  if (!follows || CountOf(out.extents()) != 1 || !c.In(0).sizes) return true;
  const std::vector<DimExpr>& sizes = Present(c.Sizes(0));
  if (sizes.empty()) return true;
  DimExpr result = sizes.front();
  for (const DimExpr& size : std::span(sizes).subspan(1)) {
    if (c.op() == "ReduceMax") result = Max(result, size);
    if (c.op() == "ReduceMin") result = Min(result, size);
    if (c.op() == "ReduceProd") result = result * size;
    if (c.op() == "ReduceSum") result = result + size;
  }
  out.sizes = {result};
  return true;
}

bool ArgExtreme(RuleContext& c) {
  GiveReduced(c, {c.Axis(0)}).dtype = DType::kInt64;
  return true;
}

bool TopK(RuleContext& c) {
  if (!c.Has(1)) return false;
  Extents shape = c.Dims();
  Extent& extent = shape.at(c.Axis(-1));
  if (c.Sizes(1)) {
    const DimExpr count = Present(c.Sizes(1)).at(0);
    c.Mixes(extent);
    c.Positional(count);
    c.Requires(extent.size - count);
    extent = count;
  } else {
    c.Leaks(extent.size, "sorts along");
    extent = c.UnknownUpTo(extent.size);
  }
  c.Give(shape);
  c.Give(shape, 1).dtype = DType::kInt64;
  return true;
}

bool CumSum(RuleContext& c) {
  const auto axis = c.ConstantInts(1);
  if (!axis) return false;
  const Extent& extent = c.Dims().at(NodeView::FromFront(axis->at(0), c.Rank()));
  c.Int("reverse", 0) == 0 ? c.Positional(extent) : c.Mixes(extent);
  c.Give(c.Dims());
  return true;
}

bool Normalize(RuleContext& c) {
  if (c.HasOutput(1) || c.HasOutput(2)) return false;
  const std::string& op = c.op();
  const bool softmax = IsOneOf(op, {"Softmax", "LogSoftmax", "Hardmax"});
  // Before opset 13 a softmax ran over all axes from its own on.
  const bool one_axis = softmax ? c.opset() >= 13 : IsOneOf(op, {"LpNormalization", "LRN"});
  const bool by_channel = IsOneOf(op, {"InstanceNormalization", "GroupNormalization", "LRN"});
  const int64_t first = c.Axis(by_channel || (softmax && !one_axis) ? 1 : -1);
  for (int64_t axis = first; axis < (one_axis ? first + 1 : c.Rank()); ++axis)
    c.Mixes(c.Dims().at(axis));
  for (int input = 1; input < c.inputs(); ++input) {
    c.LeaksAll(c.In(input), "takes its weights along");
    if (by_channel) continue;
    for (int axis = 0; axis < first; ++axis) {
      if (c.Rank(input) >= c.Rank() - axis) c.Leaks(c.Dims()[axis].size);
    }
  }
  c.Give(c.Dims()).dtype =
      c.In(IsOneOf(op, {"RMSNormalization", "SimplifiedLayerNormalization"}) ? 1 : 0).dtype;
  return true;
}

bool MatMul(RuleContext& c) {
  Extents a = c.Dims(0);
  const int second = c.op() == "QLinearMatMul" ? 3 : 1;
  Extents b = c.Dims(second);
  if (a.empty() || b.empty()) return false;
  for (int input = 1; input < c.inputs(); ++input) {
    if (input != second) c.LeaksAll(c.In(input), "takes a parameter for each position along");
  }
  c.Mixes(c.Same(a.back(), b[b.size() == 1 ? 0 : b.size() - 2]));
  const auto stack = [](const Extents& dims) {
    return Extents(dims.begin(), dims.end() - std::min<int>(2, static_cast<int>(dims.size())));
  };
  Extents shape = c.Broadcast(stack(a), stack(b));
  if (a.size() > 1) shape.push_back(a[a.size() - 2]);
  if (b.size() > 1) shape.push_back(b.back());
  InferredType& out = c.Give(shape);
  if (c.op() == "MatMulInteger") out.dtype = DType::kInt32;
  if (c.op() == "QLinearMatMul") out.dtype = c.In(7).dtype;
  return true;
}

bool Gemm(RuleContext& c) {
  const int a = c.Int("transA", 0) != 0 ? 1 : 0;
  const int b = c.Int("transB", 0) != 0 ? 1 : 0;
  c.Mixes(c.Same(c.Dims(0).at(1 - a), c.Dims(1).at(b)));
  const Extents shape = {c.Dims(0).at(a), c.Dims(1).at(1 - b)};
  if (c.Has(2)) c.Broadcast(shape, c.Dims(2));
  c.Give(shape);
  return true;
}

bool Einsum(RuleContext& c) {
  const std::optional<EinsumEquation> equation = EinsumEquation::Of(c);
  if (!equation) return false;
  std::map<char, Extent> labels;
  for (int input = 0; input < c.inputs(); ++input) {
    for (int axis = 0; axis < c.Rank(input); ++axis) {
      Extent& extent = labels[equation->terms[input][axis]];
      extent = c.Broadcast({extent}, {c.Dims(input)[axis]}).front();
    }
  }
  Extents shape;
  for (const char label : equation->result) shape.push_back(labels.at(label));
  for (const auto& [label, extent] : labels) {
    if (equation->result.find(label) == std::string::npos) c.Mixes(extent);
  }
  c.Give(shape);
  return true;
}

bool Recurrent(RuleContext& c) {
  if (c.Int("layout", 0) != 0 || c.Int("hidden_size", 0) < 1) return false;
  const Extent& time = c.Dims().at(0);
  Extent batch = c.Dims().at(1);
  c.Mixes(c.Dims().at(2));
  for (const int weights : {1, 2, 3, 7}) c.LeaksAll(c.In(weights), "takes its weights along");
  if (c.Has(4)) batch = c.Same(batch, c.Dims(4).at(0));
  for (const int state : {5, 6}) {
    if (c.Has(state)) batch = c.Same(batch, c.Dims(state).at(1));
  }
  const std::string direction = c.String("direction", "forward");
  const bool reads_the_end = direction != "forward" || c.HasOutput(1) || c.HasOutput(2) || c.Has(4);
  if (reads_the_end) {
    c.Mixes(time);
  } else {
    c.Positional(time);
  }
  const DimExpr directions = direction == "bidirectional" ? 2 : 1;
  const DimExpr hidden = c.Int("hidden_size", 0);
  for (int output = 0; output < c.node().output_size(); ++output) {
    c.Give(
        output == 0 ? Extents{time, directions, batch, hidden} : Extents{directions, batch, hidden},
        output);
  }
  return true;
}

bool MeanVarianceNormalization(RuleContext& c) {
  for (const int64_t axis : c.Ints("axes", {0, 2, 3}))
    c.Mixes(c.Dims().at(NodeView::FromFront(axis, c.Rank())));
  c.Give(c.Dims());
  return true;
}

bool Determinant(RuleContext& c) {
  for (const int from_end : {1, 2}) c.Leaks(c.Dims().at(c.Rank() - from_end).size);
  c.Give({c.Dims().begin(), c.Dims().end() - 2});
  return true;
}

// The last axis holds the real and the imaginary part.
bool FourierTransform(RuleContext& c) {
  const auto given = c.ConstantInts(2);
  const bool is_real_inverse = c.Int("inverse", 0) != 0 && c.Int("onesided", 0) != 0;
  if (!given || (c.Has(1) && !c.Sizes(1)) || is_real_inverse) return false;
  const int64_t axis = given->empty() ? c.Int("axis", c.opset() < 20 ? 1 : -2) : given->front();
  Extents shape = c.Dims();
  Extent& extent = shape.at(NodeView::FromFront(axis, c.Rank()));
  const DimExpr length = c.Has(1) ? Present(c.Sizes(1)).at(0) : extent.size;
  c.Leaks(extent.size * length, "transforms along");
  extent = c.Int("onesided", 0) != 0 ? length / 2 + 1 : length;
  shape.back() = DimExpr(2);
  c.Give(shape);
  return true;
}

bool ShortTimeFourierTransform(RuleContext& c) {
  if (!c.Sizes(1) || (c.Has(3) ? !c.Sizes(3) : !c.Has(2))) return false;
  const DimExpr& step = Present(c.Sizes(1)).at(0);
  const DimExpr length = c.Has(3) ? Present(c.Sizes(3)).at(0) : c.Dims(2).at(0).size;
  const DimExpr room = c.Dims().at(1).size - length;
  c.Leaks(step * length);
  c.Positional(c.Dims()[1]);
  c.Requires(room);
  const DimExpr bins = c.Int("onesided", 1) != 0 ? length / 2 + 1 : length;
  c.Give({c.Dims()[0], room / step + 1, bins, DimExpr(2)});
  return true;
}

constexpr Rule kReducingRules[] = {
    {"ArgMax ArgMin", ArgExtreme},
    {"CumProd CumSum", CumSum},
    {"Det", Determinant},
    {"DFT", FourierTransform},
    {"Einsum", Einsum},
    {"Gemm", Gemm},
    {"GRU LSTM RNN", Recurrent},
    {"GroupNormalization Hardmax InstanceNormalization LayerNormalization LogSoftmax "
     "LpNormalization LRN RMSNormalization SimplifiedLayerNormalization Softmax",
     Normalize},
    {"MatMul MatMulInteger QLinearMatMul", MatMul},
    {"MeanVarianceNormalization", MeanVarianceNormalization},
    {"ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
     "ReduceSum ReduceSumSquare",
     Reduce},
    {"STFT", ShortTimeFourierTransform},
    {"TopK", TopK},
};

}  // namespace

std::span<const Rule> ReducingRules() { return kReducingRules; }

}  // namespace seam
