#ifndef SEAM_RUNTIME_PACK_SELF_CHECK_H_
#define SEAM_RUNTIME_PACK_SELF_CHECK_H_

#include <span>

#include "runtime/batch/model.h"
#include "runtime/device/device.h"

namespace seam {

// Runs the bundle on the CPU beside the original model, on `samples` or else on made-up inputs.
// A difference is an error. If nothing could be compared, the result says why; otherwise it is
// empty.
absl::StatusOr<std::string> CheckBundle(const Bundle& bundle, Segment& original,
                                        std::span<const Path> samples, Device& cpu);

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_SELF_CHECK_H_
