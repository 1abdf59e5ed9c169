#ifndef SEAM_DRIVERS_DRIVER_H_
#define SEAM_DRIVERS_DRIVER_H_

#include <memory>
#include <string>
#include <vector>

#include "runtime/device/device.h"
#include "runtime/pack/target.h"

namespace seam {

struct DeviceOptions {
  int cpu_threads_per_call = 1;
};

// Everything that one vendor brings.
struct Driver {
  std::string device;
  std::vector<Target> targets;

  // UNAVAILABLE if this machine has no such device. Null: the driver can only plan and pack.
  absl::StatusOr<std::unique_ptr<Device>> (*open)(const DeviceOptions&) = nullptr;
};

}  // namespace seam

#endif  // SEAM_DRIVERS_DRIVER_H_
