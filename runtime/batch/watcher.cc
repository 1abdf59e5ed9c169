#include "runtime/batch/watcher.h"

#include <utility>

namespace seam {

bool Watcher::Wants(const ValueSpec& slot) const {
  const auto candidate = names_.lower_bound(slot.original_name);
  return candidate != names_.end() && candidate->starts_with(slot.original_name);
}

void Watcher::Observe(const ValueSpec& slot, std::span<const int64_t> trips, const Value& value) {
  std::string name = slot.original_name;
  for (const int64_t trip : trips) absl::StrAppend(&name, "@", trip);
  if (names_.contains(name)) sightings_.push_back({std::move(name), &slot, value});
}

}  // namespace seam
