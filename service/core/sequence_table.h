#ifndef SEAM_SERVICE_CORE_SEQUENCE_TABLE_H_
#define SEAM_SERVICE_CORE_SEQUENCE_TABLE_H_

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "runtime/base/clock.h"
#include "runtime/base/mutex.h"
#include "runtime/serve/request.h"
#include "runtime/serve/sequence_state.h"
#include "runtime/tensor/memory_budget.h"
#include "service/core/repository.h"

namespace seam {

struct SequenceLimits {
  int sequences = 1024;
  absl::Duration idle = absl::Minutes(1);
  int64_t bytes = INT64_MAX;             // Of the state of all sequences.
  std::shared_ptr<MemoryBudget> memory;  // For the inputs that the server makes.
};

struct SequenceKey {
  auto operator<=>(const SequenceKey&) const = default;

  std::string model;
  std::string id;  // A number, or text in quotes.
};

// Where a request stands in its sequence.
struct SequencePlace {
  SequenceKey key;
  bool starts = false;
  bool ends = false;
};

// The sequences that a daemon keeps state for. Each runs one request at a time, in their order of
// arrival, and only a request that succeeds changes it. Thread-safe.
class SequenceTable {
 public:
  SequenceTable(SequenceLimits limits, Clock& clock);

  // Waits until every request has been answered.
  ~SequenceTable();

  const SequenceLimits& limits() const { return limits_; }

  // The model that an open sequence started with, whatever has been pushed since.
  Repository::Found ModelOf(const SequenceKey& key) const;

  // Does not block. A start replaces any sequence of that key, and an end needs no inputs. State
  // among the response's outputs may not be dense.
  void Submit(SequencePlace place, std::shared_ptr<const ServedModel> served, Request request,
              Reply reply);

 private:
  struct Turn {
    SequencePlace place;
    std::shared_ptr<const ServedModel> served;
    Request request;
    Reply reply;
  };

  struct Sequence {
    std::shared_ptr<const ServedModel> served;  // Null unless it has started and not ended.
    SequenceState state;
    std::deque<std::shared_ptr<Turn>> turns;  // The first is running.
    absl::Time idle_since;
  };

  absl::Status Unknown(const SequenceKey& key) const;
  absl::Status Enqueue(const std::shared_ptr<Turn>& turn) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Run(const std::shared_ptr<Turn>& turn);
  absl::StatusOr<SequenceState> StateFor(const Turn& turn) const;
  void Finish(Turn& turn, absl::StatusOr<Response> response, SequenceState next);
  absl::Status Commit(const Turn& turn, SequenceState next, Sequence& sequence)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void AnswerExpired();
  void ExpireIdle();

  const SequenceLimits limits_;
  const Clock& clock_;

  mutable Mutex mutex_;
  std::condition_variable became_idle_;
  std::map<SequenceKey, Sequence> sequences_ ABSL_GUARDED_BY(mutex_);
  int64_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t unanswered_ ABSL_GUARDED_BY(mutex_) = 0;

  const std::unique_ptr<Alarm> deadline_alarm_;  // For requests that wait for their turn.
  const std::unique_ptr<Alarm> expiry_alarm_;
};

}  // namespace seam

#endif  // SEAM_SERVICE_CORE_SEQUENCE_TABLE_H_
