#ifndef SEAM_RUNTIME_SERVE_SCHEDULER_H_
#define SEAM_RUNTIME_SERVE_SCHEDULER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "runtime/base/priority.h"
#include "runtime/bundle/run_shapes.h"
#include "runtime/serve/cost_model.h"

namespace seam {

// A request in a queue, as the scheduler sees it.
struct Waiting {
  std::optional<absl::string_view> group;  // Without one it runs alone.
  RunShapes::Sizes sizes;
  RunShapes::Growth growth = RunShapes::Growth::kRowsAndLengths;
  Priority priority;
  int passed_over = 0;  // The batches that have started since it came.
  bool has_seat = false;
};

// What a program is busy with, and what it has learnt.
struct SchedulerState {
  int short_runs = 0;  // Batches that hold a lane.
  int long_runs = 0;   // Batches that have given theirs up. See Scheduler::MayLeaveLane.
  bool last_batch_was_overdue = false;
  CostModel costs;
};

struct BatchChoice {
  std::vector<size_t> members;  // Ascending positions in the queue.
  bool overdue = false;         // It was chosen for a request that had waited too long.
};

// All the decisions about when a program's requests run, and with whom. Each is a pure function of
// its arguments: the scheduler has no lock, no clock and no thread.
//
// A program has a few lanes, enough to keep its processors busy. Each runs one batch at a time, and
// chooses the next only when it is free. So a request to an idle program starts at once, and
// batches form from what came in the meantime.
class Scheduler {
 public:
  struct Options {
    int64_t max_rows = 1;
    int lanes = 1;
    int device_calls = 0;  // That can be in flight. 0 without an accelerator.
    // The program has no loop, and no size in it depends on an input's values.
    bool work_follows_shapes = false;
  };

  // A request that this many batches have overtaken is overdue. The oldest such request is in the
  // next batch, though while there are urgent ones too, the two kinds take turns.
  static constexpr int kMaxPassedOver = 12;

  // A batch that is still looping after this time is a long run.
  static constexpr absl::Duration kLongRun = absl::Milliseconds(20);

  // Each long run holds its own tensors and device buffers, so their number is limited.
  static constexpr int kMaxLongRuns = 16;

  // `shapes` must outlive the scheduler.
  Scheduler(const RunShapes& shapes, Options options) : shapes_(shapes), options_(options) {}

  int FreeLanes(const SchedulerState& state) const { return options_.lanes - state.short_runs; }

  // The batch that wastes the least, in fixed cost and padding, for each row. The queue is in order
  // of arrival and not empty.
  BatchChoice ChooseBatch(std::span<const Waiting> queue, const SchedulerState& state) const;

  // How long a lane that has just become free should wait before it chooses. While the accelerator
  // has other batches that costs nothing, and by then the callers who were just answered are back.
  absl::Duration DelayBeforeChoosing(const SchedulerState& state) const;

  // How long it is worth waiting for a caller with a seat to come back: half of what one more run
  // would cost. It is zero where most of a run's cost grows with its rows.
  absl::Duration Patience(const SchedulerState& state) const;

  // Whether a free lane should wait until callers with so many rows are back. Such callers would
  // otherwise stay in the groups that they first formed, each of which pays for a run of its own.
  bool ShouldAwait(std::span<const Waiting> queue, int64_t expected_rows) const;

  // Whether a request that finds the queue empty is over sooner than another thread could wake up.
  bool ShouldRunInPlace(const Waiting& request, const SchedulerState& state) const;

  // Whether a long run may give up its lane, and go on in turns with the batches that follow it.
  static bool MayLeaveLane(const SchedulerState& state) { return state.long_runs < kMaxLongRuns; }

 private:
  const RunShapes& shapes_;
  const Options options_;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_SERVE_SCHEDULER_H_
