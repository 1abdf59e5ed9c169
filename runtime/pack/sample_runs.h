// Running the simplified model on the samples, for what its shapes alone do not tell.
#ifndef SEAM_RUNTIME_PACK_SAMPLE_RUNS_H_
#define SEAM_RUNTIME_PACK_SAMPLE_RUNS_H_

#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/base/files.h"
#include "runtime/bundle/interface.h"
#include "runtime/graph/ir/axis_names.h"
#include "runtime/graph/passes/working_graph.h"

namespace seam {

// The multiply-adds of one run, by the name of the node in the model's file.
using MeasuredWork = std::map<std::string, double>;

// It refers to all that it is given.
class SampleRunner {
 public:
  // The graph must not have masks yet.
  SampleRunner(WorkingGraph& working, const Interface& interface, std::span<const Path> samples)
      : working_(working), interface_(interface), samples_(samples) {}

  // Each gives one result for each sample.
  absl::StatusOr<std::vector<int64_t>> SizesAt(const TensorPosition& place);
  absl::StatusOr<std::vector<MeasuredWork>> MeasureWork();

 private:
  absl::StatusOr<std::vector<NamedValues>> Run(const onnx::ModelProto& probe);

  WorkingGraph& working_;
  const Interface& interface_;
  std::span<const Path> samples_;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_SAMPLE_RUNS_H_
