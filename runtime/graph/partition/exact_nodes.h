#ifndef SEAM_RUNTIME_GRAPH_PARTITION_EXACT_NODES_H_
#define SEAM_RUNTIME_GRAPH_PARTITION_EXACT_NODES_H_

#include <set>

#include "runtime/graph/passes/working_graph.h"

namespace seam {

// The nodes that compute an index or a count. One step of fp16 or int8 would make that another
// index, and the host has to check it before a device may use it, so they run on the CPU.
//
// They are each Cast from floats to wide integers, the light float work that feeds nothing else,
// and the integer arithmetic that leads to a lookup.
std::set<const Node*> NodesThatComputeIndices(const WorkingGraph& working,
                                              const Analysis& analysis);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_PARTITION_EXACT_NODES_H_
