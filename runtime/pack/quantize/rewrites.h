#ifndef SEAM_RUNTIME_PACK_QUANTIZE_REWRITES_H_
#define SEAM_RUNTIME_PACK_QUANTIZE_REWRITES_H_

// Rewrites that keep a segment's results in float, and make it faster or more exact in int8. Each
// is one pass of an editor, which the caller finishes.
#include <span>

#include "absl/status/status.h"
#include "runtime/pack/quantize/segment_editor.h"
#include "runtime/tensor/value.h"

namespace seam {

// Writes Clip(x + 3, 0, 6) / 6 as a HardSigmoid, and drops the product with 1 that some exporters
// put in a Swish. A converter then sees each activation as one function.
void RespellActivations(SegmentEditor& editor);

// Folds the norms and the arithmetic with constants that follow a linear layer into it.
void FoldIntoProducers(SegmentEditor& editor);

// Likewise for what precedes one. A convolution then pads with the value that used to become zero,
// provided that the samples' range holds it.
absl::Status FoldIntoReaders(SegmentEditor& editor, std::span<const NamedValues> samples);

// Between two linear layers, magnifies the channels that the samples leave faint, so that one scale
// suits them all. The second layer takes the factors out again. Across a Clip this keeps the
// results only while a magnified channel stays within twice its peak over the samples.
absl::Status EqualizeChannels(SegmentEditor& editor, std::span<const NamedValues> samples);

// Gives attention's queries, keys and values a projection each, where they share one. Each then has
// a scale of its own, and no tensor of rank 5 has to be rearranged.
void SplitProjections(SegmentEditor& editor);

void MergeTransposes(SegmentEditor& editor);

// Where a projection's result is cut into heads and transposed, makes it the channels of an image
// first, and cuts those. The sizes must be fixed.
void CutHeadsFromChannels(SegmentEditor& editor);

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_QUANTIZE_REWRITES_H_
