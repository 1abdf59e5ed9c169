// Saying the same thing in another opset.
#ifndef SEAM_RUNTIME_PACK_LOWER_RESPELL_H_
#define SEAM_RUNTIME_PACK_LOWER_RESPELL_H_

#include "runtime/pack/graph/builder.h"
#include "runtime/pack/shapes/node_view.h"

namespace seam {

// Whether we know what the operator means at that opset, which may be newer than the ONNX library.
bool IsMeaningKnown(absl::string_view op, int opset);

// The error says what `opset` cannot express.
absl::StatusOr<Fragment> Respell(const NodeView& node, int opset);

// Whether the node's inputs, types and attributes are those of its opset.
absl::Status CheckAgainstSchema(const NodeView& node);

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_LOWER_RESPELL_H_
