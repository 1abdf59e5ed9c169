#ifndef SEAM_RUNTIME_EXEC_LOOP_STEP_H_
#define SEAM_RUNTIME_EXEC_LOOP_STEP_H_

#include <optional>
#include <string>
#include <vector>

#include "runtime/exec/frame.h"

namespace seam {

// Drives a `loop` or a `scan` step. A scan is a loop without counter or condition, whose trip count
// is the length of what it slices.
//
//   Enter; top: BeginTrip, or Leave and go on; the body's steps; EndTrip; go to top
struct LoopStep {
  // Along which axis, and which way, a tensor is taken apart or put together.
  struct Walk {
    int64_t axis = 0;
    bool reverse = false;
  };

  absl::Status Enter(Frame& frame) const;
  static bool HasNextTrip(const Frame& frame);
  absl::Status BeginTrip(Frame& frame) const;
  absl::Status EndTrip(Frame& frame) const;
  absl::Status Leave(Frame& frame) const;

  std::string name;
  bool is_scan = false;
  std::optional<SlotId> trip_count;
  std::optional<SlotId> condition;
  std::vector<SlotId> carried;
  std::vector<SlotId> sliced;
  std::vector<Walk> sliced_walks;
  std::vector<Walk> scanned_walks;  // One for each scanned output.
  std::vector<SlotId> body_inputs;
  std::vector<SlotId> body_outputs;
  std::vector<SlotId> outputs;
  std::optional<SlotId> trips_taken;  // For an observer.
};

}  // namespace seam

#endif  // SEAM_RUNTIME_EXEC_LOOP_STEP_H_
