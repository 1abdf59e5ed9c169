#ifndef SEAM_RUNTIME_GRAPH_IR_PRODUCERS_H_
#define SEAM_RUNTIME_GRAPH_IR_PRODUCERS_H_

#include <string>
#include <unordered_map>

#include "runtime/graph/ir/graph.h"

namespace seam {

// Finds the node that gives a value. It is out of date once the graph changes.
class Producers {
 public:
  explicit Producers(const Graph& main);

  // Null unless one of these space-separated standard operators gives the value.
  const Node* Find(const std::string& value, absl::string_view ops) const;

 private:
  std::unordered_map<std::string, const Node*> nodes_;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_IR_PRODUCERS_H_
