#ifndef SEAM_RUNTIME_BASE_WORK_QUEUE_H_
#define SEAM_RUNTIME_BASE_WORK_QUEUE_H_

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <optional>
#include <thread>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/functional/any_invocable.h"
#include "absl/time/time.h"
#include "runtime/base/mutex.h"

namespace seam {

// Threads that run tasks in the order in which they fall due. The destructor finishes the posted
// tasks.
class WorkQueue {
 public:
  using Task = absl::AnyInvocable<void() &&>;

  explicit WorkQueue(int threads);
  ~WorkQueue();

  void Post(Task task, absl::Duration delay = absl::ZeroDuration());

  // Whether a task is waiting for a thread, so that a long one should make way.
  bool HasBacklog() const;

  // For how long the oldest task under way has run.
  absl::Duration LongestRunning() const;
  int threads() const { return static_cast<int>(threads_.size()); }

 private:
  using Clock = std::chrono::steady_clock;

  void Work(size_t thread);
  bool HasDueTask() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  mutable Mutex mutex_;
  std::condition_variable changed_;
  std::multimap<Clock::time_point, Task> tasks_ ABSL_GUARDED_BY(mutex_);  // By when they are due.
  std::vector<std::optional<Clock::time_point>> busy_since_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<std::thread> threads_;
};

// The processors that this process may run on.
int AvailableCores();
// The machine's memory, in bytes.
int64_t PhysicalMemory();

}  // namespace seam

#endif  // SEAM_RUNTIME_BASE_WORK_QUEUE_H_
