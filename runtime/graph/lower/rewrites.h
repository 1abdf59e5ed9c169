#ifndef SEAM_RUNTIME_GRAPH_LOWER_REWRITES_H_
#define SEAM_RUNTIME_GRAPH_LOWER_REWRITES_H_

#include <span>

#include "runtime/graph/ir/builder.h"
#include "runtime/graph/shapes/node_view.h"

namespace seam {

// Another way to compute a node, tried when the accelerator would not compute the node itself. The
// node's shapes are known. The last node that a rewrite writes gives the output. Where there are
// several, the rewrite names them itself.
struct Rewrite {
  absl::string_view ops;
  absl::string_view description;
  bool (*apply)(const NodeView& node, Builder& builder);  // False if it does not apply.
};

// In the order in which they are tried.
std::span<const Rewrite> AllRewrites();

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_LOWER_REWRITES_H_
