#include "drivers/horizon/driver.h"

#include "drivers/horizon/bpu.h"
#include "drivers/horizon/log_patterns.h"
#include "drivers/horizon/targets.h"

namespace seam {

Driver HorizonDriver() {
  return {.device = "horizon",
          .targets = HorizonTargets(),
          .extensions = {".bin", ".hbm"},
          .log_patterns = kHorizonLogPatterns,
          .open = OpenBpu};
}

}  // namespace seam
