#ifndef SEAM_RUNTIME_BUNDLE_VALUE_NAMES_H_
#define SEAM_RUNTIME_BUNDLE_VALUE_NAMES_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "absl/strings/string_view.h"

namespace seam {

// In references and reports, a value inside loops has a trip for each of them after its name,
// outermost first, as in "state@2@0". The step of a sequence counts as the outermost trip.
std::string NameOnTrip(absl::string_view name, std::span<const int64_t> trips);

// Such a name without its trips.
absl::string_view WithoutTrips(absl::string_view name);

// The outermost trip of such a name, if it has one.
std::optional<int64_t> FirstTripOf(absl::string_view name);

}  // namespace seam

#endif  // SEAM_RUNTIME_BUNDLE_VALUE_NAMES_H_
