#include "runtime/serve/request_queue.h"

#include <ranges>
#include <utility>

namespace seam {

Priority RequestQueue::HighestPriority() const {
  Priority highest;
  for (const Waiting& request : waiting_) {
    if (request.priority.IsAbove(highest)) highest = request.priority;
  }
  return highest;
}

Waiting RequestQueue::ViewOf(const QueuedRequest& queued) const {
  const BatchKey& key = queued.member.key;
  Waiting view{.sizes = shapes_.Flatten(key.sizes),
               .growth = key.growth,
               .priority = queued.request.priority,
               .has_seat = queued.request.seat != nullptr};
  if (key.group && !queued.request.runs_alone()) view.group = *key.group;
  return view;
}

void RequestQueue::Push(std::unique_ptr<QueuedRequest> request) {
  waiting_.push_back(ViewOf(*request));
  requests_.push_back(std::move(request));
}

void RequestQueue::PushFrontAlone(QueuedRequests requests) {
  for (std::unique_ptr<QueuedRequest>& request : std::views::reverse(requests)) {
    Waiting view = ViewOf(*request);
    view.group.reset();
    // The front of the queue must remain the request that has waited the longest.
    if (!waiting_.empty()) view.passed_over = waiting_.front().passed_over;
    waiting_.insert(waiting_.begin(), std::move(view));
    requests_.insert(requests_.begin(), std::move(request));
  }
}

QueuedRequests RequestQueue::Take(std::span<const size_t> positions) {
  QueuedRequests taken;
  if (positions.empty()) return taken;
  for (const size_t position : positions) taken.push_back(std::move(requests_[position]));
  size_t kept = positions.front();
  for (size_t i = kept + 1; i < requests_.size(); ++i) {
    if (requests_[i] == nullptr) continue;
    requests_[kept] = std::move(requests_[i]);
    waiting_[kept] = std::move(waiting_[i]);
    ++kept;
  }
  requests_.resize(kept);
  waiting_.resize(kept);
  return taken;
}

QueuedRequests RequestQueue::TakeBatch(std::span<const size_t> positions) {
  QueuedRequests batch = Take(positions);
  for (Waiting& request : waiting_) ++request.passed_over;
  return batch;
}

QueuedRequests RequestQueue::TakeAbandoned(const Clock& clock) {
  std::vector<size_t> positions;
  for (size_t i = 0; i < requests_.size(); ++i) {
    if (!requests_[i]->request.CheckWanted(clock).ok()) positions.push_back(i);
  }
  return Take(positions);
}

}  // namespace seam
