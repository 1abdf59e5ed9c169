#include "drivers/cpu/driver.h"

#include "drivers/cpu/cpu_device.h"

namespace seam {

Driver CpuDriver() {
  return {.device = "cpu",
          .targets = {{.name = "cpu", .device = "cpu"}},
          .open = [](const DeviceOptions& options) -> absl::StatusOr<std::unique_ptr<Device>> {
            return MakeCpuDevice(options.cpu_threads_per_call);
          }};
}

}  // namespace seam
