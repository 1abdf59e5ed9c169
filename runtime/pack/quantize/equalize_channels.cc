#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/status.h"
#include "runtime/pack/quantize/channel_probe.h"
#include "runtime/pack/quantize/linear_layer.h"
#include "runtime/pack/quantize/rewrites.h"

namespace seam {
namespace {

// Two layers with nothing between them that minds a channel's scale.
struct LayerPair {
  Node* first;
  Node* second;
};

// A Clip's upper bound minds only values beyond the tensor's peak, which integers lose anyway.
bool IsRectifier(const SegmentEditor& editor, const Node& node) {
  return IsOp(node, {"Relu"}) || editor.View(node).ConstantNumbers(1) == std::vector<double>{0};
}

Node* NextLayer(const SegmentEditor& editor, const LinearLayer& layer) {
  std::string value = layer.last_node().output(0);
  const Node* activation = editor.SoleReader(value, "Clip Relu");
  if (activation != nullptr && IsRectifier(editor, *activation)) value = activation->output(0);
  Node* reader = editor.SoleReader(value, LinearLayer::kOps);
  if (reader == nullptr) return nullptr;
  const std::optional<LinearLayer> next = LinearLayer::Of(*reader, editor);
  return next && next->channel_axis() == layer.channel_axis() ? reader : nullptr;
}

// A depthwise reader has a scale for each channel's weights, so it loses nothing. In any other, the
// weights of a magnified channel get fewer steps, so the two share the difference.
ChannelMap Magnification(const std::vector<double>& peaks, bool has_depthwise_reader) {
  constexpr double kHeadroom = 2;  // For inputs that excite a channel more than any sample did.
  constexpr double kLargest = 16;
  const double highest = std::ranges::max(peaks);
  ChannelMap map(peaks.size());
  for (size_t i = 0; i < peaks.size(); ++i) {
    const double room = highest / (kHeadroom * peaks[i]);
    if (!std::isfinite(room)) continue;
    const double factor = std::clamp(room, 1.0, kLargest);
    map.scale[i] = has_depthwise_reader ? factor : std::sqrt(factor);
  }
  return map;
}

}  // namespace

absl::Status EqualizeChannels(SegmentEditor& editor, std::span<const NamedValues> samples) {
  std::vector<LayerPair> pairs;
  std::map<Node*, LinearLayer> layers;
  ChannelProbe probe(editor.working());
  for (Node& node : editor.nodes()) {
    const std::optional<LinearLayer> layer = LinearLayer::Of(node, editor);
    Node* next = layer ? NextLayer(editor, *layer) : nullptr;
    if (next == nullptr) continue;
    pairs.push_back({&node, next});
    layers.emplace(&node, Present(layer));
    layers.emplace(next, Present(LinearLayer::Of(*next, editor)));
    probe.Watch(next->input(0), layers.at(next).rank(), layers.at(next).channel_axis());
  }
  SEAM_ASSIGN_OR_RETURN(const std::vector<ChannelStatistics> between, probe.Run(samples));
  for (size_t i = 0; i < pairs.size(); ++i) {
    LinearLayer& second = layers.at(pairs[i].second);
    ChannelMap map = Magnification(between[i].peaks, second.is_depthwise());
    layers.at(pairs[i].first).MapResult(map);
    for (double& scale : map.scale) scale = 1 / scale;
    second.MapInput(map);
  }
  for (const auto& [node, layer] : layers) layer.Store(editor);
  return absl::OkStatus();
}

}  // namespace seam
