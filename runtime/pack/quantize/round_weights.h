#ifndef SEAM_RUNTIME_PACK_QUANTIZE_ROUND_WEIGHTS_H_
#define SEAM_RUNTIME_PACK_QUANTIZE_ROUND_WEIGHTS_H_

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/pack/quantize/segment_editor.h"
#include "runtime/tensor/value.h"

namespace seam {

// Other contents for the constants of one linear layer, under the same names.
struct RoundedLayer {
  std::string node;
  std::vector<onnx::TensorProto> constants;
};

// Rounds each linear layer's weights as a converter would, to 8 bits with a scale for each output
// channel. That shifts the mean of each channel of the result, which is most of the harm that it
// does, so the bias takes the shift over the samples out again. This is known as bias correction.
//
// The pass only gives each layer constants of its own. The caller decides which to replace.
absl::StatusOr<std::vector<RoundedLayer>> RoundWeights(SegmentEditor& editor,
                                                       std::span<const NamedValues> samples);

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_QUANTIZE_ROUND_WEIGHTS_H_
