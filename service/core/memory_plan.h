#ifndef SEAM_SERVICE_CORE_MEMORY_PLAN_H_
#define SEAM_SERVICE_CORE_MEMORY_PLAN_H_

#include <algorithm>
#include <cstdint>
#include <memory>

#include "runtime/base/machine.h"
#include "runtime/tensor/memory_budget.h"

namespace seam {

// How a daemon divides its one memory budget. The parts keep one kind of use from starving another:
// requests that wait can never take the room that runs need to serve them.
struct MemoryPlan {
  // The rest is for the system, the vendor's runtime and the daemon's own code.
  static int64_t DefaultBudget() { return UsableMemory() / 4 * 3; }

  explicit MemoryPlan(int64_t budget = DefaultBudget(), int64_t message_limit = INT64_MAX)
      : total(budget),
        transport(budget / 4),
        work(std::make_shared<MemoryBudget>(budget - transport)),
        requests(std::make_shared<MemoryBudget>(work->limit() / 2, work)),
        max_message(std::min(message_limit, budget / 6)),
        max_queued(budget / 4),
        max_state(budget / 4),
        max_unsent(std::min(budget / 16, int64_t{64} << 20)) {}

  int64_t total;
  // For the messages that are still arriving.
  int64_t transport;
  // For all the rest: weights, requests, runs, and replies until they have been sent.
  std::shared_ptr<MemoryBudget> work;
  // The part of `work` that messages and their tensors may take.
  std::shared_ptr<MemoryBudget> requests;

  // A message is held twice while its tensors are decoded, and both must fit `requests`.
  int64_t max_message;
  int64_t max_queued;  // For one model, so that another's requests still find room.
  int64_t max_state;   // Of all sequences. It is a part of `work`.
  int64_t max_unsent;  // Of one stream's replies.
};

}  // namespace seam

#endif  // SEAM_SERVICE_CORE_MEMORY_PLAN_H_
