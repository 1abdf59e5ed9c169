#ifndef SEAM_RUNTIME_GRAPH_LOWER_CPU_SPELLING_H_
#define SEAM_RUNTIME_GRAPH_LOWER_CPU_SPELLING_H_

#include "runtime/graph/ir/builder.h"
#include "runtime/graph/shapes/node_view.h"

namespace seam {

// The node as a CPU step is to run it: itself, or other nodes that ONNX Runtime runs much faster.
Fragment SpellForCpu(const NodeView& node);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_LOWER_CPU_SPELLING_H_
