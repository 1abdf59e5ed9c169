#include <algorithm>
#include <deque>
#include <memory>
#include <optional>
#include <utility>

#include "runtime/base/mutex.h"
#include "service/grpc/server/infer.h"
#include "service/grpc/server/methods.h"

namespace seam {
namespace {

// A ModelStreamInferResponse, which carries an error in its text.
OutgoingMessage EncodeForStream(InferAnswer answer, bool is_final = true) {
  (*answer.header.mutable_parameters())["triton_final_response"].set_bool_param(is_final);
  inference::ModelStreamInferResponse wrapper;
  if (!answer.status.ok()) {
    wrapper.set_error_message(std::string(answer.status.message()));
    answer.header.clear_outputs();
    answer.contents.clear();
  }
  OutgoingMessage message(wrapper);
  message.AddField(inference::ModelStreamInferResponse::kInferResponseFieldNumber, answer.Encode());
  return message;
}

// Its requests run concurrently and are answered in their order. The outputs of their trips are
// sent as they come. A client that does not read its replies is not read from either.
class InferStream : public Call {
 public:
  InferStream(Backend& backend, std::shared_ptr<Exchange> exchange)
      : Call(backend, std::move(exchange)) {
    const auto header = context().client_metadata().find("triton_grpc_error");
    errors_end_stream_ = header != context().client_metadata().end() && header->second == "true";
    set_silence(Silence::kIdle);
  }

 private:
  static constexpr int64_t kMaxUnanswered = 256;
  static constexpr int64_t kUnansweredAtFirst = 8;  // Until a reply has shown their size.

  enum class Writing : uint8_t { kNothing, kTrip, kReply };

  struct Slot {
    std::optional<OutgoingMessage> reply;  // Empty until it is ready.
    absl::Status status;
  };

  absl::Status OnMessage(grpc::ByteBuffer& bytes) override {
    const auto slot = std::make_shared<Slot>();
    {
      const MutexLock lock(&mutex_);
      slots_.push_back(slot);
      set_silence(Silence::kExpected);
    }
    const auto submit = [&](inference::ModelInferRequest& message) {
      const auto done = [this, self = shared_from_this(), slot](InferAnswer answer) {
        Fill(*slot, std::move(answer));
      };
      const auto on_trip = [this, self = shared_from_this(), slot](InferAnswer answer) {
        return SendTrip(*slot, std::move(answer));
      };
      Infer(backend(), caller(), message, done, on_trip);
      return absl::OkStatus();
    };
    const absl::Status parsed =
        ParseMessage<inference::ModelInferRequest>(bytes, backend().memory, submit);
    // Without its id, a refusal is known to the client only by its place among the replies.
    if (!parsed.ok()) Fill(*slot, {.status = parsed});
    const MutexLock lock(&mutex_);
    reading_ = false;
    Advance();
    return absl::OkStatus();
  }

  absl::Status OnInputEnded() override {
    const MutexLock lock(&mutex_);
    input_ended_ = true;
    Advance();
    return absl::OkStatus();
  }

  void OnWritten() override {
    const MutexLock lock(&mutex_);
    if (writing_ == Writing::kTrip) {
      trip_bytes_ -= trips_.front().size();
      trips_.pop_front();
    } else {
      slots_.pop_front();
    }
    writing_ = Writing::kNothing;
    if (slots_.empty()) set_silence(Silence::kIdle);
    Advance();
  }

  absl::Status SendTrip(const Slot& slot, InferAnswer answer) {
    constexpr int64_t kMaxUnsentTrips = 1 << 16;
    OutgoingMessage message = EncodeForStream(std::move(answer), /*is_final=*/false);
    const MutexLock lock(&mutex_);
    if (slot.reply) return slot.status;  // Its deadline has answered it.
    if (trip_bytes_ > backend().memory.max_unsent || std::ssize(trips_) > kMaxUnsentTrips)
      return absl::ResourceExhaustedError("the client does not read the outputs of its iterations");
    trip_bytes_ += message.size();
    trips_.push_back(std::move(message));
    Advance();
    return absl::OkStatus();
  }

  void Fill(Slot& slot, InferAnswer answer) {
    absl::StatusOr<OutgoingMessage> reply =
        CatchOutOfMemory([&]() -> absl::StatusOr<OutgoingMessage> {
          // A refusal must get through even when there is no room.
          const MemoryBudget::Scope scope(answer.status.ok() ? backend().memory.work : nullptr);
          return EncodeForStream(answer);
        });
    if (!reply.ok()) {
      answer.status = reply.status();
      reply = EncodeForStream(answer);
    }
    const MutexLock lock(&mutex_);
    if (answer.status.ok()) largest_reply_ = std::max(largest_reply_, reply->size());
    slot = {.reply = *std::move(reply), .status = answer.status};
    Advance();
  }

  // The replies to as many requests as this fit the stream's share of the memory.
  int64_t MaxUnanswered() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (largest_reply_ == 0) return kUnansweredAtFirst;
    return std::clamp<int64_t>(backend().memory.max_unsent / largest_reply_, 1, kMaxUnanswered);
  }

  void Advance() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (slots_.empty() && input_ended_) End(absl::OkStatus());
    if (writing_ == Writing::kNothing && !trips_.empty()) {
      writing_ = Writing::kTrip;
      Write(trips_.front());
    }
    if (writing_ == Writing::kNothing && !slots_.empty()) {
      const Slot& next = *slots_.front();
      if (errors_end_stream_ && !next.status.ok()) End(next.status);
      if (next.reply) {
        writing_ = Writing::kReply;
        Write(*next.reply);
      }
    }
    if (!reading_ && std::ssize(slots_) < MaxUnanswered()) {
      reading_ = true;
      Read();
    }
  }

  bool errors_end_stream_ = false;

  Mutex mutex_;
  std::deque<std::shared_ptr<Slot>> slots_ ABSL_GUARDED_BY(mutex_);
  std::deque<OutgoingMessage> trips_ ABSL_GUARDED_BY(mutex_);
  int64_t trip_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t largest_reply_ ABSL_GUARDED_BY(mutex_) = 0;
  bool reading_ ABSL_GUARDED_BY(mutex_) = true;  // It stays so once the input has ended.
  Writing writing_ ABSL_GUARDED_BY(mutex_) = Writing::kNothing;
  bool input_ended_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace

std::shared_ptr<Call> NewInferStream(Backend& backend, std::shared_ptr<Exchange> exchange) {
  return std::make_shared<InferStream>(backend, std::move(exchange));
}

}  // namespace seam
