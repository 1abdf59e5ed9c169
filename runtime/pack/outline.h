#ifndef SEAM_RUNTIME_PACK_OUTLINE_H_
#define SEAM_RUNTIME_PACK_OUTLINE_H_

#include "absl/status/statusor.h"
#include "runtime/graph/options/pack_options.h"
#include "runtime/pack/plan_batching.h"

namespace seam {

// Divides a model into a program that each request runs by itself and the callees that requests
// share, if that is what lets it merge or stay on the device. It is so for a decoder with growing
// caches, and for a loop whose caches grow or whose requests may take unlike numbers of trips:
//
//   before;  Loop { head;  step;  rest };  after
//
// Each of `before`, `step` and `after` is then a callee, with its own padding. The model has had
// PlanMerging. If this returns false, it is as it was.
absl::StatusOr<bool> OutlineCalls(const PackOptions& options, BatchedModel& model);

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_OUTLINE_H_
