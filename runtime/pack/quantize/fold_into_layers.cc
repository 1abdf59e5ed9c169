#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/base/status.h"
#include "runtime/kernels/convert.h"
#include "runtime/pack/quantize/channel_probe.h"
#include "runtime/pack/quantize/linear_layer.h"
#include "runtime/pack/quantize/rewrites.h"

namespace seam {
namespace {

constexpr absl::string_view kMappingOps = "Add BatchNormalization Div Mul Sub";

// A constant's number for each channel of the layer's tensors, if it varies along no other axis.
std::optional<std::vector<double>> ByChannel(const std::optional<Tensor>& constant,
                                             const LinearLayer& layer, size_t channels) {
  if (!constant || constant->rank() > layer.rank()) return std::nullopt;
  std::vector<double> numbers = ToNumbers(*constant);
  if (numbers.size() == 1) return std::vector(channels, numbers.front());
  const int axis = layer.channel_axis() - (layer.rank() - constant->rank());
  if (axis < 0 || constant->shape()[axis] != constant->size() || numbers.size() != channels)
    return std::nullopt;
  return numbers;
}

std::optional<ChannelMap> MapOfNorm(const SegmentEditor& editor, const Node& node,
                                    size_t channels) {
  std::vector<std::vector<double>> parameters;
  for (int input = 1; input < node.input_size(); ++input) {
    const std::optional<Tensor> constant = editor.Floats(node.input(input));
    if (!constant || std::cmp_not_equal(constant->size(), channels)) return std::nullopt;
    parameters.push_back(ToNumbers(*constant));
  }
  const std::vector<double>& means = parameters[2];
  const std::vector<double>& variances = parameters[3];
  const double epsilon = editor.View(node).Float("epsilon", 1e-5F);
  ChannelMap map(channels);
  for (size_t i = 0; i < channels; ++i) {
    map.scale[i] = parameters[0][i] / std::sqrt(variances[i] + epsilon);
    map.shift[i] = parameters[1][i] - means[i] * map.scale[i];
  }
  return map;
}

// The input of one of the kMappingOps that it maps.
int MappedInput(const SegmentEditor& editor, const Node& node) {
  return IsOp(node, {"Add", "Mul"}) && !editor.View(node).In(0).from_data ? 1 : 0;
}

// What a node does to a tensor beside the layer that has so many channels.
std::optional<ChannelMap> MapOf(const SegmentEditor& editor, const Node& node,
                                const LinearLayer& layer, size_t channels) {
  const NodeView view = editor.View(node);
  const int mapped = MappedInput(editor, node);
  if (view.In(mapped).shape != view.Out().shape || node.output_size() != 1) return std::nullopt;
  if (IsOp(node, {"BatchNormalization"}))
    return layer.channel_axis() == 1 ? MapOfNorm(editor, node, channels) : std::nullopt;
  const auto numbers = ByChannel(editor.Floats(node.input(1 - mapped)), layer, channels);
  if (!numbers) return std::nullopt;
  ChannelMap map(channels);
  for (size_t i = 0; i < channels; ++i) {
    const double number = (*numbers)[i];
    if (view.op() == "Add") map.shift[i] = number;
    if (view.op() == "Sub") map.shift[i] = -number;
    if (view.op() == "Mul") map.scale[i] = number;
    if (view.op() == "Div") map.scale[i] = 1 / number;
    if (!std::isfinite(map.scale[i] + map.shift[i])) return std::nullopt;
  }
  return map;
}

// The maps that lead to a layer, as one.
struct InputMap {
  Node* reader;
  std::string source;
  ChannelMap map;
  std::optional<double> padding;  // For a convolution whose zeros stand for another number there.
};

// A segment's input keeps its map, since the device may be the one that normalises it.
InputMap FindInputMap(const SegmentEditor& editor, const LinearLayer& layer) {
  InputMap found{&layer.node(), layer.node().input(0), ChannelMap(layer.inputs())};
  while (const Node* node = editor.Producer(found.source, kMappingOps)) {
    if (editor.SoleReader(found.source, absl::StrCat(kMappingOps, " ", LinearLayer::kOps)) ==
        nullptr)
      break;
    const std::optional<ChannelMap> earlier = MapOf(editor, *node, layer, layer.inputs());
    const std::string& source = node->input(MappedInput(editor, *node));
    const auto& inputs = editor.working().graph().input();
    const bool adds_bias = editor.Producer(source, "MatMul") != nullptr;
    if (!earlier || adds_bias ||
        std::ranges::count(inputs, source, &onnx::ValueInfoProto::name) > 0)
      break;
    for (size_t i = 0; i < layer.inputs(); ++i) {
      found.map.shift[i] += found.map.scale[i] * earlier->shift[i];
      found.map.scale[i] *= earlier->scale[i];
    }
    found.source = source;
  }
  return found;
}

// Returns false if the layer pads, and no single number could take the place of its zeros.
bool ChoosePadding(const NodeView& layer, InputMap& found) {
  const auto is_zero = [](auto number) { return number == 0; };
  if (std::ranges::all_of(found.map.shift, is_zero)) return true;
  if (layer.String("auto_pad", "NOTSET") != "NOTSET") return false;
  if (std::ranges::all_of(layer.Ints("pads"), is_zero)) return true;
  const auto is_uniform = [](const std::vector<double>& numbers) {
    return std::ranges::count(numbers, numbers.front()) == std::ssize(numbers);
  };
  found.padding = -found.map.shift.front() / found.map.scale.front();
  return layer.Rank() == 4 && is_uniform(found.map.scale) && is_uniform(found.map.shift);
}

void PadExplicitly(SegmentEditor& editor, Node& convolution, double padding) {
  const std::vector<int64_t> pads = editor.View(convolution).Ints("pads");
  Builder& builder = editor.Before(convolution);
  const std::string amounts = builder.Ints({{0, 0, pads[0], pads[1], 0, 0, pads[2], pads[3]}});
  const std::string number = builder.Scalar(DType::kFloat32, padding);
  convolution.set_input(0, builder.Op("Pad", {convolution.input(0), amounts, number}));
  SetAttribute(convolution, IntsAttribute("pads", {{0, 0, 0, 0}}));
}

}  // namespace

void FoldIntoProducers(SegmentEditor& editor) {
  for (Node& node : editor.nodes()) {
    std::optional<LinearLayer> layer = LinearLayer::Of(node, editor);
    if (!layer) continue;
    Node& last = layer->last_node();
    while (Node* reader = editor.SoleReader(last.output(0), kMappingOps)) {
      const std::optional<ChannelMap> map = MapOf(editor, *reader, *layer, layer->outputs());
      if (!map) break;
      layer->MapResult(*map);
      std::swap(*last.mutable_output(0), *reader->mutable_output(0));
      reader->clear_input();
    }
    layer->Store(editor);
  }
}

absl::Status FoldIntoReaders(SegmentEditor& editor, std::span<const NamedValues> samples) {
  std::vector<InputMap> maps;
  ChannelProbe probe(editor.working());
  for (Node& node : editor.nodes()) {
    const std::optional<LinearLayer> layer = LinearLayer::Of(node, editor);
    if (!layer) continue;
    InputMap found = FindInputMap(editor, *layer);
    if (found.source == node.input(0) || !ChoosePadding(editor.View(node), found)) continue;
    if (found.padding) probe.Watch(found.source, layer->rank(), layer->channel_axis());
    maps.push_back(std::move(found));
  }
  SEAM_ASSIGN_OR_RETURN(const std::vector<ChannelStatistics> sources, probe.Run(samples));
  auto source = sources.begin();
  for (const InputMap& found : maps) {
    if (found.padding) {
      const double peak = std::ranges::max(source->peaks);
      ++source;
      // The padding gets the scale of its tensor, which calibration may narrow.
      if (!(std::abs(*found.padding) <= peak / 2)) continue;
    }
    LinearLayer layer = Present(LinearLayer::Of(*found.reader, editor));
    layer.MapInput(found.map);
    layer.Store(editor);
    found.reader->set_input(0, found.source);
    if (found.padding) PadExplicitly(editor, *found.reader, *found.padding);
  }
  return absl::OkStatus();
}

}  // namespace seam
