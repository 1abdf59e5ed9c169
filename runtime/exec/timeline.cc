#include "runtime/exec/timeline.h"

#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "runtime/base/text.h"

namespace seam {

void Timeline::Add(absl::string_view name, absl::Time start, absl::Time end, int track) {
  const MutexLock lock(&mutex_);
  if (spans_.size() < kMaxSpans)
    spans_.push_back({std::string(name), start, end, track != 0 ? track : gettid()});
}

std::string Timeline::ToJson() const {
  const MutexLock lock(&mutex_);
  const auto format = [&](std::string* out, const Span& span) {
    absl::StrAppendFormat(out, R"({"ph":"X","pid":1,"tid":%d,"ts":%d,"dur":%.3f,"name":%s})",
                          span.track, absl::ToUnixMicros(span.start),
                          absl::ToDoubleMicroseconds(span.end - span.start), JsonString(span.name));
  };
  return absl::StrCat("{\"traceEvents\":[\n", absl::StrJoin(spans_, ",\n", format), "\n]}\n");
}

}  // namespace seam
