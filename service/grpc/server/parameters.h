#ifndef SEAM_SERVICE_GRPC_SERVER_PARAMETERS_H_
#define SEAM_SERVICE_GRPC_SERVER_PARAMETERS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "proto/inference.pb.h"
#include "runtime/base/clock.h"
#include "runtime/serve/request.h"
#include "service/core/sequence_table.h"

// The parameters of an inference request and of its tensors.

namespace seam {

using Parameters = google::protobuf::Map<std::string, inference::InferParameter>;

// Asks for a response after each trip of the model's loop.
inline constexpr char kStreamTripsParameter[] = "seam_stream_iterations";

// Both give 0 or false for a parameter that is absent.
absl::StatusOr<uint64_t> CountParameter(const Parameters& parameters, const std::string& key);
absl::StatusOr<bool> FlagParameter(const Parameters& parameters, const std::string& key);

absl::Status RefuseSharedMemory(const Parameters& parameters);

// Sets the request's frame format, priority and deadline. It refuses a reserved key that it does
// not know.
absl::Status DecodeParameters(const Parameters& parameters, const Clock& clock, Request& request);

// Empty for a request of no sequence, which Triton's clients spell as an id of 0 or "".
absl::StatusOr<std::optional<SequencePlace>> DecodeSequencePlace(
    const inference::ModelInferRequest& message);

}  // namespace seam

#endif  // SEAM_SERVICE_GRPC_SERVER_PARAMETERS_H_
