#ifndef SEAM_RUNTIME_GRAPH_PARTITION_SCHEDULE_H_
#define SEAM_RUNTIME_GRAPH_PARTITION_SCHEDULE_H_

#include <set>
#include <string>
#include <vector>

#include "runtime/graph/partition/placement.h"

namespace seam {

// The nodes of one step, in order. A host step has one.
struct NodeGroup {
  Place place = Place::kCpu;
  std::vector<Placed*> nodes;
  std::vector<std::string> outputs;  // What later steps need of it.
};

// Orders one graph's nodes into as few device stages as their dependencies allow, and moves to the
// CPU what is not worth a trip to the device, unless `keep_crumbs`.
std::vector<NodeGroup> Schedule(const Graph& graph, Placement& placement, bool keep_crumbs);

// Whether the operator only copies elements.
bool OnlyMovesData(const Node& node);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_PARTITION_SCHEDULE_H_
