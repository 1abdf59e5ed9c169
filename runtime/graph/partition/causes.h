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
};

// The causes of a partitioned model's CPU steps, whose nodes give the values in `computed`. A node
// whose shape is unknown counts for the one at which that shape was lost.
std::vector<Cause> FindCauses(Placement& placement, const std::map<std::string, std::string>& computed);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_PARTITION_CAUSES_H_
