#ifndef SEAM_RUNTIME_GRAPH_BATCHING_FIXED_INPUTS_H_
#define SEAM_RUNTIME_GRAPH_BATCHING_FIXED_INPUTS_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/graph/options/pack_options.h"
#include "runtime/graph/passes/working_graph.h"

namespace seam {

using FixedInputs = std::map<std::string, std::vector<double>>;

// Applies PackOptions::fixed, before the axes are named. An input that becomes a constant stays in
// the interface, where nothing reads it. Returns those inputs with all their elements.
absl::StatusOr<FixedInputs> FixInputs(const FixedInputs& wanted, WorkingGraph& working);

// Gives the input that takes pictures their size, unless its height or width has buckets.
void FixPictureSize(const PackOptions& options, Graph& graph);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_BATCHING_FIXED_INPUTS_H_
