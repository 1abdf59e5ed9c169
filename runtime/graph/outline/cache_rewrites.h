#ifndef SEAM_RUNTIME_GRAPH_OUTLINE_CACHE_REWRITES_H_
#define SEAM_RUNTIME_GRAPH_OUTLINE_CACHE_REWRITES_H_

#include <optional>

#include "runtime/graph/passes/working_graph.h"
#include "runtime/graph/shapes/node_view.h"

// Rewrites for a graph that runs once for each trip or step, so that requests whose caches have
// unlike lengths can share a run, and no cache is copied. Each may leave dead nodes behind.

namespace seam {

// The axis along which the node gives one of the graph's inputs, with something appended, as one of
// its outputs. That axis is among the graph's growing ones.
std::optional<int> AxisOfAppending(const NodeView& node, const WorkingGraph& working);

// Has a MatMul that reads such a cache multiply the old part and the new one separately:
//
//   q @ Concat(old, new)^T = Concat(q @ old^T, q @ new^T)
//   w @ Concat(old, new)   = w[..., :past] @ old + w[..., past:] @ new
void MultiplyCachesInParts(WorkingGraph& working);

// Replaces a ScatterND that writes one position of every row, x[:, i] = y, with a Where.
void ScatterBySelecting(WorkingGraph& working);

// Replaces each Slice that takes all of its input. Every layer cuts the mask to its own length, and
// would otherwise have a mask of its own.
void DropIdleSlices(WorkingGraph& working);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_OUTLINE_CACHE_REWRITES_H_
