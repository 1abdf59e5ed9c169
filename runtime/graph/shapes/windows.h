#ifndef SEAM_RUNTIME_GRAPH_SHAPES_WINDOWS_H_
#define SEAM_RUNTIME_GRAPH_SHAPES_WINDOWS_H_

#include <optional>
#include <vector>

#include "runtime/graph/shapes/node_view.h"

namespace seam {

// How a Conv or a pool slides along one of the axes after batch and channels.
struct Window {
  int64_t span;  // The kernel with its dilation.
  int64_t stride;
  int64_t before;  // The explicit padding.
  int64_t after;
};

// One for each such axis. Empty if the kernel is not known.
std::optional<std::vector<Window>> ReadWindows(const NodeView& node);

// The same for a ConvTranspose, with the padding that auto_pad or output_shape stands for. Empty if
// that varies.
std::optional<std::vector<Window>> ReadTransposedWindows(const NodeView& node);

// Of any kind of convolution.
inline int WeightsInput(const NodeView& node) { return node.op() == "QLinearConv" ? 3 : 1; }

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_SHAPES_WINDOWS_H_
