#ifndef SEAM_RUNTIME_GRAPH_EXPAND_EXPANSION_H_
#define SEAM_RUNTIME_GRAPH_EXPAND_EXPANSION_H_

#include <span>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "runtime/graph/ir/builder.h"
#include "runtime/graph/shapes/node_view.h"

namespace seam {

// One operator's definition in simpler ones, at the model's own opset, which is 11 or later. It is
// tried once the types and ranks of the node's inputs are known.
struct Expansion {
  using Results = std::vector<std::string>;

  bool Covers(const Node& node) const {
    const bool same_domain =
        IsStandardDomain(domain) ? IsStandardDomain(node.domain()) : domain == node.domain();
    return same_domain && ListHas(ops, node.op_type());
  }

  absl::string_view domain;
  absl::string_view ops;  // Space-separated.
  // Gives a value for each output, or none if this use of the operator is beyond it.
  Results (*apply)(const NodeView&, Builder&);
};

std::span<const Expansion> AttentionExpansions();
std::span<const Expansion> FusedExpansions();

Expansion::Results ExpandEinsum(const NodeView& einsum, Builder& builder);
Expansion::Results ExpandGroupQueryAttention(const NodeView& node, Builder& builder);

// By the function body that the ONNX library has for it, if there is one.
Expansion::Results ExpandStandardFunction(const NodeView& node, Builder& builder);

// Whether the node has any input from this one on.
inline bool HasInputFrom(const NodeView& node, int first) {
  for (int input = first; input < node.inputs(); ++input) {
    if (node.Has(input)) return true;
  }
  return false;
}

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_EXPAND_EXPANSION_H_
