#ifndef SEAM_RUNTIME_PACK_COUNT_WORKLOAD_H_
#define SEAM_RUNTIME_PACK_COUNT_WORKLOAD_H_

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/graph/partition/steps.h"
#include "runtime/pack/plan_batching.h"
#include "runtime/pack/work_shares.h"

namespace seam {

// The workload of a partitioned model, by its target's table. `inside` is from WriteSteps.
Workload CountWorkload(const BatchedModel& model, Placement& placement,
                       const std::map<std::string, std::string>& inside, const Buckets& buckets);

// Runs the samples through the bundle on the CPU, for Workload::fallbacks. All device steps count
// as fallen back for a sample that the bundle refuses.
absl::StatusOr<std::vector<std::set<std::string>>> FindFallbacks(const Bundle& bundle,
                                                                 std::span<const Path> samples,
                                                                 Device& cpu);

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_COUNT_WORKLOAD_H_
