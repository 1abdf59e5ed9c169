#include "runtime/graph/partition/arithmetic.h"

#include <algorithm>

#include "runtime/graph/ir/host_step.h"
#include "runtime/graph/partition/schedule.h"
#include "runtime/graph/shapes/multiply_adds.h"

namespace seam {
namespace {

double Elements(const InferredType& inferred, const AxisSizes& sizes) {
  double count = 1;
  for (const Extent& extent : inferred.shape.value_or(Extents()))
    count *= static_cast<double>(extent.size.Evaluate(sizes).value_or(1));
  return count;
}

double Operations(const NodeView& n, const Analysis& analysis, const AxisSizes& sizes) {
  if (IsHostStep(n.node())) return 0;
  if (!n.Out().from_data || OnlyMovesData(n.node()) || !Subgraphs(n.node()).empty()) return 0;
  return std::max({Elements(n.Out(), sizes), Elements(n.In(0), sizes),
                   CountMultiplyAdds(n, analysis, sizes).value_or(0)});
}

}  // namespace

double TotalOperations(const WorkingGraph& working, const Analysis& analysis,
                       const AxisSizes& sizes) {
  double total = 0;
  ForEachNode(working.graph(), [&](const Node& node) {
    total += Operations(NodeView(node, working.opset(), analysis), analysis, sizes);
  });
  return total;
}

}  // namespace seam
