#ifndef SEAM_RUNTIME_GRAPH_IR_MODEL_FILE_H_
#define SEAM_RUNTIME_GRAPH_IR_MODEL_FILE_H_

#include <memory>

#include "onnx/onnx_pb.h"
#include "runtime/base/files.h"
#include "runtime/device/device.h"

namespace seam {

inline constexpr uintmax_t kMaxModelBytes = INT32_MAX;  // This is protobuf's limit.

// Reads an ONNX file, and the external data beside it into the model itself.
absl::StatusOr<onnx::ModelProto> ReadOnnxModel(const Path& path);

// For a few runs while packing.
absl::StatusOr<std::unique_ptr<Segment>> LoadOnCpu(Device& cpu, const onnx::ModelProto& model);

// Inputs are matched by name. All are dense and on the host.
absl::StatusOr<NamedValues> RunByName(Segment& segment, const NamedValues& inputs);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_IR_MODEL_FILE_H_
