#ifndef SEAM_RUNTIME_BASE_WORK_QUEUE_H_
#define SEAM_RUNTIME_BASE_WORK_QUEUE_H_

#include <deque>
#include <thread>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/functional/any_invocable.h"
#include "absl/synchronization/mutex.h"

namespace seam {

// Threads that run tasks in the order of posting. The destructor finishes the posted tasks.
class WorkQueue {
 public:
  using Task = absl::AnyInvocable<void() &&>;

  explicit WorkQueue(int threads);
  ~WorkQueue();

  void Post(Task task);

  // Whether a task is waiting for a thread, so that a long one should make way.
  bool HasBacklog() const;

  int threads() const { return static_cast<int>(threads_.size()); }

 private:
  void Work();
  bool ShouldWake() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return stopping_ || !tasks_.empty();
  }

  mutable absl::Mutex mutex_;
  std::deque<Task> tasks_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<std::thread> threads_;
};

// The processors that this process may run on.
int AvailableCores();

}  // namespace seam

#endif  // SEAM_RUNTIME_BASE_WORK_QUEUE_H_
