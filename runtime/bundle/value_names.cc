#include "runtime/bundle/value_names.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace seam {

std::string NameOnTrip(absl::string_view name, std::span<const int64_t> trips) {
  std::string text(name);
  for (const int64_t trip : trips) absl::StrAppend(&text, "@", trip);
  return text;
}

absl::string_view WithoutTrips(absl::string_view name) {
  while (true) {
    const size_t at = name.find_last_not_of("0123456789");
    const bool has_trip = at != absl::string_view::npos && name[at] == '@' && at + 1 < name.size();
    if (!has_trip) return name;
    name = name.substr(0, at);
  }
}

std::optional<int64_t> FirstTripOf(absl::string_view name) {
  absl::string_view trips = name.substr(WithoutTrips(name).size());
  int64_t trip = 0;
  if (!absl::ConsumePrefix(&trips, "@") ||
      !absl::SimpleAtoi(trips.substr(0, trips.find('@')), &trip))
    return std::nullopt;
  return trip;
}

}  // namespace seam
