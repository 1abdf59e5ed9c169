#ifndef SEAM_RUNTIME_SERVE_COST_MODEL_H_
#define SEAM_RUNTIME_SERVE_COST_MODEL_H_

#include "absl/time/time.h"
#include "runtime/exec/job.h"

namespace seam {

// Learns what a program's runs cost. The time of a run is taken to be a fixed part plus a part
// proportional to its volume, which is its rows times its lengths, padding included.
class CostModel {
 public:
  void Record(double volume, const Usage& usage);

  // Counts an estimate as one run in the fit, which real runs soon outweigh.
  void Assume(double volume, absl::Duration time);

  // The fixed part, in units of volume: how much padding it is worth to save one run.
  double Overhead() const;

  // These two are averages over the last few runs.
  absl::Duration recent_run() const { return recent_run_; }
  absl::Duration recent_on_accelerator() const { return recent_on_accelerator_; }

  // The volume of the last run, or 0 before the first.
  double last_volume() const { return last_volume_; }

 private:
  // Decaying sums for a least-squares fit of the time to the volume.
  double weight_ = 0;
  double volume_ = 0;
  double time_ = 0;
  double volume_squared_ = 0;
  double volume_time_ = 0;

  // Until runs show otherwise, a program counts as slow.
  absl::Duration recent_run_ = absl::Milliseconds(1);
  absl::Duration recent_on_accelerator_;
  double last_volume_ = 0;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_SERVE_COST_MODEL_H_
