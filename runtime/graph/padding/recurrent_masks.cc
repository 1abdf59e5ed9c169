// Padding rules for GRU, LSTM and RNN, whose last state and backward pass start at the true end.
#include <algorithm>

#include "runtime/graph/lower/recurrent_rewrites.h"
#include "runtime/graph/padding/masker.h"

namespace seam {
namespace {

constexpr int kLengthsInput = 4;
constexpr int kCellStateOutput = 2;

// No accelerator takes lengths. So each direction runs forwards, over rows that have been reversed
// within their true lengths where need be, and the last state is picked from the states.
void RunForwards(const NodeView& node, Masker& masker) {
  Builder& builder = masker.builder();
  const Operand x = masker.In(node, 0);
  const DimExpr& length = x.shape[0].size;
  const std::vector<IndexRun> backwards = {{length, length - 1, -1}};
  const std::string directions = node.String("direction", "forward");
  std::vector<std::string> all_states;
  std::vector<std::string> last_states;
  for (int64_t direction = 0; direction < (directions == "bidirectional" ? 2 : 1); ++direction) {
    const bool is_backward = direction == 1 || directions == "reverse";
    std::vector<std::string> inputs = {x.name};
    if (is_backward) inputs[0] = masker.Pick(x, 0, length, backwards).name;
    for (int input = 1; input < node.inputs(); ++input)
      inputs.push_back(PartOfDirection(node, input, direction, builder));
    Operand states{
        .name = masker.EmitUnnamed(node, inputs),
        .dtype = x.dtype,
        .shape = {x.shape[0], Extent(), x.shape[1], DimExpr(node.Int("hidden_size", 0))}};
    RemoveAttribute(builder.fragment().nodes.back(), "direction");
    const Operand last = masker.Pick(states, 0, 1, {{{1, length - 1}}});
    last_states.push_back(builder.WithAxes("Squeeze", last.name, {{0}}));
    if (is_backward) states = masker.Pick(states, 0, length, backwards);
    all_states.push_back(states.name);
  }
  const auto give = [&](int output, const std::vector<std::string>& parts, int64_t axis) {
    if (!node.HasOutput(output)) return;
    if (parts.size() > 1) {
      builder.Op("Concat", parts, {IntAttribute("axis", axis)});
    } else {
      builder.Op("Identity", parts);
    }
    builder.NameResult(node.node().output(output));
  };
  give(0, all_states, 1);
  give(1, last_states, 0);
}

bool MaskRecurrence(const NodeView& node, Masker& masker) {
  const Operand x = masker.In(node, 0);
  if (x.shape[0].IsInterleaved() || masker.IsPadded(x.shape[2].size) || !IsKnown(x.shape[1].size))
    return false;
  if (node.Has(kLengthsInput)) {
    masker.Emit(node, {});  // The model's own lengths stop it before the padding.
    return true;
  }
  // The states of an LSTM do not show its last cell state. Activations are listed by direction.
  const bool can_run_forwards =
      !node.HasOutput(kCellStateOutput) && FindAttribute(node.node(), "activations") == nullptr;
  if (can_run_forwards && masker.IsAccelerated(node)) {
    RunForwards(node, masker);
    return true;
  }
  const std::string lengths = masker.TrueSizes({x.shape[1]}, {&x.shape[0].size, 1}, DType::kInt32);
  Node& with_lengths = masker.Emit(node, {});
  while (with_lengths.input_size() <= kLengthsInput) with_lengths.add_input("");
  with_lengths.set_input(kLengthsInput, lengths);
  return true;
}

constexpr PaddingRule kRecurrentMasks[] = {{"GRU LSTM RNN", MaskRecurrence}};

}  // namespace

std::span<const PaddingRule> RecurrentMasks() { return kRecurrentMasks; }

}  // namespace seam
