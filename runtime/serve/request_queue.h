#ifndef SEAM_RUNTIME_SERVE_REQUEST_QUEUE_H_
#define SEAM_RUNTIME_SERVE_REQUEST_QUEUE_H_

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "absl/time/time.h"
#include "runtime/base/clock.h"
#include "runtime/base/priority.h"
#include "runtime/serve/merge.h"
#include "runtime/serve/request.h"
#include "runtime/serve/scheduler.h"

namespace seam {

// A request that a program has admitted and not yet answered.
struct QueuedRequest {
  Request request;  // Its inputs have moved to `member`.
  BatchMember member;
  Reply reply;
  absl::Time arrived;
  int64_t first_row = 0;  // In its batch, once that has been merged.
};

using QueuedRequests = std::vector<std::unique_ptr<QueuedRequest>>;

// The requests that wait for one program, in order of arrival. It is not thread-safe.
class RequestQueue {
 public:
  // `shapes` must outlive the queue.
  explicit RequestQueue(const RunShapes& shapes) : shapes_(shapes) {}

  bool empty() const { return requests_.empty(); }
  size_t size() const { return requests_.size(); }

  // What the scheduler decides on. It is valid until the queue changes.
  std::span<const Waiting> waiting() const { return waiting_; }

  Priority HighestPriority() const;

  void Push(std::unique_ptr<QueuedRequest> request);

  // Puts requests back at the front, to run one by one.
  void PushFrontAlone(QueuedRequests requests);

  // Takes out the requests at these ascending positions. All the others have been passed over.
  QueuedRequests TakeBatch(std::span<const size_t> positions);

  // Takes out the requests whose callers have stopped waiting.
  QueuedRequests TakeAbandoned(const Clock& clock);

 private:
  Waiting ViewOf(const QueuedRequest& queued) const;
  QueuedRequests Take(std::span<const size_t> positions);

  const RunShapes& shapes_;
  // These two have an entry for each request, in the same order.
  QueuedRequests requests_;
  std::vector<Waiting> waiting_;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_SERVE_REQUEST_QUEUE_H_
