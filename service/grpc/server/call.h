#ifndef SEAM_SERVICE_GRPC_SERVER_CALL_H_
#define SEAM_SERVICE_GRPC_SERVER_CALL_H_

#include <atomic>
#include <condition_variable>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "runtime/base/mutex.h"
#include "service/grpc/server/backend.h"
#include "service/grpc/server/caller.h"
#include "service/grpc/server/inflow.h"
#include "service/grpc/server/messages.h"

namespace seam {

class Call;

// The calls that are under way. Thread-safe.
class OpenCalls {
 public:
  // A stream that has nothing under way may wait this many times as long as a stalled message.
  static constexpr int kIdleFactor = 10;

  OpenCalls(absl::Duration stall_timeout, Inflow& inflow)
      : stall_timeout_(stall_timeout), inflow_(inflow) {}

  // Ends the calls whose clients have stalled, been idle for too long, or are sending more than
  // there is room for. It is to be called often.
  void Review();

  // Returns once no call is left, or at the end of `patience`. From its start on, new calls are
  // refused, and Review ends a stream as soon as it is idle.
  void Drain(absl::Duration patience);

  // A call that has ended lives on while something still works for it.
  void WaitUntilAllAreDestroyed();

 private:
  friend class Call;

  void Add(std::shared_ptr<Call> call);
  void Remove(const std::shared_ptr<Call>& call);
  void OnDestroyed();

  const absl::Duration stall_timeout_;
  Inflow& inflow_;
  std::atomic<bool> draining_ = false;
  Mutex mutex_;
  std::condition_variable became_empty_;
  std::set<std::shared_ptr<Call>> calls_ ABSL_GUARDED_BY(mutex_);
  int living_ ABSL_GUARDED_BY(mutex_) = 0;  // Those that have ended count too.
};

// One call of any method. To gRPC every method is a stream of raw messages in both directions, so
// that the daemon decides when a message is read and whether it is parsed.
//
// Its functions may be called on any thread by one who holds it, and do nothing once it has ended.
class Call : public std::enable_shared_from_this<Call> {
 public:
  Call(Backend& backend, std::shared_ptr<Exchange> exchange)
      : backend_(backend),
        exchange_(std::move(exchange)),
        peer_(exchange_->context.peer()),
        caller_(*exchange_),
        memory_(backend.memory.work) {}
  virtual ~Call();

  // Starts to read the first message. The call holds `permit` until its status has been sent. With
  // `is_quick`, a small message is handled on the queue's own thread.
  void Start(OpenCalls& open_calls, std::shared_ptr<void> permit, bool is_quick);

  Backend& backend() const { return backend_; }
  const Caller& caller() const { return caller_; }

  // Each of these ends the call.
  void End(const absl::Status& status);
  void Answer(const absl::StatusOr<OutgoingMessage>& last);
  void Answer(const google::protobuf::Message& last);

 protected:
  // An error ends the call. No further message comes without a call of Read.
  virtual absl::Status OnMessage(grpc::ByteBuffer& bytes) = 0;

  // The client has sent its last message, or has gone. An error ends the call.
  virtual absl::Status OnInputEnded() = 0;
  virtual void OnWritten() {}

  // It is called many times a second, for a call that reports changes.
  virtual void OnReview() {}

  const grpc::ServerContext& context() const { return exchange_->context; }

  // One read and one write may be under way at a time.
  void Read();
  void Write(const OutgoingMessage& message);

  // What it means when the client sends nothing.
  enum class Silence : uint8_t {
    kStall,     // The call cannot go on without its next message.
    kIdle,      // It is a stream that has nothing under way.
    kExpected,  // The client is waiting for answers.
  };
  void set_silence(Silence silence) { silence_ = silence; }

 private:
  friend class OpenCalls;

  void EndIfStalled(absl::Time now, absl::Duration timeout, bool draining);
  bool IsReading();
  void EndForLackOfRoom();

  void OnReadDone(bool ok);
  void Handle(bool has_message);
  void OnWriteDone(bool ok);
  void* TagForTheEnd();

  Backend& backend_;
  std::shared_ptr<Exchange> exchange_;
  const std::string peer_;
  Caller caller_;
  Reservation memory_;
  OpenCalls* open_calls_ = nullptr;
  std::shared_ptr<void> permit_;
  bool is_quick_ = false;
  std::atomic<Silence> silence_ = Silence::kStall;
  grpc::ByteBuffer incoming_;

  Mutex mutex_;
  bool ended_ ABSL_GUARDED_BY(mutex_) = false;
  std::optional<absl::Status> status_after_write_ ABSL_GUARDED_BY(mutex_);
  std::optional<absl::Time> reading_since_ ABSL_GUARDED_BY(mutex_);
  std::optional<absl::Time> writing_since_ ABSL_GUARDED_BY(mutex_);
};

// A call whose messages are of one type.
template <typename Message>
class TypedCall : public Call {
 public:
  using Call::Call;

 protected:
  // The message lives only until this returns.
  virtual absl::Status Take(Message& message) = 0;

  absl::Status OnMessage(grpc::ByteBuffer& bytes) override {
    return ParseMessage<Message>(bytes, backend().memory,
                                 [this](Message& message) { return Take(message); });
  }
};

}  // namespace seam

#endif  // SEAM_SERVICE_GRPC_SERVER_CALL_H_
