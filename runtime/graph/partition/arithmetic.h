#ifndef SEAM_RUNTIME_GRAPH_PARTITION_ARITHMETIC_H_
#define SEAM_RUNTIME_GRAPH_PARTITION_ARITHMETIC_H_

#include "runtime/graph/passes/working_graph.h"

namespace seam {

// The whole model's estimated arithmetic at these sizes: its multiply-adds, and one operation for
// each element of any other layer. A size that only a run can tell counts as one, as does a loop.
double TotalOperations(const WorkingGraph& working, const Analysis& analysis,
                       const AxisSizes& sizes);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_PARTITION_ARITHMETIC_H_
