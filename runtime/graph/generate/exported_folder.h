#ifndef SEAM_RUNTIME_GRAPH_GENERATE_EXPORTED_FOLDER_H_
#define SEAM_RUNTIME_GRAPH_GENERATE_EXPORTED_FOLDER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "onnx/onnx_pb.h"
#include "runtime/base/files.h"

namespace seam {

// What optimum writes for a model that generates text.
struct ExportedFolder {
  static absl::StatusOr<ExportedFolder> Read(const Path& folder);

  onnx::ModelProto decoder;  // It takes the caches.
  // A model has both or neither. The second makes the keys and values of cross-attention.
  std::optional<onnx::ModelProto> encoder;
  std::optional<onnx::ModelProto> first_decoder;

  std::vector<int64_t> end_tokens;
  int64_t pad_token = 0;
  std::optional<int64_t> start_token;
  std::vector<std::string> other_settings;  // Those that would change the tokens.
};

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_GENERATE_EXPORTED_FOLDER_H_
