#include "runtime/graph/partition/exact_nodes.h"

#include <algorithm>
#include <ranges>
#include <string>
#include <unordered_set>
#include <vector>

#include "runtime/graph/ir/host_step.h"
#include "runtime/graph/shapes/multiply_adds.h"

namespace seam {
namespace {

bool CastsFloatToIndex(const NodeView& node) {
  const DType to = node.Out().dtype;
  return IsOp(node.node(), {"Cast"}) && IsFloat(node.In(0).dtype) &&
         (to == DType::kInt64 || to == DType::kInt32);
}

std::unordered_set<std::string> OutputsOfAllGraphs(const Graph& graph) {
  std::unordered_set<std::string> names;
  for (const auto& output : graph.output()) names.insert(output.name());
  ForEachNode(graph, [&](const Node& node) {
    for (const Graph* body : Subgraphs(node)) {
      for (const auto& output : body->output()) names.insert(output.name());
    }
  });
  return names;
}

}  // namespace

std::set<const Node*> NodesThatComputeIndices(const WorkingGraph& working,
                                              const Analysis& analysis) {
  std::unordered_set<std::string> read_for_an_index;
  for (const Lookup& lookup : analysis.lookups) read_for_an_index.insert(lookup.origin);
  std::unordered_set<std::string> read_otherwise = OutputsOfAllGraphs(working.graph());
  std::vector<const Node*> nodes;
  ForEachNode(working.graph(), [&](const Node& node) { nodes.push_back(&node); });

  const auto is_float = [&](const std::string& name) { return IsFloat(analysis.Of(name).dtype); };
  const auto computes_index = [&](const NodeView& view) {
    const Node& node = view.node();
    if (IsHostStep(node) || !Subgraphs(node).empty()) return false;
    if (CastsFloatToIndex(view)) return view.Out().from_data || !working.target->folds_shapes;
    if (!view.Out().from_data || !read_for_an_index.contains(node.output(0))) return false;
    if (!IsFloat(view.Out().dtype)) return std::ranges::none_of(node.input(), is_float);
    return !SumsProducts(view.op()) && node.output_size() == 1 &&
           !read_otherwise.contains(node.output(0));
  };
  std::set<const Node*> exact;
  for (const Node* node : std::views::reverse(nodes)) {
    if (IsOp(*node, {"Shape", "Size"})) continue;
    const bool is_exact = computes_index(NodeView(*node, working.opset(), analysis));
    if (is_exact) exact.insert(node);
    std::unordered_set<std::string>& reads = is_exact ? read_for_an_index : read_otherwise;
    reads.insert(node->input().begin(), node->input().end());
  }
  return exact;
}

}  // namespace seam
