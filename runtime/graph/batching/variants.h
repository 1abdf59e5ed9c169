// Choosing the shapes that each device step is converted for.
#ifndef SEAM_RUNTIME_GRAPH_BATCHING_VARIANTS_H_
#define SEAM_RUNTIME_GRAPH_BATCHING_VARIANTS_H_

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "runtime/graph/batching/axes.h"
#include "runtime/graph/partition/steps.h"

namespace seam {

// The buckets of an axis for which the user gave none: those of the `samples`, or 1 for the batch.
// Empty for any other axis.
std::vector<int64_t> DefaultBuckets(const std::string& axis, std::span<const AxisSizes> samples,
                                    const Interface& interface, const std::string& row_axis);

// Gives its default buckets to each axis that a device step needs and that has none. Returns the
// axes that are still without.
std::vector<std::string> CompleteBuckets(std::span<const DeviceStep> steps,
                                         std::span<const AxisSizes> samples,
                                         const Interface& interface, const std::string& row_axis,
                                         Buckets& buckets);

// One variant for each combination of the step's axes' buckets, or one for the whole range.
absl::Status AddVariants(const DeviceStep& step, const Buckets& buckets, ShapeSupport support);

// The axes along which most sizes would fit no variant of some step.
AxisSet AxesMostlyOnCpu(std::span<const DeviceStep> steps, const manifest::Batching& batching,
                        const AxisSet& input_axes, const Buckets& buckets);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_BATCHING_VARIANTS_H_
