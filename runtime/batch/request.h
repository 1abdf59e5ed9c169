#ifndef SEAM_RUNTIME_BATCH_REQUEST_H_
#define SEAM_RUNTIME_BATCH_REQUEST_H_

#include <atomic>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "absl/functional/any_invocable.h"
#include "absl/time/time.h"
#include "runtime/exec/job.h"

namespace seam {

struct Request {
  // An error once the caller has stopped waiting.
  absl::Status CheckWanted() const;

  NamedValues inputs;     // Dense and on the host.
  uint64_t priority = 0;  // 1 is the most urgent, and 0 the least.
  absl::Time deadline = absl::InfiniteFuture();
  std::shared_ptr<const std::atomic<bool>> cancelled;

  // Inner values to return too, by their names in the original model. Inside a loop that is
  // "name@TRIP", with a trip for each loop around it: "name@2@0". Such a request runs alone.
  std::set<std::string> watch;
};

struct Response {
  NamedValues outputs;
  NamedValues watched;  // Those that the run wrote, in that order.
  Usage usage;          // Of the whole batch.
};

using Reply = absl::AnyInvocable<void(absl::StatusOr<Response>) &&>;

// Totals since the model was loaded.
struct Statistics {
  struct Timing {
    void Add(absl::Duration time) {
      ++count;
      total += time;
    }

    uint64_t count = 0;
    absl::Duration total;
  };

  struct Phases {
    Timing merge;
    Timing run;
    Timing split;
  };

  absl::Time last_reply = absl::UnixEpoch();
  uint64_t rows = 0;
  uint64_t batches = 0;
  Timing success;  // From arrival to reply.
  Timing failure;
  Timing queue;
  Phases by_request;
  std::map<int64_t, Phases> by_batch_rows;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_BATCH_REQUEST_H_
