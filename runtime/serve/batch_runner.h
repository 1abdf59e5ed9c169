#ifndef SEAM_RUNTIME_SERVE_BATCH_RUNNER_H_
#define SEAM_RUNTIME_SERVE_BATCH_RUNNER_H_

#include <functional>
#include <span>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "runtime/exec/program.h"
#include "runtime/serve/request.h"
#include "runtime/serve/request_queue.h"
#include "runtime/serve/stage.h"

namespace seam {

// What a batch gave.
struct BatchResult {
  // One for each request, in their order. The usage of each is that of the calls that it made.
  std::vector<absl::StatusOr<Response>> responses;
  BatchUsage usage;  // Without any time in the queue.
};

// What a batch runs with, beside its program and its requests.
struct BatchContext {
  Mirrors* mirrors = nullptr;        // For its resident inputs, if any request has a seat.
  std::span<Stage* const> callees;   // One for each of the manifest's.
  std::function<void()> after_trip;  // It is called whenever a loop has finished a trip.
};

using BatchDone = absl::AnyInvocable<void(absl::StatusOr<BatchResult>) &&>;

// Whether requests to this program may be padded beyond their own buckets.
BatchRules::BucketUse BucketUseOf(const Program& program);

// Merges the requests, runs the program once, and splits its outputs. All three count against one
// memory budget, and running out of it is an error like any other. The run stops early once no
// caller waits for it.
//
// This starts on the calling thread. `done` is called once, on this or on a CPU thread, and
// `requests` must stay as they are until then.
void RunBatch(Program& program, const QueuedRequests& requests, BatchContext context,
              BatchDone done);

}  // namespace seam

#endif  // SEAM_RUNTIME_SERVE_BATCH_RUNNER_H_
