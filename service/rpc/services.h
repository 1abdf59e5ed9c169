#ifndef SEAM_SERVICE_RPC_SERVICES_H_
#define SEAM_SERVICE_RPC_SERVICES_H_

#include <memory>

#include "grpcpp/impl/service_type.h"
#include "grpcpp/server_context.h"
#include "grpcpp/support/server_callback.h"
#include "service/repository.h"
#include "service/rpc/wire.h"

namespace seam {

// inference.GRPCInferenceService
std::unique_ptr<grpc::Service> MakeInferenceService(const Repository& repository);

// seam.v1.Seam
std::unique_ptr<grpc::Service> MakeSeamService(const Repository& repository, const Engine& engine);

// Ends a unary call that needed no waiting.
inline grpc::ServerUnaryReactor* FinishNow(grpc::CallbackServerContext* context,
                                           const absl::Status& status = absl::OkStatus()) {
  grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
  reactor->Finish(ToGrpc(status));
  return reactor;
}

}  // namespace seam

#endif  // SEAM_SERVICE_RPC_SERVICES_H_
