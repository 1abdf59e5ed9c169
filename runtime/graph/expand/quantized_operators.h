#ifndef SEAM_RUNTIME_GRAPH_EXPAND_QUANTIZED_OPERATORS_H_
#define SEAM_RUNTIME_GRAPH_EXPAND_QUANTIZED_OPERATORS_H_

#include "runtime/graph/expand/expansion.h"
#include "runtime/graph/ir/producers.h"

namespace seam {

// Whether the node is a sign that its model is quantised.
bool IsQuantizedOperator(const Node& node);

// Writes the float operator between DequantizeLinear and QuantizeLinear nodes. Those have an `axis`
// at any opset, so they must not stay.
Expansion::Results ExpandQuantizedOperator(const NodeView& node, const Analysis& analysis,
                                           const Producers& producers, Builder& builder);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_EXPAND_QUANTIZED_OPERATORS_H_
