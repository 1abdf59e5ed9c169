#ifndef SEAM_RUNTIME_PACK_PACK_H_
#define SEAM_RUNTIME_PACK_PACK_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "onnx/onnx_pb.h"
#include "runtime/device/device.h"
#include "runtime/graph/options/pack_options.h"
#include "runtime/pack/packed.h"
#include "runtime/pack/partition.h"
#include "runtime/pack/plan_batching.h"

// Packing is a series of stages, each a function from one typed result to the next:
//
//   ModelProto -Simplify-> SimplifiedModel -PlanMerging-> BatchedModel -Partition-> Packed
//
// Before Partition, the BatchedModel has OutlineCalls or else PlanPadding.
// CheckBundle then compares the result with the original, and ConvertToGoal gives its device steps
// their files. The functions here run the stages in order.

namespace seam {

// A packed model, with what it takes to cut it again.
struct Packing {
  BatchedModel model;
  PackOptions options;    // They omit the rewrites that failed the check.
  report::Plan findings;  // What the check had to say. It is in `packed` too.
  Packed packed;
};

// If the bundle fails its check, this tries again without each kind of rewrite that it has.
absl::StatusOr<Packing> PackInStages(onnx::ModelProto model, const PackOptions& options,
                                     Device& cpu);

// The same for a caller that needs only the bundle, which is not converted.
absl::StatusOr<Packed> Pack(onnx::ModelProto model, const PackOptions& options, Device& cpu);

// Cuts the model again. That repeats no earlier stage, and no check.
absl::StatusOr<Packed> Repartition(const Packing& packing, const PartitionConstraints& constraints);

// An error if the bundle, which was cut from this packing of `original`, gives other answers.
absl::Status CheckAgain(const onnx::ModelProto& original, const Packing& packing,
                        const Bundle& bundle, Device& cpu);

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_PACK_H_
