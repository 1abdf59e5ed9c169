#ifndef SEAM_RUNTIME_GRAPH_PARTITION_SEGMENT_GRAPH_H_
#define SEAM_RUNTIME_GRAPH_PARTITION_SEGMENT_GRAPH_H_

#include <string>
#include <vector>

#include "runtime/graph/partition/schedule.h"

namespace seam {

// A stage as an ONNX model of its own, with symbolic sizes.
struct SegmentGraph {
  onnx::ModelProto model;
  std::vector<std::string> inputs;
  std::vector<const Node*> originals;  // The stage's nodes, and those that were copied in for them.
  AxisSet axes;                        // That any size in it depends on.
};

SegmentGraph BuildSegmentGraph(const NodeGroup& stage, const std::string& name,
                               Placement& placement);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_PARTITION_SEGMENT_GRAPH_H_
