#ifndef SEAM_RUNTIME_GRAPH_PARTITION_CAUSES_H_
#define SEAM_RUNTIME_GRAPH_PARTITION_CAUSES_H_

#include <map>
#include <string>
#include <vector>

#include "runtime/graph/partition/placement.h"

namespace seam {

// One reason for which nodes run on the CPU, with all the nodes that follow from it.
struct Cause {
  std::string what;
  std::string remedy;  // Empty if there is none.
  std::vector<std::string> nodes;
  // Causes of one kind are shown as one, in the words of the first. If empty, this is `what`.
  std::string kind;
};

// For each node that has a shape which only a run can tell, where that shape was lost and what to
// do about it. The graph has no masks yet.
using LostShapes = std::map<std::string, Cause>;
LostShapes FindLostShapes(const WorkingGraph& working, const Analysis& analysis);

// The causes of a partitioned model's CPU steps, whose nodes give the values in `computed`.
std::vector<Cause> FindCauses(Placement& placement, const LostShapes& lost_shapes,
                              const std::map<std::string, std::string>& computed);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_PARTITION_CAUSES_H_
