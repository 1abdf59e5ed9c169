#ifndef SEAM_RUNTIME_GRAPH_LOWER_LOWER_H_
#define SEAM_RUNTIME_GRAPH_LOWER_LOWER_H_

#include <string>

#include "runtime/graph/ir/builder.h"
#include "runtime/graph/target/target.h"

namespace seam {

// A node in a form that the target's converter takes, with the same results under the same names.
struct Lowered {
  // Whether a Conv, a MatMul or the like is among `vendor_cpu_ops`.
  bool multiplies_on_vendor_cpu() const;

  Fragment fragment;
  bool accelerated = false;  // Some of it runs on the accelerator proper.
  // The operators that read data and that the converted file would leave to the vendor's CPU
  // kernels.
  std::vector<std::string> vendor_cpu_ops;
  std::string rewrite;  // What was done, if it was more than respelling.
};

// The opset of the target's segments, for a model of this one.
int SegmentOpset(const Target& target, int model_opset);

// The error says why the node cannot go to the device.
absl::StatusOr<Lowered> Lower(const Node& node, int opset, const Analysis& analysis,
                              const Target& target);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_LOWER_LOWER_H_
