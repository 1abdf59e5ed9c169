#ifndef SEAM_RUNTIME_EXEC_TIMELINE_H_
#define SEAM_RUNTIME_EXEC_TIMELINE_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "runtime/base/mutex.h"

namespace seam {

// What ran when, and on which thread. Thread-safe.
class Timeline {
 public:
  // On the calling thread, unless a `track` is given.
  void Add(absl::string_view name, absl::Time start, absl::Time end, int track = 0);

  // In the Trace Event format, which Perfetto opens.
  std::string ToJson() const;

 private:
  static constexpr size_t kMaxSpans = 200'000;

  struct Span {
    std::string name;
    absl::Time start;
    absl::Time end;
    int track;
  };

  mutable Mutex mutex_;
  std::vector<Span> spans_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace seam

#endif  // SEAM_RUNTIME_EXEC_TIMELINE_H_
