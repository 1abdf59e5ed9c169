#include "runtime/base/work_queue.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

namespace seam {

WorkQueue::WorkQueue(int threads) : busy_since_(threads) {
  for (int i = 0; i < threads; ++i) threads_.emplace_back([this, i] { Work(i); });
}

WorkQueue::~WorkQueue() {
  {
    const MutexLock lock(&mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void WorkQueue::Post(Task task, absl::Duration delay) {
  // Signalled under the lock, since the task may be the last before the queue is destroyed.
  const MutexLock lock(&mutex_);
  tasks_.emplace(Clock::now() + absl::ToChronoNanoseconds(delay), std::move(task));
  changed_.notify_one();
}

bool WorkQueue::HasBacklog() const {
  const MutexLock lock(&mutex_);
  return HasDueTask();
}

bool WorkQueue::HasDueTask() const {
  return !tasks_.empty() && tasks_.begin()->first <= Clock::now();
}

absl::Duration WorkQueue::LongestRunning() const {
  const MutexLock lock(&mutex_);
  const auto now = Clock::now();
  auto oldest = now;
  for (const auto& since : busy_since_) oldest = std::min(oldest, since.value_or(now));
  return absl::FromChrono(now - oldest);
}

void WorkQueue::Work(size_t thread) {
  while (true) {
    Task task;
    {
      MutexLock lock(&mutex_);
      busy_since_[thread].reset();
      while (!HasDueTask()) {
        if (stopping_ && tasks_.empty()) return;
        tasks_.empty() ? lock.Wait(changed_) : lock.WaitUntil(changed_, tasks_.begin()->first);
      }
      task = std::move(tasks_.extract(tasks_.begin()).mapped());
      if (!tasks_.empty())
        changed_.notify_one();  // This thread may have been the one to wait for it.
      busy_since_[thread] = Clock::now();
    }
    std::move(task)();
  }
}

int AvailableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

int64_t PhysicalMemory() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

}  // namespace seam
