#ifndef SEAM_RUNTIME_GRAPH_SHAPES_CONTROL_FLOW_RULES_H_
#define SEAM_RUNTIME_GRAPH_SHAPES_CONTROL_FLOW_RULES_H_

#include "absl/functional/function_ref.h"
#include "runtime/graph/shapes/rule.h"

namespace seam {

// Analyses a body, given its inputs' inferred types, and returns its outputs'.
using BodyAnalyzer = absl::FunctionRef<std::vector<InferredType>(const Graph& body,
                                                                 std::vector<InferredType> inputs)>;

// Whether the node is a Loop, an If, or a Scan as opset 9 and later define it.
bool IsControlFlow(const Node& node, int opset);

// Unlike other rules, this one takes inputs of any kind.
void ApplyControlFlowRule(RuleContext& c, BodyAnalyzer analyze);

// The branch that an If takes at every admitted size, or null.
const Graph* CertainBranch(const NodeView& choice);

// How often a Loop or a Scan runs its body, if the shapes decide that.
std::optional<DimExpr> CertainTrips(const NodeView& loop, const Analysis& analysis);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_SHAPES_CONTROL_FLOW_RULES_H_
