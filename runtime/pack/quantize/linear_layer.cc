#include "runtime/pack/quantize/linear_layer.h"

#include "runtime/kernels/convert.h"

namespace seam {

std::optional<LinearLayer> LinearLayer::Of(Node& node, const SegmentEditor& editor) {
  const NodeView view = editor.View(node);
  if (!IsOp(node, {"Conv", "Gemm", "MatMul"}) || !view.In(0).from_data || view.Rank() < 2)
    return std::nullopt;
  if (view.Int("transA", 0) != 0 || view.Float("alpha", 1) != 1 || view.Float("beta", 1) != 1)
    return std::nullopt;
  const bool is_convolution = view.op() == "Conv";
  const std::optional<Tensor> weights = editor.Floats(view.Input(1));
  if (!weights || weights->rank() != (is_convolution ? view.Rank() : 2)) return std::nullopt;

  LinearLayer layer;
  layer.node_ = &node;
  layer.last_node_ = &node;
  layer.rank_ = view.Rank();
  layer.shape_ = weights->shape();
  layer.has_outputs_first_ = is_convolution || view.Int("transB", 0) != 0;
  layer.groups_ = view.Int("group", 1);
  layer.inputs_ = layer.shape_[layer.has_outputs_first_ ? 1 : 0] * layer.groups_;
  layer.bias.resize(layer.shape_[layer.has_outputs_first_ ? 0 : 1]);
  if (!layer.ReadBias(editor)) return std::nullopt;
  layer.weights = ToNumbers(*weights);
  return layer;
}

bool LinearLayer::ReadBias(const SegmentEditor& editor) {
  if (IsOp(*node_, {"MatMul"})) {
    last_node_ = editor.SoleReader(node_->output(0), "Add");
    if (last_node_ == nullptr) return false;
    bias_input_ = last_node_->input(0) == node_->output(0) ? 1 : 0;
  }
  const std::string name = editor.View(*last_node_).Input(bias_input_);
  if (name.empty()) return true;
  const std::optional<Tensor> given = editor.Floats(name);
  if (!given || given->shape() != Shape{std::ssize(bias)}) return false;
  bias = ToNumbers(*given);
  return true;
}

size_t LinearLayer::OutputOf(size_t weight) const {
  return has_outputs_first_ ? weight / (weights.size() / outputs()) : weight % outputs();
}

size_t LinearLayer::InputOf(size_t weight) const {
  if (!has_outputs_first_) return weight / outputs();
  const size_t inputs_of_group = inputs_ / groups_;
  const size_t window = weights.size() / outputs() / inputs_of_group;
  const size_t group = OutputOf(weight) / (outputs() / groups_);
  return group * inputs_of_group + weight / window % inputs_of_group;
}

void LinearLayer::MapInput(const ChannelMap& map) {
  for (size_t i = 0; i < weights.size(); ++i) {
    const size_t input = InputOf(i);
    bias[OutputOf(i)] += weights[i] * map.shift[input];
    weights[i] *= map.scale[input];
  }
}

void LinearLayer::MapResult(const ChannelMap& map) {
  for (size_t i = 0; i < weights.size(); ++i) weights[i] *= map.scale[OutputOf(i)];
  for (size_t i = 0; i < bias.size(); ++i) bias[i] = bias[i] * map.scale[i] + map.shift[i];
}

Tensor LinearLayer::Weights() const { return FromNumbers(DType::kFloat32, shape_, weights); }

Tensor LinearLayer::Bias() const { return FromNumbers(DType::kFloat32, {std::ssize(bias)}, bias); }

void LinearLayer::Store(SegmentEditor& editor) const {
  Builder& builder = editor.Before(*node_);
  node_->set_input(1, builder.Constant(Weights()));
  if (last_node_->input_size() == bias_input_) last_node_->add_input();
  last_node_->set_input(bias_input_, builder.Constant(Bias()));
}

}  // namespace seam
