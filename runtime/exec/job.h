#ifndef SEAM_RUNTIME_EXEC_JOB_H_
#define SEAM_RUNTIME_EXEC_JOB_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "runtime/base/priority.h"
#include "runtime/bundle/dim_expr.h"
#include "runtime/exec/mirror.h"
#include "runtime/exec/observer.h"
#include "runtime/tensor/buffer.h"
#include "runtime/tensor/value.h"

namespace seam {

using CallDone = absl::AnyInvocable<void(absl::StatusOr<NamedValues>) &&>;

// What goes into one run of a program.
struct Job {
  // The sizes that a row would have had without padding.
  AxisSizes TrueSizes(size_t row) const {
    AxisSizes real = sizes;
    if (lengths.empty()) return real;
    const AxisSizes& of_row = row < lengths.size() ? lengths[row] : lengths.back();
    for (const auto& [axis, length] : of_row) real[axis] = length;
    return real;
  }

  NamedValues inputs;
  AxisSizes sizes;  // As padded.

  // Further inputs, by name. Steps take these through `mirrors`, which must then be set.
  std::map<std::string, RowParts> resident_inputs;
  Mirrors* mirrors = nullptr;

  // Sends a `call` step's inputs to the manifest's nth callee, which answers on any thread.
  std::function<void(size_t callee, NamedValues inputs, std::span<const int64_t> trips, CallDone)>
      call;

  // For each row, the true length of each padded axis. The last entry holds for all further rows.
  // With no entry at all nothing is padded, not even the axes that arise during the run.
  std::vector<AxisSizes> lengths;

  Priority priority;

  // The run's host memory counts against this. If it is null, the run gets a budget of its own.
  std::shared_ptr<MemoryBudget> budget;

  // It is asked before each segment and on every trip. An error ends the run.
  std::function<absl::Status()> interrupted;

  // It is called whenever a loop has finished a trip.
  std::function<void()> after_trip;

  Observer* observer = nullptr;
  bool keeps_views = false;  // Outputs that are state may be views with gaps, as Append gives.
  bool on_cpu = false;       // Device steps run their ONNX graphs.
};

// What a run has taken.
struct Usage {
  Usage& operator+=(const Usage& other) {
    device_steps += other.device_steps;
    fallback_steps += other.fallback_steps;
    busy += other.busy;
    on_accelerator += other.on_accelerator;
    return *this;
  }

  int64_t device_steps = 0;
  int64_t fallback_steps = 0;     // Device steps that fitted no variant and ran on the CPU.
  absl::Duration busy;            // The time spent computing, as opposed to waiting for a thread.
  absl::Duration on_accelerator;  // The part of `busy` that the accelerator took.
};

struct JobResult {
  NamedValues outputs;  // On the host, and dense unless the job keeps views.
  Usage usage;
};

using JobDone = absl::AnyInvocable<void(absl::StatusOr<JobResult>) &&>;

}  // namespace seam

#endif  // SEAM_RUNTIME_EXEC_JOB_H_
