#ifndef SEAM_DRIVERS_CPU_CPU_DEVICE_H_
#define SEAM_DRIVERS_CPU_CPU_DEVICE_H_

#include <memory>

#include "runtime/device/device.h"

namespace seam {

// ONNX Runtime, which covers every operator. Each call to a segment uses `threads_per_call`
// threads.
std::unique_ptr<Device> MakeCpuDevice(int threads_per_call);

}  // namespace seam

#endif  // SEAM_DRIVERS_CPU_CPU_DEVICE_H_
