#ifndef SEAM_RUNTIME_GRAPH_LOWER_SCATTER_REWRITE_H_
#define SEAM_RUNTIME_GRAPH_LOWER_SCATTER_REWRITE_H_

#include "runtime/graph/ir/builder.h"
#include "runtime/graph/shapes/node_view.h"

namespace seam {

// A ScatterND whose constant indices fill a box, as x[:, 3:5] = y does, becomes Slices and Concats.
// See Rewrite.
bool ScatterToConcat(const NodeView& n, Builder& b);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_LOWER_SCATTER_REWRITE_H_
