#ifndef SEAM_RUNTIME_PACK_SIMPLIFY_H_
#define SEAM_RUNTIME_PACK_SIMPLIFY_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "onnx/onnx_pb.h"
#include "runtime/device/device.h"
#include "runtime/graph/batching/axes.h"
#include "runtime/graph/batching/fixed_inputs.h"
#include "runtime/graph/options/pack_options.h"
#include "runtime/graph/passes/working_graph.h"

namespace seam {

// A model with unique names, named axes and folded constants.
struct SimplifiedModel {
  WorkingGraph working;
  Axes axes;
  std::vector<std::string> original_tensors;  // All that the model's file computes, in its order.

  manifest::Sequences sequences;
  FixedInputs fixed_inputs;
  std::optional<std::string> opened_batch;  // As the user spelt it.
  // What was done to the model's arithmetic, in words. Empty if it is still the file's.
  std::string made_float;
  bool has_expansions = false;
  // The model that the bundle must equal, where the options or its arithmetic make that another
  // one than the file's. It is kept only for a check.
  std::shared_ptr<const onnx::ModelProto> reference;
};

// The first stage of packing. The model must be one that ONNX Runtime loads.
absl::StatusOr<SimplifiedModel> Simplify(onnx::ModelProto model, const PackOptions& options,
                                         Device& cpu);

// The same for a part that has been cut out of a simplified model. See Axes::OfPart.
SimplifiedModel SimplifyPart(WorkingGraph part, const Buckets& buckets, const PackOptions& options);

// The largest bucket of each axis that has some.
AxisSizes LargestSizes(const Buckets& buckets);

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_SIMPLIFY_H_
