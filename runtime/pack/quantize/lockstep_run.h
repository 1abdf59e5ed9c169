#ifndef SEAM_RUNTIME_PACK_QUANTIZE_LOCKSTEP_RUN_H_
#define SEAM_RUNTIME_PACK_QUANTIZE_LOCKSTEP_RUN_H_

#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "runtime/pack/quantize/segment_editor.h"
#include "runtime/tensor/value.h"

namespace seam {

// Runs a segment on several samples at once, a node at a time. Between two nodes the caller can see
// a value for all the samples, and change it. A value is kept only until its last reader has run.
class LockstepRun {
 public:
  // The editor must outlive the run.
  LockstepRun(const SegmentEditor& editor, std::span<const NamedValues> samples);

  // The nodes must come in the graph's order.
  absl::Status Run(const Node& node);

  // One tensor for each sample.
  std::vector<Tensor>& TensorsOf(const std::string& value) { return values_.at(value); }

 private:
  onnx::ModelProto ModelOf(const Node& node) const;

  const SegmentEditor& editor_;
  const size_t samples_;
  std::map<std::string, const onnx::TensorProto*> constants_;
  std::map<std::string, std::vector<Tensor>> values_;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_QUANTIZE_LOCKSTEP_RUN_H_
