#ifndef SEAM_RUNTIME_SERVE_SEATING_H_
#define SEAM_RUNTIME_SERVE_SEATING_H_

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "absl/time/time.h"
#include "runtime/serve/request_queue.h"
#include "runtime/serve/seat.h"

namespace seam {

// Keeps track of one program's callers who have a Seat: which of them will soon be back, and which
// mirrors hold their inputs. It is not thread-safe.
class Seating {
 public:
  // The program runs no more batches at once than `lanes`, and so gets no more sets of mirrors.
  explicit Seating(int lanes) : lanes_(lanes) {}

  void OnArrival(Seat& seat, absl::Time now);

  // Gives the mirrors that most of the batch's callers are in, and asks for their rows there. It is
  // null if none of them has a seat. A caller who was back within `patience` is expected again.
  std::shared_ptr<Mirrors> OnStart(const QueuedRequests& batch, absl::Duration patience);

  // For before the batch's requests are answered. From now on each is awaited for `patience`.
  void OnEnd(const QueuedRequests& batch, const std::shared_ptr<Mirrors>& mirrors, absl::Time now,
             absl::Duration patience);

  // The callers who are running, or were just answered, and should be back soon.
  struct Expected {
    int64_t rows = 0;
    absl::Time first_due = absl::InfiniteFuture();  // When one of them is no longer awaited.
  };
  Expected CountExpected(absl::Time now);

 private:
  struct Awaited {
    int64_t rows = 0;
    absl::Time until = absl::InfiniteFuture();
  };

  std::shared_ptr<Mirrors> ChooseMirrors(const QueuedRequests& batch);

  const int lanes_;
  std::map<const Seat*, Awaited> awaited_;  // The addresses are only compared.
  // The seats own the mirrors, so their memory is freed when the last such caller has gone.
  std::vector<std::weak_ptr<Mirrors>> mirrors_;
  std::set<const Mirrors*> in_use_;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_SERVE_SEATING_H_
