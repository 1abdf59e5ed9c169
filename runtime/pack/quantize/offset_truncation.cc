#include "runtime/pack/quantize/offset_truncation.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "runtime/base/status.h"
#include "runtime/pack/quantize/channel_probe.h"
#include "runtime/pack/quantize/linear_layer.h"
#include "runtime/tensor/integer_steps.h"

namespace seam {
namespace {

// A rectifier is part of the layer.
const std::string& ResultOf(const Node& convolution, const SegmentEditor& editor) {
  const Node* rectifier = editor.SoleReader(convolution.output(0), "Clip Relu");
  return rectifier == nullptr ? convolution.output(0) : rectifier->output(0);
}

}  // namespace

absl::Status OffsetTruncation(SegmentEditor& editor, std::span<const NamedValues> samples,
                              const std::set<std::string>& wide, double steps) {
  std::vector<Node*> convolutions;
  std::vector<std::string> values;
  for (Node& node : editor.nodes()) {
    if (!IsOp(node, {"Conv"}) || editor.IsFixed(node)) continue;
    if (!wide.contains(node.input(0)) && !wide.contains(node.output(0))) continue;
    convolutions.push_back(&node);
    values.insert(values.end(), {node.input(0), ResultOf(node, editor)});
  }
  SEAM_ASSIGN_OR_RETURN(const auto peaks, MeasurePeaks(editor.working(), values, samples));
  for (Node* node : convolutions) {
    std::optional<LinearLayer> layer = LinearLayer::Of(*node, editor);
    if (!layer) continue;
    double range = peaks.at(ResultOf(*node, editor));
    if (wide.contains(node->input(0))) {
      const auto [lowest, highest] = std::ranges::minmax(layer->weights);
      range = std::max(range, peaks.at(node->input(0)) * std::max(-lowest, highest));
    }
    if (!std::isfinite(range)) continue;
    for (double& bias : layer->bias) bias += steps * range / kStepsOfInt16;
    layer->Store(editor);
  }
  return absl::OkStatus();
}

}  // namespace seam
