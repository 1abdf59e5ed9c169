// Counting what a model computes, from its shapes or in a run.
#ifndef SEAM_RUNTIME_GRAPH_PARTITION_WORK_PROBE_H_
#define SEAM_RUNTIME_GRAPH_PARTITION_WORK_PROBE_H_

#include <map>
#include <optional>
#include <string>

#include "runtime/graph/passes/working_graph.h"

namespace seam {

// The multiply-adds of each node that sums products, over all trips of the loops around it, by the
// node's name. A count is empty if only a run can tell it.
using WorkCounts = std::map<std::string, std::optional<double>>;

WorkCounts CountWork(const WorkingGraph& working, const Analysis& analysis, const AxisSizes& sizes);

// A model with the working graph's inputs. It has one float64 output for each entry of CountWork,
// under the name that this gives for the node.
onnx::ModelProto MakeWorkProbe(const WorkingGraph& working, const Analysis& analysis,
                               std::map<std::string, std::string>& outputs);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_PARTITION_WORK_PROBE_H_
