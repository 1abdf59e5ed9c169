#ifndef SEAM_SERVICE_GRPC_SERVER_INFER_H_
#define SEAM_SERVICE_GRPC_SERVER_INFER_H_

#include <functional>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "proto/inference.pb.h"
#include "service/grpc/server/backend.h"
#include "service/grpc/server/caller.h"
#include "service/grpc/server/messages.h"

namespace seam {

struct InferAnswer {
  // The ModelInferResponse, with the outputs' bytes where they lie. It may throw std::bad_alloc.
  OutgoingMessage Encode() const;

  absl::Status status;
  inference::ModelInferResponse header;  // It has the request's id even after an error.
  std::vector<Tensor> contents;          // What raw_output_contents is to hold.
};

// Takes the outputs of one trip of a request's loop. An error ends the request.
using OnTrip = std::function<absl::Status(InferAnswer)>;

// Answers one inference request, of a unary call or of a stream. `message` may lose its raw
// contents, and is not used after this returns. `done` is called once, perhaps before this returns.
// Without `on_trip`, a request for its trips is refused.
void Infer(const Backend& backend, const Caller& caller, inference::ModelInferRequest& message,
           absl::AnyInvocable<void(InferAnswer) &&> done, const OnTrip& on_trip = nullptr);

}  // namespace seam

#endif  // SEAM_SERVICE_GRPC_SERVER_INFER_H_
