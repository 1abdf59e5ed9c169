#include "runtime/graph/padding/attention_mask.h"

#include <algorithm>
#include <cmath>

#include "runtime/graph/padding/value_bounds.h"
#include "runtime/io/onnx_tensor.h"
#include "runtime/kernels/convert.h"

namespace seam {
namespace {

constexpr double kMasking = -1e3;  // Below this a softmax gives exactly zero.
constexpr absl::string_view kMaskArithmetic = "Add Clip Concat Max Min Mul Sub Trilu Where";

}  // namespace

MaskFinder::MaskFinder(const Graph& main, int opset, const Analysis& analysis)
    : opset_(opset), analysis_(analysis), producers_(main) {
  ForEachNode(main, [&](const Node& node) {
    if (const std::optional<double> constant = ConstantBroughtBy(node))
      constants_[node.output(0)] = {&node, *constant};
  });
}

std::optional<double> MaskFinder::ConstantBroughtBy(const Node& node) const {
  if (!IsStandardDomain(node.domain()) || node.output().empty() ||
      analysis_.Of(node.output(0)).dtype != DType::kFloat32) {
    return std::nullopt;
  }
  if (IsOp(node, {"ConstantOfShape"})) {
    const auto* value = FindAttribute(node, "value");
    const double number = value == nullptr ? 0 : IntervalOf(value->t()).min;
    return number <= kMasking ? std::optional(number) : std::nullopt;
  }
  if (!ListHas(kMaskMoves, node.op_type()) && !ListHas(kMaskArithmetic, node.op_type()))
    return std::nullopt;
  std::optional<double> nearest;
  for (int input = 0; input < node.input_size(); ++input) {
    std::optional<double> own = ConstantIn(node.input(input));
    // (mask - 1) * 1e4 has its sign in the other factor.
    const double factor = ScalarConstant(node.input(input)).value_or(0);
    if (IsOp(node, {"Mul"}) && -factor <= kMasking && IsWhole(node.input(1 - input))) own = -factor;
    if (own) nearest = std::max(nearest.value_or(-kInfinity), *own);
  }
  return nearest;
}

std::optional<double> MaskFinder::ConstantIn(const std::string& name) const {
  if (const auto found = constants_.find(name); found != constants_.end())
    return found->second.constant;
  const InferredType& inferred = analysis_.Of(name);
  if (inferred.constant == nullptr || inferred.dtype != DType::kFloat32) return std::nullopt;
  const double lowest = IntervalOf(*inferred.constant).min;
  return lowest <= kMasking ? std::optional(lowest) : std::nullopt;
}

std::optional<double> MaskFinder::ScalarConstant(const std::string& name) const {
  const InferredType& inferred = analysis_.Of(name);
  if (inferred.constant == nullptr || inferred.dtype == DType::kString ||
      CountOf(*inferred.shape) != 1)
    return std::nullopt;
  const absl::StatusOr<Tensor> tensor = TensorFromProto(*inferred.constant);
  return tensor.ok() ? std::optional(ToNumbers(*tensor).front()) : std::nullopt;
}

bool MaskFinder::IsWhole(const std::string& name) const {
  if (const std::optional<double> value = ScalarConstant(name)) return *value == std::floor(*value);
  if (!IsFloat(analysis_.Of(name).dtype)) return true;
  if (const Node* sum = Producer(name, "Add Sub")) {
    // One side is a constant in every mask, and following both could take exponential time.
    const int variable = ScalarConstant(sum->input(0)) ? 1 : 0;
    return ScalarConstant(sum->input(1 - variable)) && IsWhole(sum->input(1 - variable)) &&
           IsWhole(sum->input(variable));
  }
  const Node* move = Producer(name, kMaskMoves);
  return move != nullptr && IsWhole(move->input(0));
}

bool MaskFinder::IsHard(const std::string& bias) const {
  const auto all_hard = [](const onnx::TensorProto& constant) {
    const absl::StatusOr<Tensor> tensor = TensorFromProto(constant);
    return tensor.ok() && std::ranges::all_of(ToNumbers(*tensor), [](double number) {
             return number == 0 || number <= kMasking;
           });
  };
  if (const auto& constant = analysis_.Of(bias).constant) return all_hard(*constant);
  if (!constants_.contains(bias)) return false;
  const Node& node = *constants_.at(bias).node;
  if (IsOp(node, {"ConstantOfShape"})) return true;
  if (ListHas(kMaskMoves, node.op_type()) || IsOp(node, {"Trilu"})) return IsHard(node.input(0));
  if (IsOp(node, {"Where"})) return IsHard(node.input(1)) && IsHard(node.input(2));
  if (!IsOp(node, {"Mul"})) return false;
  // Even the smallest step of a float mask from 1 is hard, if the constant is that large.
  constexpr double kAbsorbingAnyStep = 1e20;
  const int constant_input = ScalarConstant(node.input(0)) ? 0 : 1;
  const double size = std::abs(ScalarConstant(node.input(constant_input)).value_or(0));
  const std::string& other = node.input(1 - constant_input);
  const bool is_difference = Producer(other, "Sub") != nullptr;
  if (size >= kAbsorbingAnyStep && is_difference) return true;
  return size >= -kMasking ? IsWhole(other) : IsHard(node.input(0)) && IsWhole(node.input(1));
}

std::set<std::string> MaskFinder::CarriersOf(const std::string& name) const {
  std::set<std::string> carriers;
  std::vector<std::string> pending = {name};
  while (!pending.empty()) {
    const std::string value = std::move(pending.back());
    pending.pop_back();
    if (!constants_.contains(value)) continue;
    const Node& node = *constants_.at(value).node;
    if (carriers.insert(node.name()).second)
      pending.insert(pending.end(), node.input().begin(), node.input().end());
  }
  return carriers;
}

std::set<std::string> MaskFinder::MaskInputs() const {
  std::set<std::string> inputs;
  for (const auto& [name, carrier] : constants_) {
    const Node* product = Producer(name, "Mul");
    if (product == nullptr) continue;
    for (const int input : {0, 1}) {
      if (ScalarConstant(product->input(input))) AddInputsBehind(product->input(1 - input), inputs);
    }
  }
  return inputs;
}

void MaskFinder::AddInputsBehind(const std::string& name, std::set<std::string>& inputs) const {
  if (analysis_.inputs.contains(name)) inputs.insert(name);
  if (const Node* move = Producer(name, kMaskMoves)) AddInputsBehind(move->input(0), inputs);
  const Node* difference = Producer(name, "Sub");
  if (difference == nullptr) return;
  for (const int input : {0, 1}) {
    if (ScalarConstant(difference->input(input)) == 1)
      AddInputsBehind(difference->input(1 - input), inputs);
  }
}

// The scores are on the side that has no constant, or that has one only through a further layer.
std::optional<AttentionMask> MaskFinder::Peel(const std::string& logits) const {
  if (!ConstantIn(logits)) {
    if (!analysis_.Of(logits).from_data) return std::nullopt;
    return AttentionMask{.scores = logits, .constant = -kInfinity};
  }
  const Node* node = Producer(logits, "Add Sub Where");
  if (node == nullptr) return std::nullopt;
  std::vector<int> sides = {0, 1};
  if (IsOp(*node, {"Sub"})) sides = {0};
  if (IsOp(*node, {"Where"})) sides = {1, 2};
  std::ranges::stable_partition(sides, [&](int side) { return !ConstantIn(node->input(side)); });
  for (const int side : sides) {
    const AttentionMask::Layer layer{node, side};
    const std::optional<double> constant = ConstantIn(node->input(layer.constant_input()));
    std::optional<AttentionMask> mask = constant ? Peel(node->input(side)) : std::nullopt;
    if (!mask) continue;
    mask->layers.push_back(layer);
    mask->constant = std::max(mask->constant, *constant);
    return mask;
  }
  return std::nullopt;
}

std::optional<AttentionMask> MaskFinder::Match(const Node& softmax) const {
  const NodeView view(softmax, opset_, analysis_);
  if (!IsOp(softmax, {"Softmax"}) || !view.In(0).HasKnownShape() || view.Rank() < 1 ||
      view.Axis(opset_ < 13 ? 1 : -1) != view.Rank() - 1 || !ConstantIn(softmax.input(0))) {
    return std::nullopt;
  }
  return Peel(softmax.input(0));
}

std::optional<std::string> MaskFinder::Guarded(const Node& node) const {
  if (!IsOp(node, {"Where"}) || ScalarConstant(node.input(1)) != 0) return std::nullopt;
  const Node* test = Producer(node.input(0), "IsNaN");
  const bool same_shape = analysis_.Of(node.output(0)).shape == analysis_.Of(node.input(2)).shape;
  if (test == nullptr || test->input(0) != node.input(2) || !same_shape) return std::nullopt;
  return node.input(2);
}

}  // namespace seam
