#include "runtime/pack/precision/sample_split.h"

#include <algorithm>
#include <cstddef>

namespace seam {

SampleSplit SampleSplit::Of(std::span<const Path> samples) {
  constexpr size_t kMaxTestSamples = 16;
  constexpr size_t kFewestToHoldBack = 20;
  const size_t period = std::max<size_t>(4, samples.size() / kMaxTestSamples);
  SampleSplit split{.holds_back = samples.size() >= kFewestToHoldBack};
  for (size_t i = 0; i < samples.size(); ++i) {
    const bool is_tested =
        !split.holds_back || (i % period == period - 1 && split.test.size() < kMaxTestSamples);
    if (is_tested) split.test.push_back(samples[i]);
    if (!is_tested || !split.holds_back) split.calibration.push_back(samples[i]);
  }
  return split;
}

}  // namespace seam
