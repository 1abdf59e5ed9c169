// Padding rules for the operators that sum, compare or normalise along whole axes.
#include <algorithm>
#include <map>
#include <numeric>

#include "runtime/base/check.h"
#include "runtime/graph/padding/masker.h"
#include "runtime/graph/padding/value_bounds.h"
#include "runtime/graph/shapes/einsum.h"

namespace seam {
namespace {

std::vector<int64_t> AxesFrom(int64_t first, int64_t rank) {
  std::vector<int64_t> axes(rank - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

DimExpr CountAt(const Extents& shape, const Masker::Positions& positions) {
  DimExpr count = 1;
  for (const int position : positions) count = count * shape[position].size;
  return count;
}

bool MaskReduction(const NodeView& node, Masker& masker) {
  const std::string& op = node.op();
  const Operand x = masker.In(node, 0);
  const std::vector<int64_t> axes =
      op.starts_with("Global") ? AxesFrom(2, x.rank()) : Present(node.ReducedAxes());
  const Masker::Positions padded = masker.PaddedPositions(x.shape, axes);
  if (IsOneOf(op, {"GlobalAveragePool", "ReduceMean"})) {
    if (!IsFloat(x.dtype)) return false;
    const std::string diluted = masker.EmitUnnamed(node, {masker.Fill(x, padded, 0)});
    const std::string factor =
        masker.PaddingFactor(node.Out().extents(), CountAt(x.shape, padded), x.dtype);
    masker.builder().Op("Mul", {diluted, factor});
    masker.builder().NameResult(node.node().output(0));
  } else if (IsOneOf(op, {"GlobalMaxPool", "ReduceMax"})) {
    masker.Emit(node, {masker.FillWithLowest(x, padded)});
  } else if (op == "ReduceMin") {
    masker.Emit(node, {masker.FillWithHighest(x, padded)});
  } else if (op == "ReduceLogSumExp") {
    if (!IsFloat(x.dtype)) return false;
    masker.Emit(node, {masker.Fill(x, padded, -kInfinity)});
  } else {
    masker.Emit(node, {masker.Fill(x, padded, op == "ReduceProd" ? 1 : 0)});
  }
  return true;
}

// The padding comes last and a tie goes to the first, so the padding may equal the extreme.
bool MaskRanking(const NodeView& node, Masker& masker) {
  const std::string& op = node.op();
  const Operand x = masker.In(node, 0);
  const int64_t axis = node.Axis(op.starts_with("Arg") ? 0 : -1);
  const bool ranks_several_axes = op == "Hardmax" && node.opset() < 13;
  if (ranks_several_axes || x.shape[axis].IsInterleaved() || node.Int("sorted", 1) == 0 ||
      node.Int("select_last_index", 0) != 0) {
    return false;
  }
  const Masker::Positions padded = masker.PaddedPositions(x.shape, {&axis, 1});
  const bool seeks_lowest = op == "ArgMin" || node.Int("largest", 1) == 0;
  masker.Emit(
      node, {seeks_lowest ? masker.FillWithHighest(x, padded) : masker.FillWithLowest(x, padded)});
  return true;
}

// For the operators along one axis to which a zero is nothing.
bool MaskWithZeros(const NodeView& node, Masker& masker) {
  const Operand x = masker.In(node, 0);
  int64_t axis = node.Axis(node.op() == "LRN" ? 1 : -1);
  if (node.op() == "CumSum")
    axis = NodeView::FromFront(Present(node.ConstantInts(1)).front(), x.rank());
  masker.Emit(node, {masker.Fill(x, masker.PaddedPositions(x.shape, {&axis, 1}), 0)});
  return true;
}

// (x - mean) / sqrt(variance + epsilon) over the axes from `first_axis` on, or without the mean.
std::string Standardize(const NodeView& node, Masker& masker, Operand x, int64_t first_axis) {
  Builder& builder = masker.builder();
  const std::vector<int64_t> axes = AxesFrom(first_axis, x.rank());
  const Masker::Positions padded = masker.PaddedPositions(x.shape, axes);
  Extents reduced = x.shape;
  std::fill(reduced.begin() + first_axis, reduced.end(), Extent());
  const std::string factor = masker.PaddingFactor(reduced, CountAt(x.shape, padded), x.dtype);
  const auto mean_of = [&](const std::string& zeroed) {
    return builder.Op("Mul", {builder.WithAxes("ReduceMean", zeroed, axes), factor});
  };
  if (node.op() != "RMSNormalization") {
    x.name = builder.Op("Sub", {x.name, mean_of(masker.Fill(x, padded, 0))});
    x.zeros.clear();
    if (!x.bounds.IsOrdinary()) x.bounds = {};
  }
  const std::string centred = masker.Fill(x, padded, 0);
  const std::string variance = mean_of(builder.Op("Mul", {centred, centred}));
  const std::string epsilon = builder.Scalar(x.dtype, node.Float("epsilon", 1e-5F));
  return builder.Op("Div", {centred, builder.Op("Sqrt", {builder.Op("Add", {variance, epsilon})})});
}

// A group's channels and positions become one axis for as long as it is standardised.
std::string StandardizeGroups(const NodeView& node, Masker& masker, const Operand& x) {
  Builder& builder = masker.builder();
  const int64_t groups = node.Int("num_groups", 1);
  std::vector<DimExpr> parts = {x.shape[1].size / groups};
  for (const Extent& extent : std::span(x.shape).subspan(2))
    std::ranges::copy(extent.Parts(), std::back_inserter(parts));
  const Operand grouped{.name = builder.Op("Reshape", {x.name, builder.Ints({{0, groups, -1}})}),
                        .dtype = x.dtype,
                        .shape = {x.shape[0], DimExpr(groups), Extent::Merged(std::move(parts))},
                        .bounds = x.bounds};
  return builder.Op("Reshape",
                    {Standardize(node, masker, grouped, 2), builder.Op("Shape", {x.name})});
}

bool MaskNorm(const NodeView& node, Masker& masker) {
  Builder& builder = masker.builder();
  const Operand x = masker.In(node, 0);
  const bool by_channel = IsOneOf(node.op(), {"GroupNormalization", "InstanceNormalization"});
  // The operators take the statistics of a narrower type in float32. Before opset 21 a group had
  // one scale for all its channels.
  if (x.dtype != DType::kFloat32 || node.Out().dtype != x.dtype ||
      (by_channel && !x.shape[1].size.constant()) ||
      (node.op() == "GroupNormalization" && node.opset() < 21)) {
    return false;
  }
  std::string result = node.op() == "GroupNormalization"
                           ? StandardizeGroups(node, masker, x)
                           : Standardize(node, masker, x, by_channel ? 2 : node.Axis(-1));
  for (const int input : {1, 2}) {
    if (!node.Has(input)) continue;
    std::string parameter = node.node().input(input);
    if (by_channel) parameter = builder.WithAxes("Unsqueeze", parameter, AxesFrom(1, x.rank() - 1));
    result = builder.Op(input == 1 ? "Mul" : "Add", {result, parameter});
  }
  builder.NameResult(node.node().output(0));
  return true;
}

// For each input of a MatMul, Gemm or Einsum, the positions that are summed over, by their label.
std::vector<std::map<char, int64_t>> ContractedPositions(const NodeView& node) {
  if (node.op() == "MatMul")
    return {{{'k', node.Rank(0) - 1}}, {{'k', std::max(node.Rank(1) - 2, 0)}}};
  if (node.op() == "Gemm")
    return {{{'k', node.Int("transA", 0) != 0 ? 0 : 1}},
            {{'k', node.Int("transB", 0) != 0 ? 1 : 0}}};
  const EinsumEquation equation = Present(EinsumEquation::Of(node));
  std::vector<std::map<char, int64_t>> contracted;
  for (const std::string& term : equation.terms) {
    std::map<char, int64_t>& own = contracted.emplace_back();
    for (int64_t position = 0; position < std::ssize(term); ++position) {
      if (equation.result.find(term[position]) == std::string::npos) own[term[position]] = position;
    }
  }
  return contracted;
}

// A product of the padding vanishes if one factor is zero and the others are finite.
bool MaskContraction(const NodeView& node, Masker& masker) {
  const std::vector<std::map<char, int64_t>> contracted = ContractedPositions(node);
  std::vector<Operand> operands;
  std::set<char> zeroed;
  for (int input = 0; input < std::ssize(contracted); ++input) {
    const Operand& x = operands.emplace_back(masker.In(node, input));
    for (const auto& [label, position] : contracted[input]) {
      if (x.zeros.contains(static_cast<int>(position))) zeroed.insert(label);
    }
  }
  std::vector<std::string> inputs;
  for (size_t input = 0; input < operands.size(); ++input) {
    const Operand& x = operands[input];
    Masker::Positions positions;
    for (const auto& [label, position] : contracted[input]) {
      if (!masker.IsPadded(x.shape[position].size)) continue;
      const bool is_first = zeroed.insert(label).second;
      const bool is_zero = x.zeros.contains(static_cast<int>(position));
      if (is_first || is_zero || !masker.IsFinite(x))
        positions.push_back(static_cast<int>(position));
    }
    inputs.push_back(masker.Fill(x, positions, 0));
  }
  masker.Emit(node, inputs);
  return true;
}

// An integer division by zero is an error, even in the padding.
bool MaskDivisor(const NodeView& node, Masker& masker) {
  const Operand divisor = masker.In(node, 1);
  masker.Emit(
      node, {node.node().input(0), masker.Fill(divisor, masker.PaddedPositions(divisor.shape), 1)});
  return true;
}

constexpr PaddingRule kReductionMasks[] = {
    {"ArgMax ArgMin Hardmax TopK", MaskRanking},
    {"CumSum LpNormalization LRN", MaskWithZeros},
    {"Div Mod", MaskDivisor},
    {"Einsum Gemm MatMul", MaskContraction},
    {"GlobalAveragePool GlobalLpPool GlobalMaxPool ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp "
     "ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare",
     MaskReduction},
    {"GroupNormalization InstanceNormalization LayerNormalization RMSNormalization", MaskNorm},
};

}  // namespace

std::span<const PaddingRule> ReductionMasks() { return kReductionMasks; }

}  // namespace seam
