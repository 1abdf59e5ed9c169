#ifndef SEAM_DRIVERS_CPU_CPU_DEVICE_H_
#define SEAM_DRIVERS_CPU_CPU_DEVICE_H_

#include <memory>

#include "runtime/device/device.h"

namespace seam {

// ONNX Runtime, which covers every operator. A call to a segment uses up to `threads_per_call`
// threads, as far as other calls leave them idle. The first device sets that
// number for the process.
std::unique_ptr<Device> MakeCpuDevice(int threads_per_call);

}  // namespace seam

#endif  // SEAM_DRIVERS_CPU_CPU_DEVICE_H_
