#include "runtime/graph/batching/axis_links.h"

#include <set>
#include <utility>

namespace seam {
namespace {

// For each node but the control flow, the innermost branch of an If that it lies in, or null.
void FindBranches(const Graph& graph, const Graph* branch,
                  std::map<std::string, const Graph*>& branches) {
  for (const Node& node : graph.node()) {
    if (Subgraphs(node).empty()) branches[node.name()] = branch;
    for (const Graph* body : Subgraphs(node))
      FindBranches(*body, IsOp(node, {"If"}) ? body : branch, branches);
  }
}

}  // namespace

AxisLinks::AxisLinks(const Graph& main, const Analysis& analysis, const AxisSet& declared) {
  for (const Tie& tie : analysis.ties) paired_.Join(tie.a, tie.b);

  std::map<std::string, AxisSet> axes_by_node;
  for (const Hazard& hazard : analysis.hazards) {
    if (hazard.kind == Hazard::Kind::kLeaks || hazard.kind == Hazard::Kind::kSizeAsData ||
        hazard.kind == Hazard::Kind::kFragile)
      axes_by_node[hazard.node].insert(hazard.axis);
  }
  std::map<std::string, const Graph*> branches;
  FindBranches(main, nullptr, branches);
  std::map<std::pair<std::string, std::string>, std::set<const Graph*>> meetings;
  for (const auto& [node, axes] : axes_by_node) {
    if (!branches.contains(node)) continue;
    for (const std::string& axis : axes) meetings[{*axes.begin(), axis}].insert(branches.at(node));
  }
  for (const auto& [axes, places] : meetings) {
    const bool is_declared = declared.contains(axes.first) || declared.contains(axes.second);
    if (is_declared || places.contains(nullptr) || places.size() > 1)
      linked_.Join(axes.first, axes.second);
  }
}

void AxisLinks::DisjointSets::Join(const std::string& a, const std::string& b) {
  if (!Joins(a, b)) parents_.emplace(RootOf(b), RootOf(a));
}

std::string AxisLinks::DisjointSets::RootOf(std::string axis) const {
  while (parents_.contains(axis)) axis = parents_.at(axis);
  return axis;
}

}  // namespace seam
