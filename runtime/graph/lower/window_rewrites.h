// Other spellings of convolutions, pools and Resize. See Rewrite.
#ifndef SEAM_RUNTIME_GRAPH_LOWER_WINDOW_REWRITES_H_
#define SEAM_RUNTIME_GRAPH_LOWER_WINDOW_REWRITES_H_

#include "runtime/graph/ir/builder.h"
#include "runtime/graph/shapes/node_view.h"

namespace seam {

bool WriteOutPadding(const NodeView& n, Builder& b);
bool WriteOutStrides(const NodeView& n, Builder& b);
bool WriteOutKernelShape(const NodeView& n, Builder& b);
bool WriteOutTransposedPadding(const NodeView& n, Builder& b);
bool UnevenPaddingToSlice(const NodeView& n, Builder& b);
bool GlobalMaxPoolToReduction(const NodeView& n, Builder& b);
bool LiftLineWindow(const NodeView& n, Builder& b);
bool LiftResize(const NodeView& n, Builder& b);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_LOWER_WINDOW_REWRITES_H_
