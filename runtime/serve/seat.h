#ifndef SEAM_RUNTIME_SERVE_SEAT_H_
#define SEAM_RUNTIME_SERVE_SEAT_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>

#include "absl/time/time.h"
#include "runtime/exec/mirror.h"

namespace seam {

// What a program remembers of a caller who sends one request after another, as a sequence does, or
// a loop on each trip. The caller owns it, and has one request under way at a time.
struct Seat {
  std::optional<absl::Time> answered_at;
  absl::Duration time_away = absl::InfiniteDuration();  // Between its last answer and request.

  // Where its resident inputs were written, and from which row on.
  std::shared_ptr<Mirrors> mirrors;
  int64_t first_row = 0;

  std::map<size_t, std::shared_ptr<Seat>> at_callees;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_SERVE_SEAT_H_
