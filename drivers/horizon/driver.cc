#include "drivers/horizon/driver.h"

#include "drivers/horizon/targets.h"

namespace seam {

Driver HorizonDriver() { return {.device = "horizon", .targets = HorizonTargets()}; }

}  // namespace seam
