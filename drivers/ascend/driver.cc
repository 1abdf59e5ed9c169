#include "drivers/ascend/driver.h"

#include "drivers/ascend/targets.h"

namespace seam {

Driver AscendDriver() { return {.device = "ascend", .targets = AscendTargets()}; }

}  // namespace seam
