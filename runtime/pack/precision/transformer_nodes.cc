#include "runtime/pack/precision/transformer_nodes.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "runtime/graph/ir/producers.h"

namespace seam {
namespace {

const Node* SkipBack(const Producers& producers, std::string value, absl::string_view skipped,
                     absl::string_view wanted) {
  while (const Node* node = producers.Find(value, skipped)) value = node->input(0);
  return producers.Find(value, wanted);
}

// Each MatMul that takes a softmax's result, the softmax, and the MatMul that gave it its scores.
std::set<const Node*> AttentionNodes(const Graph& graph, const Producers& producers) {
  std::set<const Node*> nodes;
  for (const Node& node : graph.node()) {
    if (!IsOp(node, {"MatMul"})) continue;
    const Node* softmax =
        SkipBack(producers, node.input(0), "Div Mul Reshape Transpose", "Softmax");
    if (softmax == nullptr) continue;
    nodes.insert(
        {&node, softmax,
         SkipBack(producers, softmax->input(0), "Add Div Mul Reshape Sub Transpose", "MatMul")});
  }
  nodes.erase(nullptr);
  return nodes;
}

std::set<const Node*> StatisticsNodes(const Graph& graph, const Producers& producers) {
  std::set<const Node*> nodes;
  for (const Node& node : graph.node()) {
    if (!IsOp(node, {"Div"})) continue;
    std::vector<const Node*> chain = {&node};
    for (const char* ops : {"Sqrt", "Add", "ReduceMean", "Mul Pow"}) {
      const Node* before = producers.Find(chain.back()->input(chain.size() == 1 ? 1 : 0), ops);
      if (before == nullptr) break;
      chain.push_back(before);
    }
    if (chain.size() == 5) nodes.insert(chain.begin(), chain.end());
  }
  return nodes;
}

// The nodes that lie on a path from one of `ends` to another, and those themselves.
std::set<const Node*> Between(const Graph& graph, const std::set<const Node*>& ends) {
  const auto has_any = [](const auto& names, const std::set<std::string>& known) {
    return std::ranges::any_of(names,
                               [&](const std::string& name) { return known.contains(name); });
  };
  std::set<std::string> after;
  for (const Node& node : graph.node()) {
    if (ends.contains(&node) || has_any(node.input(), after))
      after.insert(node.output().begin(), node.output().end());
  }
  std::set<std::string> before;
  std::set<const Node*> between;
  for (const Node& node : std::views::reverse(graph.node())) {
    if (!ends.contains(&node) && !has_any(node.output(), before)) continue;
    before.insert(node.input().begin(), node.input().end());
    if (has_any(node.output(), after)) between.insert(&node);
  }
  return between;
}

}  // namespace

void TransformerNodes::AddThoseOf(const Graph& segment) {
  const Producers producers(segment);
  const std::set<const Node*> of_attention = AttentionNodes(segment, producers);
  if (of_attention.empty()) return;
  const std::set<const Node*> of_norms = StatisticsNodes(segment, producers);
  std::set<const Node*> ends = of_attention;
  ends.insert(of_norms.begin(), of_norms.end());
  const std::set<const Node*> between = Between(segment, ends);
  const bool has_convolution = std::ranges::count(segment.node(), "Conv", &Node::op_type) > 0;
  for (const Node& node : segment.node()) {
    if (of_attention.contains(&node)) attention.push_back(node.name());
    if (!has_convolution || between.contains(&node)) blocks.push_back(node.name());
    if (of_norms.contains(&node)) statistics.push_back(node.name());
  }
}

}  // namespace seam
