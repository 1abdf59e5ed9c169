#ifndef SEAM_RUNTIME_SERVE_STATISTICS_H_
#define SEAM_RUNTIME_SERVE_STATISTICS_H_

#include <cstddef>
#include <cstdint>
#include <map>

#include "absl/time/time.h"
#include "runtime/serve/request.h"

namespace seam {

// How often something happened, and how long it took in all.
struct Timing {
  void Add(absl::Duration time) {
    ++count;
    total += time;
  }

  Timing& operator+=(const Timing& other) {
    count += other.count;
    total += other.total;
    return *this;
  }

  uint64_t count = 0;
  absl::Duration total;
};

struct PhaseTimings {
  void Add(const BatchUsage& usage) {
    merge.Add(usage.merging);
    run.Add(usage.running);
    split.Add(usage.splitting);
  }

  Timing merge;
  Timing run;
  Timing split;
};

// Totals since a model was loaded. A request counts once, however many batches served it.
struct RequestStatistics {
  absl::Time last_reply = absl::UnixEpoch();
  Timing success;  // From arrival to reply.
  Timing failure;
  Timing queue;
  PhaseTimings phases;
  uint64_t fallbacks = 0;  // Some device step of theirs ran on the CPU.
  uint64_t clipped = 0;    // The device clipped some of their input values.
  size_t waiting = 0;      // Now, and not in total.
};

// Totals of one program's batches since it was loaded.
struct BatchStatistics {
  BatchStatistics& operator+=(const BatchStatistics& other) {
    count += other.count;
    rows += other.rows;
    volume += other.volume;
    useful_volume += other.useful_volume;
    for (const auto& [size, phases] : other.by_rows) {
      by_rows[size].merge += phases.merge;
      by_rows[size].run += phases.run;
      by_rows[size].split += phases.split;
    }
    return *this;
  }

  uint64_t count = 0;
  uint64_t rows = 0;
  double volume = 0;         // Rows times lengths, as they were run.
  double useful_volume = 0;  // Rows times lengths, as they were asked for.
  std::map<int64_t, PhaseTimings> by_rows;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_SERVE_STATISTICS_H_
