#ifndef SEAM_RUNTIME_PACK_CONVERT_EMULATION_H_
#define SEAM_RUNTIME_PACK_CONVERT_EMULATION_H_

#include "absl/status/statusor.h"
#include "runtime/bundle/bundle.h"
#include "runtime/device/device.h"
#include "runtime/pack/precision/test_set.h"

namespace seam {

// Runs the tests through `emulated`, which is `converted` with each converted file's emulation in
// its place. Stores a few of the answers in `converted`, for a board to give exactly.
absl::StatusOr<Evaluation> Emulate(const Bundle& emulated, Device& emulator, Device& cpu,
                                   const TestSet& tests, Bundle& converted);

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_CONVERT_EMULATION_H_
