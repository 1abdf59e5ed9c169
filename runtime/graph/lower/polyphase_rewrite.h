#ifndef SEAM_RUNTIME_GRAPH_LOWER_POLYPHASE_REWRITE_H_
#define SEAM_RUNTIME_GRAPH_LOWER_POLYPHASE_REWRITE_H_

#include "runtime/graph/ir/builder.h"
#include "runtime/graph/shapes/node_view.h"

namespace seam {

// A 2-D ConvTranspose as a Conv that gives each phase of the stride its own channels, which are
// then interleaved. No product with an inserted zero is computed. See Rewrite.
bool ConvTransposeToPhases(const NodeView& n, Builder& b);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_LOWER_POLYPHASE_REWRITE_H_
