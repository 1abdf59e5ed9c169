#ifndef SEAM_RUNTIME_PACK_SAMPLE_SEQUENCES_H_
#define SEAM_RUNTIME_PACK_SAMPLE_SEQUENCES_H_

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/base/files.h"
#include "runtime/bundle/bundle.h"
#include "runtime/device/device.h"

namespace seam {

// The samples of a model with state, once they have been run in float. A calibration on the zeros
// that a sequence starts from would say nothing of the values that its state comes to hold.
struct SampleSequences {
  // Each sample is a sequence, or else all together are one, in the order of their names. The
  // result is null if they are single requests that have the state among their inputs.
  static absl::StatusOr<std::shared_ptr<const SampleSequences>> Run(const Bundle& in_float,
                                                                    const Path& samples,
                                                                    Device& cpu);

  TemporaryFolder folder;
  // A folder of single requests, each with the state that was carried to it. They are an even
  // choice of the steps of those sequences that are not held back.
  Path steps;
  std::vector<Path> tests;  // Whole sequences, to judge the accuracy on.
  bool holds_back = false;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_SAMPLE_SEQUENCES_H_
