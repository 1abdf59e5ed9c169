#ifndef SEAM_RUNTIME_GRAPH_BATCHING_PADDING_CHOICE_H_
#define SEAM_RUNTIME_GRAPH_BATCHING_PADDING_CHOICE_H_

#include "runtime/bundle/interface.h"
#include "runtime/graph/batching/axes.h"

namespace seam {

struct PaddingChoice {
  Buckets inner_axes;  // The sizes that arise inside the model and are padded, with their buckets.
  bool has_padding_masks = false;
  bool has_attention_masks = false;  // Some of the model's own were rewritten.
};

// Gives each axis the best padding that is proven, and rewrites the working graph for it:
//
//   1. Rows of different lengths share a run.
//   2. Only requests of one length share a run, which is padded to its bucket.
//
// The second is of use only to a device with fixed shapes. `batching` holds what DecideMerging has
// decided, and gains the padded axes, the limits of the proof and the reasons. `buckets` are those
// that the inputs' axes will have, as far as that is known, and `inner_axes` are from
// NameInnerAxes.
PaddingChoice ChoosePadding(WorkingGraph& working, const Axes& axes, const Buckets& buckets,
                            const Buckets& inner_axes, const Interface& interface,
                            const PackOptions& options, manifest::Batching& batching);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_BATCHING_PADDING_CHOICE_H_
