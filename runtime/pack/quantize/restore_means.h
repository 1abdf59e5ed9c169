#ifndef SEAM_RUNTIME_PACK_QUANTIZE_RESTORE_MEANS_H_
#define SEAM_RUNTIME_PACK_QUANTIZE_RESTORE_MEANS_H_

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/pack/quantize/segment_editor.h"
#include "runtime/tensor/value.h"

namespace seam {

// The mean of each channel of one image.
using ChannelMeans = std::vector<double>;

// By the name of a convolution, those of its result for each sample.
using ConvolutionMeans = std::map<std::string, std::vector<ChannelMeans>>;

absl::StatusOr<ConvolutionMeans> MeasureMeans(SegmentEditor& editor,
                                              std::span<const NamedValues> samples);

// Clipping shifts the mean of a channel, and so does rounding wherever many elements are alike, as
// in a plain background. This runs the samples with every int8 tensor rounded to its peak's scale,
// and changes each convolution's bias in turn so that its result has the `wanted` means again. Only
// a shift that the samples agree on is taken out.
absl::Status RestoreMeans(SegmentEditor& editor, std::span<const NamedValues> samples,
                          const std::set<std::string>& wide, const ConvolutionMeans& wanted);

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_QUANTIZE_RESTORE_MEANS_H_
