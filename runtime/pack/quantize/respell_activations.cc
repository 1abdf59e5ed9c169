#include <cmath>
#include <optional>
#include <string>

#include "runtime/pack/quantize/rewrites.h"

namespace seam {
namespace {

// Whether the value is this single number.
bool IsNumber(const SegmentEditor& editor, const std::string& value, float number) {
  const std::optional<Tensor> constant = editor.Floats(value);
  return constant && constant->size() == 1 &&
         std::abs(constant->elements<float>()[0] - number) <= 1e-7 * number;
}

// Whether the node is `op` of a tensor and this number, and keeps the tensor's shape.
bool AppliesNumber(const SegmentEditor& editor, const Node* node, absl::string_view op,
                   float number) {
  if (node == nullptr || node->op_type() != op) return false;
  const NodeView view = editor.View(*node);
  return IsNumber(editor, view.Input(1), number) && view.Rank(1) <= view.Rank(0);
}

// The division by 6 comes at once, or after the product with x.
Node* FindDivision(const SegmentEditor& editor, const Node& clip) {
  const auto is_division = [&](const Node* node) {
    return AppliesNumber(editor, node, "Div", 6) || AppliesNumber(editor, node, "Mul", 1.0F / 6);
  };
  Node* reader = editor.SoleReader(clip.output(0), "Div Mul");
  if (reader != nullptr && IsOp(*reader, {"Mul"}) && !is_division(reader))
    reader = editor.SoleReader(reader->output(0), "Div Mul");
  return is_division(reader) ? reader : nullptr;
}

void RespellHardSigmoid(const SegmentEditor& editor, Node& clip) {
  const NodeView view = editor.View(clip);
  const Node* sum = editor.Producer(view.Input(0), "Add");
  if (!AppliesNumber(editor, sum, "Add", 3) || !IsNumber(editor, view.Input(1), 0) ||
      !IsNumber(editor, view.Input(2), 6))
    return;
  Node* division = FindDivision(editor, clip);
  if (division == nullptr) return;
  ReplaceWith(*division, division->input(0));
  clip.set_op_type("HardSigmoid");
  clip.clear_input();
  clip.add_input(sum->input(0));
  SetAttribute(clip, FloatAttribute("alpha", 1.0F / 6));
  SetAttribute(clip, FloatAttribute("beta", 0.5));
}

}  // namespace

void RespellActivations(SegmentEditor& editor) {
  for (Node& node : editor.nodes()) {
    if (IsOp(node, {"Clip"})) RespellHardSigmoid(editor, node);
    if (!IsOp(node, {"Sigmoid"})) continue;
    Node* product = editor.Producer(node.input(0), "Mul");
    if (AppliesNumber(editor, product, "Mul", 1)) ReplaceWith(*product, product->input(0));
  }
}

}  // namespace seam
