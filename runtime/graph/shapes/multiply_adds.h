#ifndef SEAM_RUNTIME_GRAPH_SHAPES_MULTIPLY_ADDS_H_
#define SEAM_RUNTIME_GRAPH_SHAPES_MULTIPLY_ADDS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "runtime/graph/shapes/node_view.h"

namespace seam {

// Whether the operator is a Conv, a MatMul or the like, whose multiply-adds are a model's work.
bool SumsProducts(absl::string_view op);

// The product of a stretch of one value's sizes. Its ends count as those of a Slice do.
struct SizeProduct {
  std::string value;
  int64_t first = 0;
  int64_t end = INT32_MAX;
};

// A node's multiply-adds are the sum of these terms, each of which is the product of its factors.
// There are none for an operator that sums no products.
std::vector<std::vector<SizeProduct>> MultiplyAddTerms(const NodeView& node);

// The same as a number. It is empty if some size is not known.
std::optional<double> CountMultiplyAdds(const NodeView& node, const Analysis& analysis,
                                        const AxisSizes& sizes);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_SHAPES_MULTIPLY_ADDS_H_
