#include "runtime/converter/wide_values.h"

#include <algorithm>
#include <ranges>

#include "runtime/graph/ir/graph.h"
#include "runtime/graph/partition/schedule.h"

namespace seam {

bool HandsOnSteps(const Node& node) {
  return OnlyMovesData(node) || IsOp(node, {"Clip", "MaxPool", "Relu"});
}

std::set<std::string> WideValues(const Graph& graph, const Precisions& precisions) {
  std::set<std::string> wide;
  for (const Node& node : std::views::reverse(graph.node())) {
    const bool gives_wide = std::ranges::any_of(
        node.output(), [&](const std::string& name) { return wide.contains(name); });
    if (precisions.contains(node.name()) || (gives_wide && HandsOnSteps(node)))
      wide.insert(node.input().begin(), node.input().end());
  }
  return wide;
}

}  // namespace seam
