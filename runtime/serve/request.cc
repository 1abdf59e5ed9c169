#include "runtime/serve/request.h"

#include "runtime/base/check.h"

namespace seam {

absl::Status Request::CheckWanted(const Clock& clock) const {
  if (deadline != absl::InfiniteFuture() && clock.Now() >= deadline)
    return absl::DeadlineExceededError("the request's deadline passed");
  if (cancelled != nullptr && cancelled->load())
    return absl::CancelledError("the request was cancelled");
  return absl::OkStatus();
}

Request Request::WithInputs(NamedValues other_inputs) const {
  return {.inputs = std::move(other_inputs),
          .priority = priority,
          .deadline = deadline,
          .cancelled = cancelled,
          .observer = observer,
          .overrides = overrides,
          .keeps_views = keeps_views};
}

BatchUsage& BatchUsage::operator+=(const BatchUsage& other) {
  Usage::operator+=(other);
  rows += other.rows;
  volume += other.volume;
  in_queue += other.in_queue;
  merging += other.merging;
  running += other.running;
  splitting += other.splitting;
  return *this;
}

Reply::~Reply() {
  if (callback_ != nullptr) Send(absl::InternalError("the request ended without a result"));
}

void Reply::Send(absl::StatusOr<Response> response) {
  ABSL_CHECK(callback_ != nullptr);
  std::exchange(callback_, nullptr)(std::move(response));
}

Reply WithClippedElements(int64_t count, Reply reply) {
  if (count == 0) return reply;
  return [count, reply = std::move(reply)](absl::StatusOr<Response> response) mutable {
    if (response.ok()) response->clipped_elements += count;
    reply.Send(std::move(response));
  };
}

}  // namespace seam
