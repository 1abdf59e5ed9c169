#include "drivers/registry.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "drivers/ascend/driver.h"
#include "drivers/cpu/driver.h"
#include "drivers/horizon/driver.h"
#include "drivers/mslite/driver.h"

namespace seam {

std::span<const Driver> AllDrivers() {
  static const auto& drivers =
      *new std::vector{CpuDriver(), AscendDriver(), HorizonDriver(), MsliteDriver()};
  return drivers;
}

const Driver* DriverOfFile(const Path& path) {
  for (const Driver& driver : AllDrivers()) {
    if (std::ranges::count(driver.extensions, path.extension().string()) > 0) return &driver;
  }
  return nullptr;
}

absl::StatusOr<const Target*> FindTarget(absl::string_view name) {
  std::vector<std::string> names;
  for (const Driver& driver : AllDrivers()) {
    for (const Target& target : driver.targets) {
      if (target.name == name) return &target;
      names.push_back(target.name);
    }
  }
  return InvalidArgument("unknown target '", name, "'; choose from ", absl::StrJoin(names, ", "));
}

absl::StatusOr<std::unique_ptr<Device>> OpenDevice(absl::string_view name,
                                                   const DeviceOptions& options) {
  std::vector<std::string> names;
  for (const Driver& driver : AllDrivers()) {
    names.push_back(driver.device);
    if (driver.device != name) continue;
    if (driver.open == nullptr)
      return absl::UnavailableError(
          absl::StrCat("this Seam can pack for ", name, " but cannot run on it"));
    return driver.open(options);
  }
  return InvalidArgument("unknown device '", name, "'; choose from ", absl::StrJoin(names, ", "));
}

}  // namespace seam
