#ifndef SEAM_RUNTIME_GRAPH_OPTIONS_PACK_OPTIONS_H_
#define SEAM_RUNTIME_GRAPH_OPTIONS_PACK_OPTIONS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "runtime/base/files.h"
#include "runtime/bundle/interface.h"
#include "runtime/graph/options/declare_image.h"
#include "runtime/graph/target/target.h"

namespace seam {

// The kinds of rewrite that `pack` leaves out when a bundle that has them fails its check.
struct OmittedRewrites {
  bool attention_masks = false;
  bool padding_masks = false;
  bool operator_rewrites = false;
  bool expansions = false;     // See ExpandOperators and the passes beside it.
  bool float_weights = false;  // A quantised or 16-bit model is left as it is.
  bool outlining = false;      // The model stays one program.
  bool pieces = false;         // A long prompt is not split.
};

// The buckets of each of one input's axes, in order. An empty list leaves that axis as it is.
using InputBuckets = std::vector<std::vector<int64_t>>;

// An axis goes by its name in the model's file, or as "TENSOR[POSITION]".
struct PackOptions {
  const Target* target = nullptr;

  Buckets buckets;                                   // By axis.
  std::map<std::string, InputBuckets> input_shapes;  // By input.
  // The elements of an input that is to be a constant, or the one size of an axis.
  std::map<std::string, std::vector<double>> fixed;
  // The pad value of each axis that is to be padded although that changes the answers.
  std::map<std::string, double> accepted_padding;
  Path samples;
  bool oversize_on_cpu = false;
  AxisSet never_empty_axes;

  // Each output that becomes an input of a sequence's next request, and that input. Both may have
  // one '*', which stands for the same text.
  std::vector<std::pair<std::string, std::string>> states;
  bool outlines_any_loop = false;  // Even one whose trips are too short to gain by merging.

  std::vector<std::string> on_cpu;  // Nodes or operators.
  std::vector<std::string> cuts;    // Tensors.
  bool keep_crumbs = false;         // The device gets even segments that only move data.
  bool expose_all = false;          // Every step gives all the tensors that it computes.
  ImageOptions image;
  std::map<std::string, manifest::OutputKind> output_kinds;

  // An axis that needs buckets and has none gets a warning, and not an error.
  bool tolerate_missing_buckets = false;

  bool check = true;  // The bundle is compared with the original.
  OmittedRewrites omitted;

  std::function<void(absl::string_view stage)> progress = [](absl::string_view) {};
};

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_OPTIONS_PACK_OPTIONS_H_
