#ifndef SEAM_RUNTIME_PACK_QUANTIZE_OFFSET_TRUNCATION_H_
#define SEAM_RUNTIME_PACK_QUANTIZE_OFFSET_TRUNCATION_H_

#include <set>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "runtime/pack/quantize/segment_editor.h"
#include "runtime/tensor/value.h"

namespace seam {

// Raises the bias of each convolution that reads or gives a `wide` tensor, by so many steps of its
// int16 result. That step can be coarse: with an input of int16, it is no finer than the input's
// step times the largest weight.
absl::Status OffsetTruncation(SegmentEditor& editor, std::span<const NamedValues> samples,
                              const std::set<std::string>& wide, double steps);

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_QUANTIZE_OFFSET_TRUNCATION_H_
