#ifndef SEAM_RUNTIME_PACK_QUANTIZE_NARROW_RANGES_H_
#define SEAM_RUNTIME_PACK_QUANTIZE_NARROW_RANGES_H_

#include <set>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "runtime/pack/quantize/segment_editor.h"
#include "runtime/tensor/value.h"

namespace seam {

// Clips the tensors that convolutions read or write, where giving up their rare large values makes
// the error of int8 over the samples smaller. The `wide` ones stay whole. Each keeps its name.
absl::Status NarrowRanges(SegmentEditor& editor, std::span<const NamedValues> samples,
                          const std::set<std::string>& wide);

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_QUANTIZE_NARROW_RANGES_H_
