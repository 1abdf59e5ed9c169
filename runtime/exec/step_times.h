#ifndef SEAM_RUNTIME_EXEC_STEP_TIMES_H_
#define SEAM_RUNTIME_EXEC_STEP_TIMES_H_

#include <atomic>
#include <cstdint>
#include <string>

#include "absl/time/time.h"
#include "runtime/exec/timeline.h"

namespace seam {

// What one step has cost in one place, over all runs. Thread-safe.
struct StepTimes {
  // Call this on the thread that made the call, as soon as it has ended.
  void AddCall(absl::Time start, absl::Time end) {
    ++calls;
    nanoseconds += absl::ToInt64Nanoseconds(end - start);
    if (timeline != nullptr) timeline->Add(name, start, end);
  }

  std::string name;
  std::string place;
  bool accelerated = false;
  bool is_fallback = false;  // Of a device step, for the calls that fitted none of its variants.
  Timeline* timeline = nullptr;
  std::atomic<int64_t> calls = 0;
  std::atomic<int64_t> nanoseconds = 0;
  std::atomic<int64_t> copy_nanoseconds = 0;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_EXEC_STEP_TIMES_H_
