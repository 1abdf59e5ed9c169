#include "runtime/graph/shapes/windows.h"

#include <algorithm>

namespace seam {

std::optional<std::vector<Window>> ReadWindows(const NodeView& node) {
  const int axes = node.Rank() - 2;
  if (axes < 1) return std::nullopt;
  const std::vector<int64_t> kernel = node.Ints("kernel_shape");
  const std::vector<int64_t> ones(axes, 1);
  const std::vector<int64_t> pads = node.Ints("pads", std::vector<int64_t>(2 * ones.size()));
  std::vector<Window> windows;
  for (int i = 0; i < axes; ++i) {
    const int64_t size = kernel.empty() ? node.StaticSize(WeightsInput(node), i + 2) : kernel.at(i);
    windows.push_back({(size - 1) * node.Ints("dilations", ones).at(i) + 1,
                       node.Ints("strides", ones).at(i), pads.at(i), pads.at(axes + i)});
    if (size < 1 || windows.back().stride < 1) return std::nullopt;
  }
  return windows;
}

std::optional<std::vector<Window>> ReadTransposedWindows(const NodeView& node) {
  std::optional<std::vector<Window>> windows = ReadWindows(node);
  const std::string mode = node.String("auto_pad", "NOTSET");
  const std::vector<int64_t> wanted = node.Ints("output_shape");
  if (!windows || (mode == "NOTSET" && wanted.empty())) return windows;
  const int axes = static_cast<int>(windows->size());
  if (!wanted.empty() && std::ssize(wanted) < axes) return std::nullopt;
  const std::vector<int64_t> extra = node.Ints("output_padding", std::vector<int64_t>(axes));
  for (int i = 0; i < axes; ++i) {
    Window& window = (*windows)[i];
    const int64_t overhang = window.span + extra.at(i) - window.stride;
    int64_t total = mode.starts_with("SAME") ? std::max<int64_t>(overhang, 0) : 0;
    if (!wanted.empty()) {
      const int64_t size = node.StaticSize(0, i + 2);
      total = size * window.stride + overhang - wanted[wanted.size() - axes + i];
      if (size < 0 || total < 0) return std::nullopt;
    }
    window.before = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
    window.after = total - window.before;
  }
  return windows;
}

}  // namespace seam
