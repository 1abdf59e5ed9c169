#ifndef SEAM_DRIVERS_DRIVER_H_
#define SEAM_DRIVERS_DRIVER_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "runtime/device/device.h"
#include "runtime/pack/target.h"

namespace seam {

struct DeviceOptions {
  int cpu_threads_per_call = 1;
  absl::Duration timeout = absl::Seconds(30);  // Of one call to an accelerator.
};

// Everything that one vendor brings.
struct Driver {
  std::string device;
  std::vector<Target> targets;
  std::vector<std::string> extensions;  // Of its converted files.

  // UNAVAILABLE if this machine has no such device. Null: the driver can only plan and pack.
  absl::StatusOr<std::unique_ptr<Device>> (*open)(const DeviceOptions&) = nullptr;
};

}  // namespace seam

#endif  // SEAM_DRIVERS_DRIVER_H_
