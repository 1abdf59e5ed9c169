#ifndef SEAM_RUNTIME_SERVE_SEQUENCE_STATE_H_
#define SEAM_RUNTIME_SERVE_SEQUENCE_STATE_H_

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "runtime/bundle/interface.h"
#include "runtime/serve/request.h"

namespace seam {

// What a sequence has come to. It is a value: a request that fails leaves it as it was, because the
// next state is made only from a response.
class SequenceState {
 public:
  // Adds the inputs that the request leaves to the server: the state, which at first is zeros or
  // empty, and a decoder's mask and positions. It may throw std::bad_alloc.
  absl::Status Complete(const Interface& interface, Request& request) const;

  // The state after a completed request with these inputs.
  SequenceState After(const Interface& interface, const NamedValues& inputs,
                      const NamedValues& outputs) const;

  // For after a request that has failed. It may still be running, and must not share the seat.
  void LeaveSeat() { seat_ = std::make_shared<Seat>(); }

  // The memory that it keeps, with the room that its caches have to grow.
  int64_t bytes() const;

 private:
  NamedValues values_;  // By input.
  std::shared_ptr<Seat> seat_ = std::make_shared<Seat>();
};

// For values among which may be the views that a sequence keeps.
void MakeAllDense(NamedValues& values);

}  // namespace seam

#endif  // SEAM_RUNTIME_SERVE_SEQUENCE_STATE_H_
