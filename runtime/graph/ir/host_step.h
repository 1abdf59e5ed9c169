// Nodes that stand for the steps that the executor carries out itself: `supply`, `unpad`, `repad`,
// `call`, `append` and `shape_of`. They belong to no ONNX domain, and never reach a segment's
// graph.
#ifndef SEAM_RUNTIME_GRAPH_IR_HOST_STEP_H_
#define SEAM_RUNTIME_GRAPH_IR_HOST_STEP_H_

#include <optional>
#include <string>
#include <vector>

#include "proto/manifest.pb.h"
#include "runtime/graph/ir/builder.h"

namespace seam {

// Adds a node for `step`, whose outputs have types and shapes but no names yet, and returns the
// name of its one result. The node of a `call` step is given its results' names afterwards. A
// `supply` step's inputs only make it wait for the steps that give them.
std::string AddHostStep(Builder& builder, const manifest::Step& step,
                        const std::vector<std::string>& inputs);

bool IsHostStep(const Node& node);

// Empty for any other node.
std::optional<manifest::Step> ReadHostStep(const Node& node);

std::vector<const manifest::ValueInfo*> OutputsOf(const manifest::Step& step);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_IR_HOST_STEP_H_
