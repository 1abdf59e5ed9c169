#include "runtime/base/work_queue.h"

#include <sched.h>

#include <utility>

namespace seam {

WorkQueue::WorkQueue(int threads) {
  for (int i = 0; i < threads; ++i) threads_.emplace_back([this] { Work(); });
}

WorkQueue::~WorkQueue() {
  {
    const absl::MutexLock lock(&mutex_);
    stopping_ = true;
  }
  for (std::thread& thread : threads_) thread.join();
}

void WorkQueue::Post(Task task) {
  const absl::MutexLock lock(&mutex_);
  tasks_.push_back(std::move(task));
}

bool WorkQueue::HasBacklog() const {
  const absl::MutexLock lock(&mutex_);
  return !tasks_.empty();
}

void WorkQueue::Work() {
  while (true) {
    Task task;
    {
      const absl::MutexLock lock(&mutex_, absl::Condition(this, &WorkQueue::ShouldWake));
      if (tasks_.empty()) return;
      task = std::move(tasks_.front());
      tasks_.pop_front();
    }
    std::move(task)();
  }
}

int AvailableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

}  // namespace seam
