#include "runtime/graph/passes/replace_nodes.h"

#include <algorithm>
#include <map>
#include <utility>

namespace seam {
namespace {

// The outputs keep their names, so that verification still finds them.
void NameOutputs(const Node& original, std::vector<std::string> results, Builder& builder) {
  std::deque<Node>& nodes = builder.fragment().nodes;
  for (int i = 0; i < original.output_size(); ++i) {
    const std::string& output = original.output(i);
    if (output.empty()) continue;
    const auto maker = std::ranges::find(nodes, results[i], &Node::name);
    if (maker == nodes.end()) {
      builder.Op("Identity", {results[i]});
      builder.NameResult(output);
      continue;
    }
    maker->set_output(0, output);
    for (Node& node : nodes) ReplaceReads(node, maker->name(), output);
    std::ranges::replace(results, maker->name(), output);
  }
}

bool GivesEveryOutput(const NodeView& node, const std::vector<std::string>& results) {
  for (int i = 0; i < node.node().output_size(); ++i) {
    if (node.HasOutput(i) && (i >= std::ssize(results) || results[i].empty())) return false;
  }
  return true;
}

void Splice(std::map<std::string, Fragment>& fragments, WorkingGraph& working, Graph& graph) {
  google::protobuf::RepeatedPtrField<Node> nodes;
  for (Node& node : *graph.mutable_node()) {
    const auto fragment = fragments.find(node.name());
    if (fragment == fragments.end()) {
      nodes.Add(std::move(node));
      continue;
    }
    for (Node& added : fragment->second.nodes) {
      working.original_nodes[added.name()] = working.OriginalNode(node.name());
      nodes.Add(std::move(added));
    }
    for (onnx::TensorProto& constant : fragment->second.constants)
      *working.graph().add_initializer() = std::move(constant);
  }
  graph.mutable_node()->Swap(&nodes);
}

}  // namespace

bool ReplaceNodes(WorkingGraph& working, const Analysis& analysis, Replacer replace) {
  std::map<std::string, Fragment> fragments;  // By the name of the node that each replaces.
  ForEachNode(working.graph(), [&](const Node& node) {
    const NodeView view(node, working.opset(), analysis);
    Builder builder(absl::StrCat("seam.", working.replacements), working.opset());
    const std::optional<Replacement> replacement = replace(view, builder);
    if (!replacement || !GivesEveryOutput(view, replacement->results)) return;
    ++working.replacements;
    NameOutputs(node, replacement->results, builder);
    fragments[node.name()] = std::move(builder.fragment());
    if (!replacement->description.empty())
      working.rewrites.push_back(working.Describe(node, replacement->description));
  });
  if (fragments.empty()) return false;
  ForEachGraph(working.graph(), [&](Graph& graph) { Splice(fragments, working, graph); });
  return true;
}

}  // namespace seam
