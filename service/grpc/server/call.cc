#include "service/grpc/server/call.h"

#include <utility>
#include <vector>

#include "runtime/base/clock.h"
#include "service/grpc/wire.h"

namespace seam {
namespace {

absl::Status Stopping() { return absl::UnavailableError("the daemon is stopping"); }

}  // namespace

void OpenCalls::Add(std::shared_ptr<Call> call) {
  const MutexLock lock(&mutex_);
  calls_.insert(std::move(call));
  ++living_;
}

void OpenCalls::OnDestroyed() {
  const MutexLock lock(&mutex_);
  if (--living_ == 0) became_empty_.notify_all();
}

void OpenCalls::WaitUntilAllAreDestroyed() {
  MutexLock lock(&mutex_);
  while (living_ > 0) lock.Wait(became_empty_);
}

void OpenCalls::Remove(const std::shared_ptr<Call>& call) {
  const MutexLock lock(&mutex_);
  calls_.erase(call);
  if (calls_.empty()) became_empty_.notify_all();
}

void OpenCalls::Review() {
  std::vector<std::shared_ptr<Call>> calls;
  {
    const MutexLock lock(&mutex_);
    calls.assign(calls_.begin(), calls_.end());
  }
  const absl::Time now = Clock::Steady().Now();
  std::set<std::string> awaited;
  for (const std::shared_ptr<Call>& call : calls) {
    call->OnReview();
    call->EndIfStalled(now, stall_timeout_, draining_);
    if (call->IsReading()) awaited.insert(call->peer_);
  }
  const std::set<std::string> excess = inflow_.Review(awaited);
  for (const std::shared_ptr<Call>& call : calls) {
    if (excess.contains(call->peer_) && call->IsReading()) call->EndForLackOfRoom();
  }
}

void OpenCalls::Drain(absl::Duration patience) {
  draining_ = true;
  const auto end = std::chrono::steady_clock::now() + absl::ToChronoNanoseconds(patience);
  MutexLock lock(&mutex_);
  while (!calls_.empty() && std::chrono::steady_clock::now() < end)
    lock.WaitUntil(became_empty_, end);
}

Call::~Call() {
  // These are gRPC's, so they must go before the server may.
  incoming_.Clear();
  exchange_.reset();
  if (open_calls_ != nullptr) open_calls_->OnDestroyed();
}

void Call::Start(OpenCalls& open_calls, std::shared_ptr<void> permit, bool is_quick) {
  constexpr int64_t kBytesOfACall = 16 << 10;
  permit_ = std::move(permit);
  is_quick_ = is_quick;
  open_calls_ = &open_calls;
  open_calls.Add(shared_from_this());
  if (open_calls.draining_) End(Stopping());
  if (const absl::Status room = memory_.Grow(kBytesOfACall); !room.ok()) End(room);
  Read();
}

void Call::Read() {
  const MutexLock lock(&mutex_);
  if (ended_) return;
  reading_since_ = Clock::Steady().Now();
  exchange_->stream.Read(&incoming_,
                         TagFor([self = shared_from_this()](bool ok) { self->OnReadDone(ok); }));
}

void Call::Write(const OutgoingMessage& message) {
  const MutexLock lock(&mutex_);
  if (ended_) return;
  writing_since_ = Clock::Steady().Now();
  exchange_->stream.Write(message.bytes(),
                          TagFor([self = shared_from_this()](bool ok) { self->OnWriteDone(ok); }));
}

void* Call::TagForTheEnd() {
  return TagFor([self = shared_from_this()](bool /*ok*/) {
    self->permit_.reset();
    self->open_calls_->Remove(self);
  });
}

void Call::End(const absl::Status& status) {
  const MutexLock lock(&mutex_);
  if (std::exchange(ended_, true)) return;
  caller_.Cancel();
  if (writing_since_) {
    status_after_write_ = status;
  } else {
    exchange_->stream.Finish(ToGrpc(status), TagForTheEnd());
  }
}

void Call::Answer(const absl::StatusOr<OutgoingMessage>& last) {
  if (!last.ok()) {
    End(last.status());
    return;
  }
  const MutexLock lock(&mutex_);
  if (std::exchange(ended_, true)) return;
  writing_since_ = Clock::Steady().Now();
  exchange_->stream.WriteAndFinish(last->bytes(), {}, grpc::Status::OK, TagForTheEnd());
}

void Call::Answer(const google::protobuf::Message& last) {
  Answer(EncodeMessage(last, backend_.memory));
}

void Call::OnReadDone(bool ok) {
  if (ok) {
    open_calls_->inflow_.OnMessage(peer_, static_cast<int64_t>(incoming_.Length()));
  } else {
    open_calls_->inflow_.OnReadFailed(peer_);
  }
  {
    const MutexLock lock(&mutex_);
    reading_since_.reset();
    if (ended_) return;
  }
  if (is_quick_ && IsQuickToParse(incoming_)) {
    Handle(ok);
  } else {
    backend_.handlers.Post([self = shared_from_this(), ok] { self->Handle(ok); });
  }
}

void Call::Handle(bool has_message) {
  const absl::Status status =
      CatchOutOfMemory([&] { return has_message ? OnMessage(incoming_) : OnInputEnded(); });
  if (!status.ok()) End(status);
}

void Call::OnWriteDone(bool ok) {
  {
    const MutexLock lock(&mutex_);
    writing_since_.reset();
    // A stream is idle from its last answer on, and not from its last request.
    if (reading_since_) reading_since_ = Clock::Steady().Now();
    if (status_after_write_) {
      exchange_->stream.Finish(ToGrpc(*status_after_write_), TagForTheEnd());
      return;
    }
  }
  if (ok) {
    OnWritten();
  } else {
    End(absl::CancelledError());
  }
}

bool Call::IsReading() {
  const MutexLock lock(&mutex_);
  return reading_since_.has_value() && !ended_;
}

void Call::EndForLackOfRoom() {
  End(absl::ResourceExhaustedError(absl::StrCat(
      "there is no room for the message now, or it is larger than the limit of ",
      backend_.memory.max_message >> 20, " MiB; see --max-message-mb and --max-memory-mb")));
}

void Call::EndIfStalled(absl::Time now, absl::Duration timeout, bool draining) {
  absl::Duration reading;
  absl::Duration writing;
  {
    const MutexLock lock(&mutex_);
    reading = now - reading_since_.value_or(now);
    writing = now - writing_since_.value_or(now);
  }
  const Silence silence = silence_;
  if (writing > timeout) {
    exchange_->context.TryCancel();  // A status would only queue up behind the reply.
  } else if (*exchange_->is_over) {
    End(absl::CancelledError());
  } else if (silence == Silence::kStall && reading > timeout) {
    End(absl::DeadlineExceededError(absl::StrCat(
        "no whole message came for ", absl::FormatDuration(timeout), "; see --stall-timeout")));
  } else if (silence == Silence::kIdle && reading > timeout * OpenCalls::kIdleFactor) {
    End(absl::UnavailableError(
        "the stream was idle for too long; open another, or see --stall-timeout"));
  } else if (silence == Silence::kIdle && draining) {
    End(Stopping());
  }
}

}  // namespace seam
