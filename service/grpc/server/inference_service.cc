#include <memory>
#include <string>
#include <utility>

#include "google/protobuf/empty.pb.h"
#include "proto/inference.pb.h"
#include "runtime/base/text.h"
#include "service/grpc/server/infer.h"
#include "service/grpc/server/metadata.h"
#include "service/grpc/server/methods.h"

namespace seam {
namespace {

absl::StatusOr<inference::ServerLiveResponse> ServerLive(
    const Backend& /*backend*/, const inference::ServerLiveRequest& /*request*/) {
  inference::ServerLiveResponse response;
  response.set_live(true);
  return response;
}

absl::StatusOr<inference::ServerReadyResponse> ServerReady(
    const Backend& backend, const inference::ServerReadyRequest& /*request*/) {
  inference::ServerReadyResponse response;
  response.set_ready(backend.repository.readiness().ok());
  return response;
}

absl::StatusOr<inference::ModelReadyResponse> ModelReady(
    const Backend& backend, const inference::ModelReadyRequest& request) {
  const Repository::Found served = backend.repository.Find(request.name(), request.version());
  inference::ModelReadyResponse response;
  response.set_ready(served.ok() && (*served)->model->health().ok());
  return response;
}

absl::StatusOr<inference::ServerMetadataResponse> ServerMetadata(
    const Backend& /*backend*/, const inference::ServerMetadataRequest& /*request*/) {
  inference::ServerMetadataResponse response;
  response.set_name("seam");
  response.set_version(SEAM_VERSION);
  for (const char* extension : {"classification", "model_configuration", "model_repository",
                                "schedule_policy", "sequence", "statistics"})
    response.add_extensions(extension);
  return response;
}

absl::StatusOr<inference::ModelMetadataResponse> ModelMetadata(
    const Backend& backend, const inference::ModelMetadataRequest& request) {
  SEAM_ASSIGN_OR_RETURN(const auto served,
                        backend.repository.Find(request.name(), request.version()));
  return MetadataOf(request.name(), *served);
}

absl::StatusOr<inference::ModelConfigResponse> ModelConfig(
    const Backend& backend, const inference::ModelConfigRequest& request) {
  SEAM_ASSIGN_OR_RETURN(const auto served,
                        backend.repository.Find(request.name(), request.version()));
  inference::ModelConfigResponse response;
  *response.mutable_config() = ConfigOf(request.name(), *served, backend.sequences.limits());
  return response;
}

absl::StatusOr<inference::ModelStatisticsResponse> ModelStatistics(
    const Backend& backend, const inference::ModelStatisticsRequest& request) {
  inference::ModelStatisticsResponse response;
  if (request.name().empty()) {
    for (const auto& [name, served] : backend.repository.models())
      *response.add_model_stats() = StatisticsOf(name, *served);
    return response;
  }
  SEAM_ASSIGN_OR_RETURN(const auto served,
                        backend.repository.Find(request.name(), request.version()));
  *response.add_model_stats() = StatisticsOf(request.name(), *served);
  return response;
}

absl::Status ModelInfer(inference::ModelInferRequest& request, std::shared_ptr<Call> call) {
  Infer(call->backend(), call->caller(), request, [call](const InferAnswer& answer) {
    call->Answer(CatchOutOfMemory([&]() -> absl::StatusOr<OutgoingMessage> {
      SEAM_RETURN_IF_ERROR(answer.status);
      const MemoryBudget::Scope scope(call->backend().memory.work);
      return answer.Encode();
    }));
  });
  return absl::OkStatus();
}

absl::StatusOr<inference::RepositoryIndexResponse> RepositoryIndex(
    const Backend& backend, const inference::RepositoryIndexRequest& request) {
  inference::RepositoryIndexResponse response;
  for (const auto& [name, entry] : backend.repository.Index()) {
    const bool is_loaded = entry.served != nullptr;
    const absl::Status state =
        is_loaded ? entry.served->model->health() : absl::UnavailableError(entry.reason);
    if (request.ready() && !state.ok()) continue;
    auto& listed = *response.add_models();
    listed.set_name(name);
    listed.set_version(is_loaded ? entry.served->listing.version : Listing().version);
    listed.set_state(state.ok() ? "READY" : "UNAVAILABLE");
    listed.set_reason(Printable(state.message()));
  }
  return response;
}

// The answer to a change of the repository has no fields.
Repository::Done AnswerChange(std::shared_ptr<Call> call) {
  return [call = std::move(call)](const absl::Status& status) {
    if (status.ok()) {
      call->Answer(google::protobuf::Empty());
    } else {
      call->End(status);
    }
  };
}

absl::Status RepositoryModelLoad(const inference::RepositoryModelLoadRequest& request,
                                 std::shared_ptr<Call> call) {
  if (!request.parameters().empty())
    return InvalidArgument("a load takes no configuration or files; use seam push");
  call->backend().repository.Load(request.model_name(), AnswerChange(call));
  return absl::OkStatus();
}

absl::Status RepositoryModelUnload(const inference::RepositoryModelUnloadRequest& request,
                                   std::shared_ptr<Call> call) {
  call->backend().repository.Unload(request.model_name(), AnswerChange(call));
  return absl::OkStatus();
}

// Clients list and unregister regions of shared memory as they tidy up, and there are never any.
absl::StatusOr<google::protobuf::Empty> NoSharedMemory(const Backend& /*backend*/,
                                                       const google::protobuf::Empty& /*request*/) {
  return google::protobuf::Empty();
}

}  // namespace

void AddInferenceMethods(Methods& methods) {
  const auto add = [&](absl::string_view name, Method method) {
    methods[absl::StrCat("/inference.GRPCInferenceService/", name)] = std::move(method);
  };
  add("ServerLive", {Unary(ServerLive)});
  add("ServerReady", {Unary(ServerReady)});
  add("ModelReady", {Unary(ModelReady)});
  add("ServerMetadata", {Unary(ServerMetadata)});
  add("ModelMetadata", {Unary(ModelMetadata)});
  add("ModelConfig", {Unary(ModelConfig)});
  add("ModelStatistics", {Unary(ModelStatistics)});
  add("ModelInfer", {.new_call = Unary(ModelInfer), .is_quick = true});
  add("ModelStreamInfer",
      {.new_call = NewInferStream, .limit = &Backend::streams, .is_quick = true});
  add("RepositoryIndex", {Unary(RepositoryIndex)});
  add("RepositoryModelLoad", {Unary(RepositoryModelLoad), Access::Need::kManage});
  add("RepositoryModelUnload", {Unary(RepositoryModelUnload), Access::Need::kManage});
  for (const char* name : {"SystemSharedMemoryStatus", "SystemSharedMemoryUnregister",
                           "CudaSharedMemoryStatus", "CudaSharedMemoryUnregister"})
    add(name, {Unary(NoSharedMemory)});
}

}  // namespace seam
