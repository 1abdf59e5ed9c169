#ifndef SEAM_RUNTIME_GRAPH_BATCHING_OPEN_BATCH_H_
#define SEAM_RUNTIME_GRAPH_BATCHING_OPEN_BATCH_H_

#include <optional>
#include <string>

#include "runtime/bundle/interface.h"
#include "runtime/graph/passes/working_graph.h"

namespace seam {

// If `buckets` gives "x[0]" more than one row although the model fixes it at 1, makes the first
// axis of that input variable, and takes the 1 out of the constants that hold it. At one row the
// model is still the same. Whether it is right at more is for the proof of merging to say.
//
// If the user names only one input, all that have the same one row are opened with it. Returns the
// user's spelling of the axis.
std::optional<std::string> OpenBatch(const Buckets& buckets, WorkingGraph& working);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_BATCHING_OPEN_BATCH_H_
