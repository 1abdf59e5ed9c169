#ifndef SEAM_RUNTIME_SERVE_BATCHED_PROGRAM_H_
#define SEAM_RUNTIME_SERVE_BATCHED_PROGRAM_H_

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/base/clock.h"
#include "runtime/base/mutex.h"
#include "runtime/exec/program.h"
#include "runtime/serve/batch_runner.h"
#include "runtime/serve/request_queue.h"
#include "runtime/serve/scheduler.h"
#include "runtime/serve/seating.h"
#include "runtime/serve/stage.h"
#include "runtime/serve/statistics.h"

namespace seam {

// The stage that queues requests for a program and runs them in batches. It has no policy of its
// own: it holds the lock and the threads' tasks, asks the Scheduler, and hands over to RunBatch.
//
// If a merged batch fails, its requests run again one by one, so that only the one at fault fails.
class BatchedProgram : public Stage {
 public:
  // `callees` has a stage for each of the manifest's, if the program has some. They must outlive
  // it.
  explicit BatchedProgram(std::unique_ptr<Program> program, std::vector<Stage*> callees = {});

  // Waits until no thread is working for it.
  ~BatchedProgram() override;

  const Interface& interface() const override { return rules_.interface(); }
  void Submit(Request request, Reply reply) override;

  const Program& program() const { return *program_; }
  BatchStatistics statistics() const;

  // The number of requests that are in batches now.
  size_t running_requests() const { return running_requests_; }

  // Answers the waiting requests whose callers have stopped waiting.
  void DropAbandoned();

 private:
  class RunningBatch;

  // Asks the CPU's threads to start a batch on each lane that is free and has no such task yet.
  void WakeFreeLanes() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void PostWakeUp(Priority priority) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void OnWakeUp();
  void OnDelayOver();

  // Whether it is better to wait for callers who are about to come back. It then sets the alarm.
  bool AwaitsCallers() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // Null if nothing waits, no lane is free, or callers are awaited.
  std::unique_ptr<RunningBatch> TakeBatch() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void StartBatch(std::unique_ptr<RunningBatch> batch);
  void LeaveLaneIfLong(RunningBatch& batch);
  void FinishBatch(RunningBatch& batch, absl::StatusOr<BatchResult> result);
  void FailBatch(RunningBatch& batch, const absl::Status& error);
  void OnBatchDestroyed(const RunningBatch& batch);

  const std::unique_ptr<Program> program_;
  const std::vector<Stage*> callees_;
  const BatchRules& rules_;
  const Clock& clock_;
  const Scheduler scheduler_;

  mutable Mutex mutex_;
  std::condition_variable work_ended_;
  RequestQueue queue_ ABSL_GUARDED_BY(mutex_);
  Seating seating_ ABSL_GUARDED_BY(mutex_);
  SchedulerState state_ ABSL_GUARDED_BY(mutex_);
  int posted_wake_ups_ ABSL_GUARDED_BY(mutex_) = 0;
  int delayed_lanes_ ABSL_GUARDED_BY(mutex_) = 0;  // They are free, but wait for `delay_`.
  BatchStatistics statistics_ ABSL_GUARDED_BY(mutex_);
  std::atomic<size_t> running_requests_ = 0;

  const std::unique_ptr<Alarm> delay_;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_SERVE_BATCHED_PROGRAM_H_
