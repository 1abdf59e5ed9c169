#ifndef SEAM_RUNTIME_GRAPH_PASSES_REPLACE_NODES_H_
#define SEAM_RUNTIME_GRAPH_PASSES_REPLACE_NODES_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runtime/graph/passes/working_graph.h"
#include "runtime/graph/shapes/node_view.h"

namespace seam {

// Another way to compute a node's outputs.
struct Replacement {
  // The value that stands for each output, in order. It may be one that the graph has already.
  std::vector<std::string> results;
  std::string description;  // For the plan, which leaves out a replacement without one.
};

// Writes a node's replacement with the builder, or gives nothing if the node is to stay.
using Replacer = absl::FunctionRef<std::optional<Replacement>(const NodeView&, Builder&)>;

// Offers every node, at any depth, to `replace`, in the order of the graph. The graph changes only
// afterwards, so `replace` may look at any of it. A replacement that lacks one of the outputs is
// not used. If any is used this returns true, and the analysis is out of date.
bool ReplaceNodes(WorkingGraph& working, const Analysis& analysis, Replacer replace);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_PASSES_REPLACE_NODES_H_
