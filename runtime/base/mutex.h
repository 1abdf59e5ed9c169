#ifndef SEAM_RUNTIME_BASE_MUTEX_H_
#define SEAM_RUNTIME_BASE_MUTEX_H_

#include <chrono>
#include <condition_variable>
#include <mutex>

#include "absl/base/thread_annotations.h"

namespace seam {

// A std::mutex that the compiler's lock analysis knows. Abseil's own would do, but the prebuilt one
// is invisible to ThreadSanitizer.
class ABSL_LOCKABLE Mutex {
  friend class MutexLock;
  std::mutex mutex_;
};

class ABSL_SCOPED_LOCKABLE MutexLock {
 public:
  explicit MutexLock(Mutex* mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) : lock_(mutex->mutex_) {}
  ~MutexLock() ABSL_UNLOCK_FUNCTION() = default;

  void Wait(std::condition_variable& signal) { signal.wait(lock_); }
  void WaitUntil(std::condition_variable& signal, std::chrono::steady_clock::time_point time) {
    signal.wait_until(lock_, time);
  }

 private:
  std::unique_lock<std::mutex> lock_;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_BASE_MUTEX_H_
