#ifndef SEAM_RUNTIME_SERVE_REQUEST_H_
#define SEAM_RUNTIME_SERVE_REQUEST_H_

#include <atomic>
#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "runtime/base/clock.h"
#include "runtime/base/priority.h"
#include "runtime/bundle/batch_rules.h"
#include "runtime/bundle/dim_expr.h"
#include "runtime/bundle/image_inputs.h"
#include "runtime/exec/job.h"
#include "runtime/exec/observer.h"
#include "runtime/serve/seat.h"
#include "runtime/tensor/value.h"

namespace seam {

// Decisions about a request's run that the caller makes in place of the scheduler.
struct RunOverrides {
  bool on_cpu = false;  // Device steps run their ONNX graphs.
  // Axes that may be padded are padded to at least these sizes.
  AxisSizes min_sizes;
  // The inputs of another request, whose rows go first if the two can share a run. Its outputs are
  // dropped.
  std::optional<NamedValues> neighbour;
  // If it is set, each program that merges asks it for the two above, given its rules and inputs.
  absl::StatusOr<RunOverrides> (*choose_company)(const BatchRules&, NamedValues) = nullptr;
};

struct Request {
  // An error once the caller has stopped waiting.
  absl::Status CheckWanted(const Clock& clock) const;

  // Another request of the same caller, as a stage makes for the next one. It has no seat.
  Request WithInputs(NamedValues other_inputs) const;

  // The scheduler merges no request that has an observer or overrides.
  bool runs_alone() const { return observer != nullptr || overrides != nullptr; }

  NamedValues inputs;  // On the host, and dense unless they are state.
  FrameFormat frames;
  Priority priority;
  absl::Time deadline = absl::InfiniteFuture();  // By the clock of the model's processors.
  std::shared_ptr<const std::atomic<bool>> cancelled;
  // The submitting thread may be made to run the request, if that is quicker than waking another.
  bool may_run_in_place = false;
  std::shared_ptr<Observer> observer;
  std::shared_ptr<const RunOverrides> overrides;
  std::shared_ptr<Seat> seat;
  bool keeps_views = false;  // See Job::keeps_views.
};

// What the batches that served a request have taken, each counted whole.
struct BatchUsage : Usage {
  BatchUsage& operator+=(const BatchUsage& other);

  int64_t rows = 0;   // Without those that only fill a bucket.
  double volume = 0;  // Rows times lengths, as padded.
  absl::Duration in_queue;
  absl::Duration merging;
  absl::Duration running;
  absl::Duration splitting;
};

struct Response {
  NamedValues outputs;
  BatchUsage usage;
  int64_t clipped_elements = 0;  // Of the inputs. They lay beyond what the device holds.
};

// The way back to a request's caller. It answers exactly once: one that is destroyed unused, as it
// would be by an exception, sends an error.
class Reply {
 public:
  template <std::invocable<absl::StatusOr<Response>> Callback>
  Reply(Callback callback)  // NOLINT(google-explicit-constructor): it stands for a function.
      : callback_(std::move(callback)) {}

  Reply(Reply&& other) noexcept : callback_(std::exchange(other.callback_, nullptr)) {}
  Reply& operator=(Reply&&) = delete;
  ~Reply();

  void Send(absl::StatusOr<Response> response);

 private:
  absl::AnyInvocable<void(absl::StatusOr<Response>) &&> callback_;
};

// The same reply, but a response that it sends counts so many more clipped elements.
Reply WithClippedElements(int64_t count, Reply reply);

}  // namespace seam

#endif  // SEAM_RUNTIME_SERVE_REQUEST_H_
