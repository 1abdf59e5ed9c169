#ifndef SEAM_RUNTIME_GRAPH_PASSES_WORKING_GRAPH_H_
#define SEAM_RUNTIME_GRAPH_PASSES_WORKING_GRAPH_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "proto/report.pb.h"
#include "runtime/graph/shapes/analysis.h"
#include "runtime/graph/target/target.h"

namespace seam {

// A model on its way to a bundle. Every pass leaves it a valid model with the same answers.
struct WorkingGraph {
  Graph& graph() { return *model.mutable_graph(); }
  const Graph& graph() const { return model.graph(); }
  int opset() const { return OpsetOf(model); }

  Analysis Analyze();

  // What the user's model calls a value, or a node.
  const std::string& OriginalValue(const std::string& name) const;
  const std::string& OriginalNode(const std::string& name) const;

  // An entry for the plan.
  report::Plan::Layer Describe(const Node& node, absl::string_view reason) const;

  onnx::ModelProto model;
  const Target* target = nullptr;
  AnalysisOptions analysis_options;

  std::map<std::string, std::string> original_values;
  std::map<std::string, std::string> original_nodes;
  std::vector<report::Plan::Layer> rewrites;
  std::map<std::string, std::string> cpu_nodes;  // Those that must run on the CPU, and why.
  std::set<std::string> padding_values;          // Added for the padding, and changing with it.
  std::optional<std::string> only_row_axis;      // No other is considered. It may be empty.
  AxisSet growing_axes;                          // See manifest::Axis::grows.
  std::set<std::string> resident_inputs;         // See manifest::ValueInfo::resident.
  int replacements = 0;      // How many nodes ReplaceNodes has replaced. It numbers the new names.
  AxisSet limits_relied_on;  // By any analysis so far.
};

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_PASSES_WORKING_GRAPH_H_
