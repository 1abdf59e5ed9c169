#include <algorithm>

#include "runtime/graph/expand/expand.h"
#include "runtime/graph/expand/expansion.h"
#include "runtime/graph/lower/rewrites.h"
#include "runtime/graph/passes/replace_nodes.h"

namespace seam {
namespace {

// Whether the converter takes the operator in some form, or lowering has a better form for it.
bool IsLeftToLowering(const Node& node, const Target& target) {
  const auto lists_it = [&](const auto& line) { return ListHas(line.ops, node.op_type()); };
  return IsStandardDomain(node.domain()) && (std::ranges::any_of(target.operators, lists_it) ||
                                             std::ranges::any_of(AllRewrites(), lists_it));
}

Expansion::Results Expand(const NodeView& node, Builder& builder) {
  for (int input = 0; input < node.inputs(); ++input) {
    if (node.Has(input) && !(node.In(input).IsTensor() && node.In(input).shape)) return {};
  }
  if (IsOp(node.node(), {"Einsum"})) return ExpandEinsum(node, builder);
  for (const auto group : {AttentionExpansions(), FusedExpansions()}) {
    for (const Expansion& expansion : group) {
      if (expansion.Covers(node.node())) return expansion.apply(node, builder);
    }
  }
  return ExpandStandardFunction(node, builder);
}

// The operators whose results have lost their shape to a fused one before them get their turn in a
// later round, and a deep model has one such in each layer.
bool ExpandOnce(WorkingGraph& working) {
  return ReplaceNodes(working, working.Analyze(),
                      [&](const NodeView& node, Builder& builder) -> std::optional<Replacement> {
                        if (IsLeftToLowering(node.node(), *working.target)) return std::nullopt;
                        return Replacement{Expand(node, builder), "expanded by its definition"};
                      });
}

}  // namespace

bool ExpandOperators(WorkingGraph& working) {
  bool changed = false;
  while (ExpandOnce(working)) changed = true;
  return changed;
}

}  // namespace seam
