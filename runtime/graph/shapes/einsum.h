#ifndef SEAM_RUNTIME_GRAPH_SHAPES_EINSUM_H_
#define SEAM_RUNTIME_GRAPH_SHAPES_EINSUM_H_

#include <optional>
#include <string>
#include <vector>

#include "runtime/graph/shapes/node_view.h"

namespace seam {

// An Einsum's equation with one character for each axis: "...ij,jk" on inputs of rank 3 and 2 has
// the terms "0ij" and "jk", and the result "0ik".
struct EinsumEquation {
  // Empty if the equation does not fit the ranks of the node's inputs.
  static std::optional<EinsumEquation> Of(const NodeView& einsum);

  std::vector<std::string> terms;
  std::string result;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_SHAPES_EINSUM_H_
