#include "runtime/graph/batching/open_batch.h"

#include <algorithm>
#include <vector>

#include "runtime/graph/ir/axis_names.h"
#include "runtime/graph/passes/replace_nodes.h"

namespace seam {
namespace {

std::string FirstAxisOf(const onnx::ValueInfoProto& input) {
  return TensorPosition{input.name(), 0}.ToString();
}

bool HasOneRow(const onnx::ValueInfoProto& input) {
  const auto& dims = input.type().tensor_type().shape().dim();
  return !dims.empty() && dims[0].dim_value() == 1;
}

// The rows are taken to lie outermost in the result, so its first size is what grows with them.
std::optional<std::vector<std::string>> OpenReshape(const NodeView& reshape, Builder& builder) {
  std::optional<std::vector<int64_t>> shape = reshape.ConstantInts(1);
  if (!shape || shape->empty() || shape->front() < 1 || !reshape.Out().shape) return std::nullopt;
  if (const std::optional<Shape> whole = reshape.Out().StaticShape()) {
    shape->assign(whole->begin(), whole->end());
    shape->front() = -1;
  } else if (shape->front() == 1 && reshape.StaticSize(0, 0) == 1) {
    shape->front() = 0;
  } else {
    return std::nullopt;
  }
  return {{builder.Reshape(reshape.Input(0), *shape)}};
}

std::optional<std::vector<std::string>> OpenResize(const NodeView& resize, Builder& builder) {
  constexpr int kSizes = 3;
  const std::optional<std::vector<int64_t>> sizes = resize.ConstantInts(kSizes);
  if (!sizes || sizes->empty() || sizes->front() != 1 || resize.StaticSize(0, 0) != 1 ||
      !resize.Ints("axes").empty())
    return std::nullopt;
  const std::string rest = builder.Ints(std::span(*sizes).subspan(1));
  const std::string all = builder.Concat({builder.SizeOfAxis(resize.Input(0), 0), rest}, 0);
  return builder.Copy(resize.node(), {resize.Input(0), resize.Input(1), resize.Input(2), all});
}

// A constant part, such as a transformer's class token, is repeated for each row.
std::optional<std::vector<std::string>> OpenConcat(const NodeView& concat, Builder& builder) {
  std::vector<std::string> parts(concat.node().input().begin(), concat.node().input().end());
  std::vector<int> constants;
  std::string data;
  for (int input = 0; input < concat.inputs(); ++input) {
    if (concat.StaticSize(input, 0) != 1) return std::nullopt;
    if (concat.In(input).from_data) {
      data = parts[input];
    } else {
      constants.push_back(input);
    }
  }
  if (constants.empty() || concat.Axis(0) == 0) return std::nullopt;
  const std::string ones = builder.Ints(std::vector<int64_t>(concat.Rank() - 1, 1));
  const std::string rows = builder.Concat({builder.SizeOfAxis(data, 0), ones}, 0);
  for (const int input : constants) parts[input] = builder.Op("Expand", {parts[input], rows});
  return builder.Copy(concat.node(), parts);
}

std::optional<Replacement> OpenNode(const NodeView& node, Builder& builder) {
  if (!node.Out().from_data) return std::nullopt;
  std::optional<std::vector<std::string>> results;
  if (IsOp(node.node(), {"Reshape"})) results = OpenReshape(node, builder);
  if (IsOp(node.node(), {"Resize"})) results = OpenResize(node, builder);
  if (IsOp(node.node(), {"Concat"})) results = OpenConcat(node, builder);
  return results ? std::optional(Replacement{*results}) : std::nullopt;
}

// An analysis needs every variable axis to have a name.
Analysis AnalyzeAtOneRow(WorkingGraph& working) {
  const auto inputs = working.graph().input();
  for (onnx::ValueInfoProto& input : *working.graph().mutable_input()) {
    if (!input.type().tensor_type().has_shape()) continue;
    size_t position = 0;
    for (auto& dim : *input.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim()) {
      const std::string name = AxisName(TensorPosition{input.name(), position++}.ToString());
      if (!dim.has_dim_value() || dim.dim_value() < 0) dim.set_dim_param(name);
    }
  }
  Analysis analysis = working.Analyze();
  *working.graph().mutable_input() = inputs;
  return analysis;
}

}  // namespace

std::optional<std::string> OpenBatch(const Buckets& buckets, WorkingGraph& working) {
  const auto is_named = [&](const onnx::ValueInfoProto& input) {
    return HasOneRow(input) && buckets.contains(FirstAxisOf(input));
  };
  const auto first = std::ranges::find_if(working.graph().input(), is_named);
  if (first == working.graph().input().end()) return std::nullopt;
  std::string spelling = FirstAxisOf(*first);
  const bool opens_all = std::ranges::count_if(working.graph().input(), is_named) == 1;

  ReplaceNodes(working, AnalyzeAtOneRow(working), OpenNode);
  for (onnx::ValueInfoProto& input : *working.graph().mutable_input()) {
    const bool has_more_axes = input.type().tensor_type().shape().dim_size() > 1;
    if (!is_named(input) && !(opens_all && has_more_axes && HasOneRow(input))) continue;
    auto& shape = *input.mutable_type()->mutable_tensor_type()->mutable_shape();
    shape.mutable_dim(0)->set_dim_param("opened_batch");
  }
  // The runtime would hold the results to the shapes that they had.
  for (onnx::ValueInfoProto& output : *working.graph().mutable_output()) {
    if (output.type().has_tensor_type())
      output.mutable_type()->mutable_tensor_type()->clear_shape();
  }
  return spelling;
}

}  // namespace seam
