#include "runtime/serve/admission.h"

#include <algorithm>
#include <exception>
#include <iostream>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "runtime/base/check.h"
#include "runtime/bundle/image_inputs.h"

namespace seam {

// Once it is admitted, its fields are guarded by the stage's mutex.
struct Admission::Admitted {
  std::optional<Reply> reply;  // Empty once the deadline has answered it.
  absl::Time arrived;
  int64_t bytes = 0;
  std::optional<Deadlines::iterator> deadline;
};

Admission::Admission(std::unique_ptr<Stage> next, std::vector<BatchedProgram*> programs,
                     QueueLimits limits, Clock& clock)
    : next_(std::move(next)),
      programs_(std::move(programs)),
      limits_(limits),
      clock_(clock),
      deadline_alarm_(clock.NewAlarm([this] { AnswerExpired(); })) {}

Admission::~Admission() {
  MutexLock lock(&mutex_);
  while (admitted_ > 0) lock.Wait(became_idle_);
}

RequestStatistics Admission::statistics() const {
  const MutexLock lock(&mutex_);
  RequestStatistics statistics = statistics_;
  statistics.waiting = CountWaiting();
  return statistics;
}

int64_t Admission::BytesToCount(const Request& request) const {
  // Pictures that cannot be decoded are refused by a later stage.
  int64_t bytes = DecodedImageBytes(interface(), request.inputs, request.frames).value_or(0);
  for (const NamedValue& input : request.inputs) bytes += BytesOf(input.value);
  return bytes;
}

size_t Admission::CountWaiting() const {
  size_t running = 0;
  for (const BatchedProgram* program : programs_) running += program->running_requests();
  return admitted_ - std::min(running, admitted_);
}

bool Admission::TryToAdmit(Admitted& admitted, absl::Time deadline) {
  const MutexLock lock(&mutex_);
  const bool has_room =
      CountWaiting() < limits_.requests && admitted_bytes_ + admitted.bytes <= limits_.bytes;
  if (!has_room && admitted_ > 0) return false;
  ++admitted_;
  admitted_bytes_ += admitted.bytes;
  if (deadline != absl::InfiniteFuture()) {
    admitted.deadline = deadlines_.emplace(deadline, &admitted);
    deadline_alarm_->RingBy(deadline);
  }
  return true;
}

void Admission::Submit(Request request, Reply reply) {
  auto admitted = std::make_unique<Admitted>(std::move(reply), clock_.Now(), BytesToCount(request));
  bool has_room = TryToAdmit(*admitted, request.deadline);
  if (!has_room) {
    // Cancelled requests must not keep others out.
    DropAbandoned();
    has_room = TryToAdmit(*admitted, request.deadline);
  }
  if (has_room) {
    PassOn(std::move(request), std::move(admitted));
    return;
  }
  const absl::Status refusal = absl::ResourceExhaustedError(
      absl::StrCat("the model's queue is full (", limits_.requests, " requests or ",
                   limits_.bytes >> 20, " MiB); try again later"));
  {
    const MutexLock lock(&mutex_);
    Count(admitted->arrived, refusal);
  }
  Present(admitted->reply).Send(refusal);
}

void Admission::PassOn(Request request, std::unique_ptr<Admitted> admitted) {
  auto on_response = [this, admitted = std::move(admitted)](absl::StatusOr<Response> response) {
    OnResponse(*admitted, std::move(response));
  };
  // An exception must not end the caller's thread. The reply that it destroys sends an error.
  try {
    next_->Submit(std::move(request), std::move(on_response));
  } catch (const std::exception& error) {
    std::cerr << "seam: a request ended with an exception: " << error.what() << '\n';
  }
}

// The caller's callback may end the model's life, so nothing here is touched after the lock.
void Admission::OnResponse(Admitted& admitted, absl::StatusOr<Response> response) {
  {
    const MutexLock lock(&mutex_);
    if (admitted.deadline) deadlines_.erase(*admitted.deadline);
    if (admitted.reply) Count(admitted.arrived, response);
    admitted_bytes_ -= admitted.bytes;
    --admitted_;
    if (admitted_ == 0) became_idle_.notify_all();
  }
  if (admitted.reply) admitted.reply->Send(std::move(response));
}

void Admission::AnswerExpired() {
  const absl::Status expired = absl::DeadlineExceededError("the request's deadline passed");
  std::vector<Reply> replies;
  {
    const MutexLock lock(&mutex_);
    while (!deadlines_.empty() && deadlines_.begin()->first <= clock_.Now()) {
      Admitted& admitted = *deadlines_.extract(deadlines_.begin()).mapped();
      admitted.deadline.reset();
      Count(admitted.arrived, expired);
      replies.push_back(std::move(Present(admitted.reply)));
      admitted.reply.reset();
    }
    if (!deadlines_.empty()) deadline_alarm_->RingBy(deadlines_.begin()->first);
  }
  if (!replies.empty()) DropAbandoned();
  for (Reply& reply : replies) reply.Send(expired);
}

void Admission::DropAbandoned() {
  for (BatchedProgram* program : programs_) program->DropAbandoned();
}

void Admission::Count(absl::Time arrived, const absl::StatusOr<Response>& response) {
  statistics_.last_reply = absl::Now();
  const absl::Duration time = clock_.Now() - arrived;
  if (!response.ok()) {
    statistics_.failure.Add(time);
    return;
  }
  statistics_.success.Add(time);
  statistics_.queue.Add(response->usage.in_queue);
  statistics_.phases.Add(response->usage);
  if (response->usage.fallback_steps > 0) ++statistics_.fallbacks;
  if (response->clipped_elements > 0) ++statistics_.clipped;
}

}  // namespace seam
