#ifndef SEAM_DRIVERS_ASCEND_COMPILER_CONVERTER_H_
#define SEAM_DRIVERS_ASCEND_COMPILER_CONVERTER_H_

#include <memory>
#include <string>
#include <vector>

#include "runtime/converter/converter.h"

namespace seam {

// The names of the driver's own options.
inline constexpr char kAtcSoc[] = "soc";
inline constexpr char kAtcHostCpu[] = "host-cpu";
inline constexpr char kAtcAipp[] = "aipp";

// Drives atc for one family of chips, given by their names in --soc.
std::shared_ptr<const Converter> MakeAtcConverter(std::vector<std::string> chips,
                                                  ShapeSupport shapes);

}  // namespace seam

#endif  // SEAM_DRIVERS_ASCEND_COMPILER_CONVERTER_H_
