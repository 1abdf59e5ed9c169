#include "runtime/pack/quantize/rounded_values.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "runtime/graph/partition/schedule.h"

namespace seam {
namespace {

bool IsGate(const Node* node) { return node != nullptr && IsOp(*node, {"HardSigmoid", "Sigmoid"}); }

bool IsInsideFusedLayer(const SegmentEditor& editor, const Node& producer,
                        const std::string& value) {
  if (editor.SoleReader(value, "Clip Concat Relu") != nullptr) return true;
  if (IsOp(producer, {"Conv"})) return editor.SoleReader(value, "Add") != nullptr;
  return IsGate(&producer) && GatedActivation::Reading(producer.input(0), editor).has_value();
}

}  // namespace

std::optional<GatedActivation> GatedActivation::Reading(const std::string& value,
                                                        const SegmentEditor& editor) {
  const std::span<Node* const> readers = editor.Readers(value);
  if (readers.size() != 2 || !IsGate(readers.front())) return std::nullopt;
  const NodeView gate = editor.View(*readers.front());
  const Node* product = editor.SoleReader(gate.node().output(0), "Mul");
  if (product == nullptr || product != readers.back()) return std::nullopt;
  return GatedActivation{.product = product,
                         .is_hard = gate.op() == "HardSigmoid",
                         .alpha = gate.Float("alpha", 0.2F),
                         .beta = gate.Float("beta", 0.5F)};
}

double GatedActivation::operator()(double x) const {
  if (is_hard) return x * std::clamp(alpha * x + beta, 0.0, 1.0);
  return x / (1 + std::exp(-x));
}

std::vector<std::string> FindRoundedImages(SegmentEditor& editor,
                                           const std::set<std::string>& wide) {
  std::vector<std::string> rounded;
  for (const Node& node : editor.nodes()) {
    // A Concat's parts take one scale, which suits them all.
    if ((OnlyMovesData(node) && !IsOp(node, {"Concat"})) || IsOp(node, {"MaxPool"})) continue;
    const std::string& value = node.output(0);
    const InferredType& type = editor.TypeOf(value);
    if (!type.from_data || type.dtype != DType::kFloat32 || type.rank() != 4) continue;
    const bool is_output = std::ranges::count(editor.Readers(value), nullptr) > 0;
    if (!is_output && !wide.contains(value) && !IsInsideFusedLayer(editor, node, value))
      rounded.push_back(value);
  }
  return rounded;
}

}  // namespace seam
