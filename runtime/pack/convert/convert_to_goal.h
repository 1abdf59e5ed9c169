#ifndef SEAM_RUNTIME_PACK_CONVERT_CONVERT_TO_GOAL_H_
#define SEAM_RUNTIME_PACK_CONVERT_CONVERT_TO_GOAL_H_

#include "absl/status/statusor.h"
#include "runtime/pack/convert/convert_bundle.h"
#include "runtime/pack/plan_batching.h"

namespace seam {

// The last stage of packing. Converts, measures the result on samples that it holds back, and while
// that misses the options' goal widens some nodes and converts again. The bundle gets the noise
// that was measured, and its plan the accuracy.
absl::StatusOr<ConversionOutcome> ConvertToGoal(const Packed& packed, const BatchedModel& model,
                                                ConversionContext context);

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_CONVERT_CONVERT_TO_GOAL_H_
