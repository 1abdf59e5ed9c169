#include "runtime/pack/passes/mask_pattern.h"

#include <algorithm>
#include <cmath>

#include "runtime/kernels/convert.h"
#include "runtime/tensor/onnx_tensor.h"

namespace seam {
namespace {

constexpr double kMasking = -1e3;    // Below this a softmax gives exactly zero.
constexpr double kAbsorbing = -1e9;  // Below this a float32 sum forgets a score.

}  // namespace

MaskFinder::MaskFinder(const Graph& main, int opset, const Analysis& analysis)
    : opset_(opset), analysis_(analysis) {
  ForEachNode(main, [&](const Node& node) {
    for (const std::string& output : node.output()) producers_[output] = &node;
  });
}

const Node* MaskFinder::Producer(const std::string& name,
                                 std::initializer_list<absl::string_view> ops) const {
  const auto found = producers_.find(name);
  return found != producers_.end() && IsOp(*found->second, ops) ? found->second : nullptr;
}

std::optional<double> MaskFinder::ScalarConstant(const std::string& name) const {
  const Facts& facts = analysis_.Of(name);
  if (facts.constant == nullptr || CountOf(*facts.shape) != 1) return std::nullopt;
  const absl::StatusOr<Tensor> tensor = TensorFromProto(*facts.constant);
  return tensor.ok() ? std::optional(ToNumbers(*tensor).front()) : std::nullopt;
}

bool MaskFinder::FindSource(const std::string& name, MaskPattern& pattern) const {
  if (const Node* move = Producer(
          name, {"Cast", "Expand", "Reshape", "Squeeze", "Tile", "Transpose", "Unsqueeze"})) {
    if (!pattern.added || analysis_.Of(move->input(0)).dtype != DType::kFloat32 ||
        !FindSource(move->input(0), pattern))
      return false;
    pattern.moves.push_back(move);
    return true;
  }
  pattern.source = pattern.added ? Producer(name, {"Mul", "Where"}) : Producer(name, {"Where"});
  if (pattern.source == nullptr) return false;
  // Its other operand must have the full shape, so that the moves suit it too.
  const int first = pattern.source->input_size() - 2;
  for (const int input : {first, first + 1}) {
    pattern.constant_input = input;
    pattern.constant = ScalarConstant(pattern.source->input(input)).value_or(0);
    const std::string& indicator = pattern.source->input(first == 1 ? 0 : 1 - input);
    if (pattern.constant <= kMasking)
      return !pattern.added || analysis_.Of(indicator).shape == analysis_.Of(name).shape;
  }
  return false;
}

// Whether the tensor holds whole numbers, as 1 - Cast(mask) does.
bool MaskFinder::IsWhole(const std::string& name) const {
  if (const std::optional<double> value = ScalarConstant(name)) return *value == std::floor(*value);
  if (!IsFloat(analysis_.Of(name).dtype)) return true;
  if (const Node* sum = Producer(name, {"Add", "Sub"}))
    return IsWhole(sum->input(0)) && IsWhole(sum->input(1));
  const Node* move = Producer(name, {"Cast", "Expand", "Reshape", "Unsqueeze"});
  return move != nullptr && IsWhole(move->input(0));
}

// Whether a second mask may have gone into the tensor. Two masks interact in a fully masked row.
bool MaskFinder::MayBeMasked(const std::string& name, int depth) const {
  const Facts& facts = analysis_.Of(name);
  if (facts.constant != nullptr && IsFloat(facts.dtype)) {
    return !CheckRange(*TensorFromProto(*facts.constant), kMasking, -kMasking).ok();
  }
  if (Producer(name, {"ConstantOfShape"}) != nullptr) return true;
  const Node* node = Producer(name, {"Add", "Cast", "Div", "Expand", "Mul", "Reshape", "Slice",
                                     "Sub", "Tile", "Transpose", "Trilu", "Unsqueeze", "Where"});
  if (node == nullptr || !IsFloat(facts.dtype)) return false;
  return depth == 0 || std::ranges::any_of(node->input(), [&](const std::string& input) {
           return MayBeMasked(input, depth - 1);
         });
}

std::optional<MaskPattern> MaskFinder::Match(const Node& softmax) const {
  const NodeView view(softmax, opset_, analysis_);
  if (!IsOp(softmax, {"Softmax"}) || view.In(0).dtype != DType::kFloat32 || view.Rank() < 1 ||
      view.Axis(opset_ < 13 ? 1 : -1) != view.Rank() - 1) {
    return std::nullopt;
  }
  MaskPattern pattern;
  if (const Node* add = Producer(softmax.input(0), {"Add"})) {
    pattern.added = true;
    const int mask = FindSource(add->input(1), pattern) ? 1 : 0;
    if (mask == 0 && !FindSource(add->input(0), pattern)) return std::nullopt;
    pattern.scores = add->input(1 - mask);
  } else if (FindSource(softmax.input(0), pattern)) {
    pattern.scores = pattern.source->input(3 - pattern.constant_input);
  } else {
    return std::nullopt;
  }
  const bool product = IsOp(*pattern.source, {"Mul"});
  const std::string& other = pattern.source->input((product ? 1 : 3) - pattern.constant_input);
  constexpr int kDepth = 8;
  if (MayBeMasked(pattern.scores, kDepth) || MayBeMasked(other, kDepth)) return std::nullopt;
  if (std::isinf(pattern.constant)) {
    if (product) return std::nullopt;  // Zero times infinity is NaN already.
    pattern.full_row = MaskPattern::FullRow::kNan;
  } else if (pattern.added && pattern.constant > kAbsorbing) {
    if (product ? !IsWhole(other) : ScalarConstant(other) != 0) return std::nullopt;
    pattern.full_row = MaskPattern::FullRow::kUnmasked;
  }
  return pattern;
}

std::optional<std::string> MaskFinder::Guarded(const Node& node) const {
  if (!IsOp(node, {"Where"}) || ScalarConstant(node.input(1)) != 0) return std::nullopt;
  const Node* test = Producer(node.input(0), {"IsNaN"});
  const bool same_shape = analysis_.Of(node.output(0)).shape == analysis_.Of(node.input(2)).shape;
  return test != nullptr && test->input(0) == node.input(2) && same_shape
             ? std::optional(node.input(2))
             : std::nullopt;
}

}  // namespace seam
