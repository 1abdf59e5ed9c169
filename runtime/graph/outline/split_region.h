#ifndef SEAM_RUNTIME_GRAPH_OUTLINE_SPLIT_REGION_H_
#define SEAM_RUNTIME_GRAPH_OUTLINE_SPLIT_REGION_H_

#include <optional>
#include <set>
#include <string>

#include "runtime/graph/ir/builder.h"
#include "runtime/graph/passes/working_graph.h"

namespace seam {

struct SplitOptions {
  std::string callee;                  // The name of the program that the core becomes.
  std::string row_axis;                // Empty if the region has no rows.
  std::set<std::string> exact_inputs;  // See NodeRoles.
  bool repeats = false;  // A caller runs the region again and again, on much the same inputs.
};

struct SplitRegion {
  // Its inputs state their sizes as Axes::OfPart reads them. What its head gives it has been given
  // rows, so that requests merge however those values differ.
  WorkingGraph core;
  // What takes the region's place: the head, a call to the core, and the rest. It is in no order.
  Fragment caller;
};

// Cuts the core out of a region, as NodeRoles divides it. There is no result if some value cannot
// cross the cut.
std::optional<SplitRegion> SplitOffCore(WorkingGraph& region, const SplitOptions& options);

// A model without a graph that has the same opsets, functions, target and original names.
WorkingGraph EmptyLike(const WorkingGraph& working);

// Whether a size is a constant, an axis, or a sum of those. Only such an input can be padded.
bool IsSumOfAxes(const DimExpr& size);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_OUTLINE_SPLIT_REGION_H_
