#ifndef SEAM_DRIVERS_HORIZON_CONVERTER_H_
#define SEAM_DRIVERS_HORIZON_CONVERTER_H_

#include <memory>
#include <string>

#include "runtime/pack/convert/converter.h"

namespace seam {

// hb_compile for a Nash architecture, and hb_mapper for the others.
std::shared_ptr<const Converter> MakeHorizonConverter(std::string march);

}  // namespace seam

#endif  // SEAM_DRIVERS_HORIZON_CONVERTER_H_
