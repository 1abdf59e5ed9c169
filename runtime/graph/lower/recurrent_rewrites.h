#ifndef SEAM_RUNTIME_GRAPH_LOWER_RECURRENT_REWRITES_H_
#define SEAM_RUNTIME_GRAPH_LOWER_RECURRENT_REWRITES_H_

#include <cstdint>
#include <string>

#include "runtime/graph/ir/builder.h"
#include "runtime/graph/shapes/node_view.h"

namespace seam {

// One direction's part of a GRU's, an LSTM's or an RNN's weights or initial state.
std::string PartOfDirection(const NodeView& node, int input, int64_t direction, Builder& builder);

// Runs each direction forwards, over a reversed input where need be. See Rewrite.
bool RunDirectionsForwards(const NodeView& n, Builder& b);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_LOWER_RECURRENT_REWRITES_H_
