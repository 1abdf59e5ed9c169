#ifndef SEAM_RUNTIME_PACK_PRECISION_TRANSFORMER_NODES_H_
#define SEAM_RUNTIME_PACK_PRECISION_TRANSFORMER_NODES_H_

#include <string>
#include <vector>

#include "runtime/graph/ir/graph.h"

namespace seam {

// A transformer's activations have outliers that matter, and int8 must lose either them or the
// rest. So the search for precisions begins with these nodes of a segment widened.
struct TransformerNodes {
  // A segment without attention adds nothing.
  void AddThoseOf(const Graph& segment);

  // Each softmax, and the products before and after it.
  std::vector<std::string> attention;

  // From the first norm or attention to the last. Without a convolution, that is every node.
  std::vector<std::string> blocks;

  // From the square to the quotient of each layer norm. An outlier's square may leave even int16 no
  // steps for the other tokens' variances.
  std::vector<std::string> statistics;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_PRECISION_TRANSFORMER_NODES_H_
