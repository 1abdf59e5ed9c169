#ifndef SEAM_RUNTIME_GRAPH_GENERATE_GENERATE_H_
#define SEAM_RUNTIME_GRAPH_GENERATE_GENERATE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "onnx/onnx_pb.h"
#include "runtime/base/files.h"
#include "runtime/graph/options/pack_options.h"

namespace seam {

struct Generator {
  // An ordinary ONNX model with one Loop. It takes `input_ids`, an encoder's inputs and
  // `max_new_tokens`, and gives `tokens`. See docs/sequences.md.
  onnx::ModelProto model;
  std::vector<std::string> unapplied_settings;  // Of generation_config.json.
};

// Builds greedy decoding around the decoder, or the encoder and the decoder, that optimum has
// exported to a folder. Axes that the options give no buckets get some.
absl::StatusOr<Generator> BuildGenerator(const Path& folder, PackOptions& options);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_GENERATE_GENERATE_H_
