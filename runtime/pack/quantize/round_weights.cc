#include "runtime/pack/quantize/round_weights.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <span>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "runtime/base/status.h"
#include "runtime/io/onnx_tensor.h"
#include "runtime/pack/quantize/channel_probe.h"
#include "runtime/pack/quantize/linear_layer.h"
#include "runtime/tensor/integer_steps.h"

namespace seam {
namespace {

// Neighbouring pixels are alike, so what counts is the error in a window's sum. Those weights that
// lie nearest to halfway are rounded the other way, until that error is at most half a step. The
// largest weight is whole already, and so keeps the scale that the converter will find.
void RoundWindow(std::span<double> weights, double step) {
  absl::InlinedVector<double, 9> remainders;
  for (double& weight : weights) {
    const double whole = std::round(weight / step);
    remainders.push_back(weight / step - whole);
    weight = whole * step;
  }
  const double lost = std::reduce(remainders.begin(), remainders.end());
  const double direction = std::copysign(1.0, lost);
  for (int moved = 0; std::abs(lost) - moved > 0.5; ++moved) {
    auto* const nearest = std::ranges::max_element(
        remainders, {}, [direction](double remainder) { return remainder * direction; });
    *nearest -= direction;
    weights[nearest - remainders.begin()] += direction * step;
  }
}

std::vector<double> InEightBits(const LinearLayer& layer) {
  std::vector<double> rounded = layer.weights;
  std::vector<double> peaks(layer.outputs());
  for (size_t i = 0; i < rounded.size(); ++i) {
    double& peak = peaks[layer.OutputOf(i)];
    peak = std::max(peak, std::abs(rounded[i]));
  }
  for (size_t first = 0; first < rounded.size(); first += layer.window()) {
    const double step = peaks[layer.OutputOf(first)] / kStepsOfInt8;
    if (step > 0) RoundWindow(std::span(rounded).subspan(first, layer.window()), step);
  }
  return rounded;
}

// Has the probe measure what the layer's result loses with the rounded weights.
void WatchLoss(LinearLayer layer, const std::vector<double>& rounded, ChannelProbe& probe) {
  for (size_t i = 0; i < rounded.size(); ++i) layer.weights[i] -= rounded[i];
  Builder& builder = probe.builder();
  const std::string lost_weights = builder.Constant(layer.Weights());
  const std::string loss = builder.Copy(layer.node(), {layer.node().input(0), lost_weights})[0];
  probe.Watch(loss, layer.rank(), layer.channel_axis());
}

onnx::TensorProto Named(const std::string& name, const Tensor& tensor) {
  onnx::TensorProto constant = TensorToProto(tensor);
  constant.set_name(name);
  return constant;
}

}  // namespace

absl::StatusOr<std::vector<RoundedLayer>> RoundWeights(SegmentEditor& editor,
                                                       std::span<const NamedValues> samples) {
  std::vector<Node*> nodes;
  ChannelProbe probe(editor.working());
  for (Node& node : editor.nodes()) {
    const std::optional<LinearLayer> layer = LinearLayer::Of(node, editor);
    if (!layer) continue;
    nodes.push_back(&node);
    WatchLoss(*layer, InEightBits(*layer), probe);
  }
  SEAM_ASSIGN_OR_RETURN(const std::vector<ChannelStatistics> losses, probe.Run(samples));
  std::vector<RoundedLayer> rounded;
  for (size_t i = 0; i < nodes.size(); ++i) {
    LinearLayer layer = Present(LinearLayer::Of(*nodes[i], editor));
    layer.Store(editor);
    layer.weights = InEightBits(layer);
    for (size_t channel = 0; channel < layer.outputs(); ++channel) {
      const double loss = losses[i].means[channel];
      if (std::isfinite(loss)) layer.bias[channel] += loss;
    }
    rounded.push_back(
        {layer.node().name(),
         {Named(layer.node().input(1), layer.Weights()), Named(layer.bias_name(), layer.Bias())}});
  }
  return rounded;
}

}  // namespace seam
