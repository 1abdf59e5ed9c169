#include "drivers/horizon/driver.h"

#include "drivers/horizon/common/log_patterns.h"
#include "drivers/horizon/compiler/mapper_config.h"
#include "drivers/horizon/compiler/targets.h"
#include "drivers/horizon/runtime/bpu.h"

namespace seam {

Driver HorizonDriver() {
  return {.device = "horizon",
          .targets = HorizonTargets(),
          .extensions = {".bin", ".hbm"},
          .log_patterns = kHorizonLogPatterns,
          .open = OpenBpu,
          .read_config = ReadMapperConfig};
}

}  // namespace seam
