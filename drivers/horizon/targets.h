#ifndef SEAM_DRIVERS_HORIZON_TARGETS_H_
#define SEAM_DRIVERS_HORIZON_TARGETS_H_

#include <vector>

#include "runtime/pack/target.h"

namespace seam {

std::vector<Target> HorizonTargets();

}  // namespace seam

#endif  // SEAM_DRIVERS_HORIZON_TARGETS_H_
