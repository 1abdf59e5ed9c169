#ifndef SEAM_RUNTIME_PACK_PRECISION_SAMPLE_SPLIT_H_
#define SEAM_RUNTIME_PACK_PRECISION_SAMPLE_SPLIT_H_

#include <span>
#include <vector>

#include "runtime/base/files.h"

namespace seam {

struct SampleSplit {
  // With too few samples to spare any, both lists have them all.
  static SampleSplit Of(std::span<const Path> samples);

  std::vector<Path> calibration;
  std::vector<Path> test;
  bool holds_back = false;  // The test's samples have no part in the calibration's.
};

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_PRECISION_SAMPLE_SPLIT_H_
