#ifndef SEAM_RUNTIME_GRAPH_PADDING_INNER_AXES_H_
#define SEAM_RUNTIME_GRAPH_PADDING_INNER_AXES_H_

#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/bundle/interface.h"
#include "runtime/graph/ir/axis_names.h"
#include "runtime/graph/passes/working_graph.h"

namespace seam {

// The buckets that the samples suggest for one size of a value of the main graph. It is null
// if there are no samples.
using BucketSampler = std::function<absl::StatusOr<std::vector<int64_t>>(const TensorPosition&)>;

// Gives names to sizes that arise inside the model, so that they can have buckets: to those that
// the user named as "tensor[position]", and to those that heavy work depends on, if they have a
// small bound or the sampler has buckets for them.
// Each is declared in the working graph's analysis options, at the value where it first appears.
// Returns their buckets.
absl::StatusOr<Buckets> NameInnerAxes(WorkingGraph& working, const Buckets& requested,
                                      const BucketSampler& sampler);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_PADDING_INNER_AXES_H_
