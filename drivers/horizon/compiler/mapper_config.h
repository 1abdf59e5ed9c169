#ifndef SEAM_DRIVERS_HORIZON_COMPILER_MAPPER_CONFIG_H_
#define SEAM_DRIVERS_HORIZON_COMPILER_MAPPER_CONFIG_H_

#include "absl/status/statusor.h"
#include "drivers/interface/driver.h"

namespace seam {

// Reads a YAML file that was written for hb_mapper, and its calibration folders. See
// Driver::read_config.
absl::StatusOr<VendorConfig> ReadMapperConfig(const Path& file, const Path& folder);

}  // namespace seam

#endif  // SEAM_DRIVERS_HORIZON_COMPILER_MAPPER_CONFIG_H_
