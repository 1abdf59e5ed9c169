#ifndef SEAM_RUNTIME_GRAPH_SHAPES_MOVED_SIZES_H_
#define SEAM_RUNTIME_GRAPH_SHAPES_MOVED_SIZES_H_

#include "runtime/graph/shapes/ort_inference.h"
#include "runtime/graph/shapes/rule.h"

namespace seam {

// If the node only moves the elements of tensors that hold sizes, gives its outputs their sizes.
// The runtime runs the node on the elements' serial numbers, so no rule repeats what it does. The
// node's rule has given the outputs their shapes.
void FollowMovedSizes(RuleContext& c, OrtInference& ort);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_SHAPES_MOVED_SIZES_H_
