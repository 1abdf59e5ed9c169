#ifndef SEAM_RUNTIME_PACK_QUANTIZE_LINEAR_LAYER_H_
#define SEAM_RUNTIME_PACK_QUANTIZE_LINEAR_LAYER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/pack/quantize/segment_editor.h"

namespace seam {

// x * scale + shift, with one of each for every channel.
struct ChannelMap {
  // The map that changes nothing.
  explicit ChannelMap(size_t channels) : scale(channels, 1), shift(channels, 0) {}

  std::vector<double> scale;
  std::vector<double> shift;
};

// A copy of the constant weights and the bias of a Conv, a Gemm, or a MatMul with the Add after it.
class LinearLayer {
 public:
  static constexpr absl::string_view kOps = "Conv Gemm MatMul";

  // Nothing if the node is no such layer.
  static std::optional<LinearLayer> Of(Node& node, const SegmentEditor& editor);

  Node& node() const { return *node_; }
  Node& last_node() const { return *last_node_; }  // It adds the bias, and gives the result.

  // These two describe both the input and the result.
  int rank() const { return rank_; }
  int channel_axis() const { return IsOp(*node_, {"Conv"}) ? 1 : rank_ - 1; }

  size_t inputs() const { return inputs_; }
  size_t outputs() const { return bias.size(); }
  bool is_depthwise() const { return groups_ == inputs_; }

  // So many weights in a row connect the same two channels.
  size_t window() const { return weights.size() / outputs() / (inputs_ / groups_); }

  // The channels that the weight with this index connects.
  size_t InputOf(size_t weight) const;
  size_t OutputOf(size_t weight) const;

  // Makes the layer apply a map to its input, padding included, or to its result.
  void MapInput(const ChannelMap& map);
  void MapResult(const ChannelMap& map);

  Tensor Weights() const;
  Tensor Bias() const;

  // The constant that the last node adds. Only a stored layer is sure to have one.
  const std::string& bias_name() const { return last_node_->input(bias_input_); }

  // Gives the nodes the weights and the bias as constants of their own.
  void Store(SegmentEditor& editor) const;

  std::vector<double> weights;
  std::vector<double> bias;

 private:
  LinearLayer() = default;

  bool ReadBias(const SegmentEditor& editor);

  Node* node_ = nullptr;
  Node* last_node_ = nullptr;
  int bias_input_ = 2;  // Of the last node.
  int rank_ = 0;
  Shape shape_;
  bool has_outputs_first_ = true;
  size_t inputs_ = 0;
  size_t groups_ = 1;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_QUANTIZE_LINEAR_LAYER_H_
