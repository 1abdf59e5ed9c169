#ifndef SEAM_DRIVERS_HORIZON_RUNTIME_BPU_H_
#define SEAM_DRIVERS_HORIZON_RUNTIME_BPU_H_

#include <memory>
#include <string>

#include "runtime/device/device.h"

namespace seam {

// The BPU of an RDK board, through the board's libdnn.so.
absl::StatusOr<std::unique_ptr<Device>> OpenBpu(const DeviceOptions& options);

absl::StatusOr<std::unique_ptr<Device>> OpenBpuThrough(const std::string& library,
                                                       const DeviceOptions& options = {});

}  // namespace seam

#endif  // SEAM_DRIVERS_HORIZON_RUNTIME_BPU_H_
