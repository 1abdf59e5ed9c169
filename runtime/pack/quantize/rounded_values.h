#ifndef SEAM_RUNTIME_PACK_QUANTIZE_ROUNDED_VALUES_H_
#define SEAM_RUNTIME_PACK_QUANTIZE_ROUNDED_VALUES_H_

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/pack/quantize/segment_editor.h"

namespace seam {

// An activation of the form x * gate(x), such as Swish. A converter computes it as one function.
struct GatedActivation {
  // Nothing unless the value is the x of one, and nothing else reads it.
  static std::optional<GatedActivation> Reading(const std::string& value,
                                                const SegmentEditor& editor);

  double operator()(double x) const;

  const Node* product = nullptr;
  bool is_hard = false;  // The gate is a HardSigmoid with these two attributes, and not a Sigmoid.
  double alpha = 0;
  double beta = 0;
};

// The images that a segment computes and that a converter would round to int8 with a scale of their
// own, in the graph's order. Not among them are the `wide` ones, those that only rearrange another,
// and those inside a fused layer, such as a convolution's result that only a Relu reads.
std::vector<std::string> FindRoundedImages(SegmentEditor& editor,
                                           const std::set<std::string>& wide);

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_QUANTIZE_ROUNDED_VALUES_H_
