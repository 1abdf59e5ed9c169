#ifndef SEAM_RUNTIME_GRAPH_PARTITION_STEPS_H_
#define SEAM_RUNTIME_GRAPH_PARTITION_STEPS_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/report.pb.h"
#include "runtime/bundle/bundle.h"
#include "runtime/graph/partition/placement.h"

namespace seam {

// A device step that still lacks its variants.
struct DeviceStep {
  manifest::Segment* segment;
  AxisSet axes;
  std::vector<const Node*> nodes;
};

// What the programs of one bundle have in common as they are written.
struct StepLedger {
  // These keep the names of their steps and files apart.
  int steps = 0;
  int unlisted_steps = 0;
  int constants = 0;
  // Each value that a segment computes, with the step's name.
  std::map<std::string, std::string> inside;
};

// Writes the model's constants, steps and their graphs into `bundle`, and their description into
// `plan`. There a `call` step has the kind "call", and its callee's name.
absl::StatusOr<std::vector<DeviceStep>> WriteSteps(Placement& placement, bool keep_crumbs,
                                                   Bundle& bundle, report::Plan& plan,
                                                   StepLedger& ledger);

// The model's inputs and outputs alone.
absl::Status WriteInterface(const WorkingGraph& working, const Analysis& analysis,
                            manifest::Manifest& manifest);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_PARTITION_STEPS_H_
