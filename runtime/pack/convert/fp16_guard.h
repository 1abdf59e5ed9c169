#ifndef SEAM_RUNTIME_PACK_CONVERT_FP16_GUARD_H_
#define SEAM_RUNTIME_PACK_CONVERT_FP16_GUARD_H_

#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "runtime/bundle/bundle.h"
#include "runtime/device/device.h"
#include "runtime/pack/calibrate/calibration.h"

namespace seam {

// Which nodes must not compute in fp16, because a value could leave its range.

// Names of nodes in the bundle's device steps. With `calibration`, a value counts if it came within
// a factor of four of the limit. Without, the result of every sum, norm, Pow and Exp that the graph
// does not bound counts, and so does what is made of it.
absl::StatusOr<std::set<std::string>> NodesBeyondFp16(const Bundle& bundle,
                                                      const Calibration* calibration, Device& cpu);

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_CONVERT_FP16_GUARD_H_
