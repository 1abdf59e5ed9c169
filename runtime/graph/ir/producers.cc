#include "runtime/graph/ir/producers.h"

namespace seam {

Producers::Producers(const Graph& main) {
  ForEachNode(main, [&](const Node& node) {
    if (!IsStandardDomain(node.domain())) return;
    for (const std::string& output : node.output()) nodes_[output] = &node;
  });
  nodes_.erase("");
}

const Node* Producers::Find(const std::string& value, absl::string_view ops) const {
  const auto found = nodes_.find(value);
  return found != nodes_.end() && ListHas(ops, found->second->op_type()) ? found->second : nullptr;
}

}  // namespace seam
