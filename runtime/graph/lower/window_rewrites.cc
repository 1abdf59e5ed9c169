#include "runtime/graph/lower/window_rewrites.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "runtime/graph/shapes/windows.h"
#include "runtime/kernels/convert.h"

namespace seam {
namespace {

// Adds a node like `n`, for the caller to edit.
Node& AddCopyOf(const NodeView& n, Builder& b) {
  b.Op(n.op(), {n.node().input().begin(), n.node().input().end()},
       {n.node().attribute().begin(), n.node().attribute().end()});
  return b.fragment().nodes.back();
}

// Adds a copy of `n` whose only padding is that of the windows.
std::string AddWithPadding(const NodeView& n, Builder& b, const std::vector<Window>& windows) {
  std::vector<int64_t> pads;
  pads.reserve(2 * windows.size());
  for (const Window& window : windows) pads.push_back(window.before);
  for (const Window& window : windows) pads.push_back(window.after);
  Node& node = AddCopyOf(n, b);
  RemoveAttribute(node, "auto_pad");
  RemoveAttribute(node, "output_shape");
  SetAttribute(node, IntsAttribute("pads", pads));
  return node.output(0);
}

}  // namespace

bool WriteOutPadding(const NodeView& n, Builder& b) {
  const std::string mode = n.String("auto_pad", "NOTSET");
  std::optional<std::vector<Window>> windows = ReadWindows(n);
  if (mode == "NOTSET" || n.node().output_size() > 1 || !windows) return false;
  for (size_t i = 0; i < windows->size(); ++i) {
    Window& window = (*windows)[i];
    const DimExpr covered = (n.Out().extents()[i + 2].size - 1) * window.stride + window.span;
    const DimExpr overhang = mode == "VALID" ? 0 : covered - n.In(0).extents()[i + 2].size;
    const int64_t total = overhang.constant().value_or(-1);
    if (total < 0) return false;
    window.before = (total + (mode == "SAME_LOWER" ? 1 : 0)) / 2;
    window.after = total - window.before;
  }
  AddWithPadding(n, b, *windows);
  return true;
}

bool WriteOutTransposedPadding(const NodeView& n, Builder& b) {
  const std::optional<std::vector<Window>> windows = ReadTransposedWindows(n);
  if (!windows || (n.String("auto_pad", "NOTSET") == "NOTSET" && n.Ints("output_shape").empty()))
    return false;
  AddWithPadding(n, b, *windows);
  return true;
}

bool UnevenPaddingToSlice(const NodeView& n, Builder& b) {
  const std::optional<std::vector<Window>> windows = ReadTransposedWindows(n);
  const auto is_even = [](const Window& window) { return window.before == window.after; };
  if (!windows || std::ranges::all_of(*windows, is_even)) return false;
  std::vector<Window> even = *windows;
  for (Window& window : even) window.before = window.after = std::min(window.before, window.after);
  std::string result = AddWithPadding(n, b, even);
  for (int64_t i = 0; i < std::ssize(even); ++i) {
    const int64_t before = (*windows)[i].before - even[i].before;
    const int64_t after = (*windows)[i].after - even[i].after;
    if (before + after > 0)
      result = b.Slice(result, i + 2, before, after > 0 ? -after : Builder::kEnd);
  }
  return true;
}

bool WriteOutStrides(const NodeView& n, Builder& b) {
  if (FindAttribute(n.node(), "strides") != nullptr || n.node().output_size() > 1) return false;
  SetAttribute(AddCopyOf(n, b), IntsAttribute("strides", std::vector<int64_t>(n.Rank() - 2, 1)));
  return true;
}

bool WriteOutKernelShape(const NodeView& n, Builder& b) {
  const std::optional<Shape> weights = n.In(1).StaticShape();
  if (FindAttribute(n.node(), "kernel_shape") != nullptr || !weights) return false;
  SetAttribute(AddCopyOf(n, b), IntsAttribute("kernel_shape", std::span(*weights).subspan(2)));
  return true;
}

bool GlobalMaxPoolToReduction(const NodeView& n, Builder& b) {
  if (n.Rank() < 3) return false;
  std::vector<int64_t> axes(n.Rank() - 2);
  std::iota(axes.begin(), axes.end(), 2);
  b.WithAxes("ReduceMax", n.node().input(0), axes);
  return true;
}

bool LiftLineWindow(const NodeView& n, Builder& b) {
  if (n.Rank() != 3 || n.node().output_size() > 1) return false;
  constexpr int64_t kHeight[] = {2};
  std::vector<std::string> inputs(n.node().input().begin(), n.node().input().end());
  inputs[0] = b.WithAxes("Unsqueeze", inputs[0], kHeight);
  if (n.op().starts_with("Conv")) {
    if (n.In(1).constant == nullptr) return false;
    onnx::TensorProto& weights = b.fragment().constants.emplace_back(*n.In(1).constant);
    weights.add_dims(weights.dims(2));
    weights.set_dims(2, 1);
    weights.set_name(n.node().name() + "/weights");
    inputs[1] = weights.name();
  }
  Node& lifted = AddCopyOf(n, b);
  lifted.mutable_input()->Assign(inputs.begin(), inputs.end());
  for (const char* name :
       {"dilations", "kernel_shape", "output_padding", "output_shape", "strides"}) {
    const int64_t of_height = absl::string_view(name) == "output_padding" ? 0 : 1;
    if (!n.Ints(name).empty())
      SetAttribute(lifted, IntsAttribute(name, {{of_height, n.Ints(name)[0]}}));
  }
  if (const std::vector<int64_t> pads = n.Ints("pads"); !pads.empty())
    SetAttribute(lifted, IntsAttribute("pads", {{0, pads[0], 0, pads[1]}}));
  b.WithAxes("Squeeze", lifted.output(0), kHeight);
  return true;
}

bool LiftResize(const NodeView& n, Builder& b) {
  std::optional<std::vector<double>> scales = n.ConstantNumbers(2);
  if (n.opset() < 11 || n.Rank() != 3 || n.String("mode", "nearest") == "cubic" || !scales ||
      !n.Ints("axes").empty() || n.String("keep_aspect_ratio_policy", "stretch") != "stretch" ||
      n.String("coordinate_transformation_mode", "") == "tf_crop_and_resize")
    return false;
  const bool keeps_channels = std::ranges::equal(std::span(n.In(0).extents()).first(2),
                                                 std::span(n.Out().extents()).first(2));
  // At rank 4 the runtime interpolates only height and width.
  if (n.String("mode", "nearest") == "linear" && !keeps_channels) return false;
  constexpr int64_t kAddedAxis[] = {3};
  std::vector<std::string> inputs(n.node().input().begin(), n.node().input().end());
  if (!scales->empty()) inputs.resize(3);
  inputs[0] = b.WithAxes("Unsqueeze", inputs[0], kAddedAxis);
  // Before opset 13 an unused input must still be there.
  for (std::string& input : inputs) {
    if (input.empty() && b.opset() < 13) input = b.Constant(Tensor::Allocate(DType::kFloat32, {0}));
  }
  if (scales->empty()) {
    inputs[3] = b.Op("Concat", {inputs[3], b.Ints({{1}})}, {IntAttribute("axis", 0)});
  } else {
    scales->push_back(1);
    inputs[2] = b.Constant(FromNumbers(DType::kFloat32, {4}, *scales));
  }
  Node& lifted = AddCopyOf(n, b);
  lifted.mutable_input()->Assign(inputs.begin(), inputs.end());
  constexpr char kCoordinates[] = "coordinate_transformation_mode";
  SetAttribute(lifted, StringAttribute(kCoordinates, n.String(kCoordinates, "half_pixel")));
  b.WithAxes("Squeeze", lifted.output(0), kAddedAxis);
  return true;
}

}  // namespace seam
