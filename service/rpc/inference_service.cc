#include "proto/inference.grpc.pb.h"
#include "service/rpc/infer.h"
#include "service/rpc/infer_stream.h"
#include "service/rpc/metadata.h"
#include "service/rpc/services.h"

namespace seam {
namespace {

class InferCall : public grpc::ServerUnaryReactor {
 public:
  InferCall(const Repository& repository, const grpc::CallbackServerContext& context,
            const inference::ModelInferRequest& request, inference::ModelInferResponse& response)
      : caller_(context) {
    Infer(repository, caller_, request, response,
          [this](const absl::Status& status) { Finish(ToGrpc(status)); });
  }

  void OnCancel() override { caller_.Cancel(); }
  void OnDone() override { delete this; }

 private:
  Caller caller_;
};

class InferenceService : public inference::GRPCInferenceService::CallbackService {
 public:
  using Context = grpc::CallbackServerContext;
  using Unary = grpc::ServerUnaryReactor;

  explicit InferenceService(const Repository& repository) : repository_(repository) {}

  Unary* ServerLive(Context* context, const inference::ServerLiveRequest*,
                    inference::ServerLiveResponse* response) override {
    response->set_live(true);
    return FinishNow(context);
  }

  // The port opens only once every model is loaded.
  Unary* ServerReady(Context* context, const inference::ServerReadyRequest*,
                     inference::ServerReadyResponse* response) override {
    response->set_ready(true);
    return FinishNow(context);
  }

  Unary* ModelReady(Context* context, const inference::ModelReadyRequest* request,
                    inference::ModelReadyResponse* response) override {
    response->set_ready(repository_.Find(request->name(), request->version()).ok());
    return FinishNow(context);
  }

  Unary* ServerMetadata(Context* context, const inference::ServerMetadataRequest*,
                        inference::ServerMetadataResponse* response) override {
    response->set_name("seam");
    response->set_version(SEAM_VERSION);
    for (const char* extension :
         {"classification", "model_configuration", "schedule_policy", "statistics"})
      response->add_extensions(extension);
    return FinishNow(context);
  }

  Unary* ModelMetadata(Context* context, const inference::ModelMetadataRequest* request,
                       inference::ModelMetadataResponse* response) override {
    const absl::StatusOr<Model*> model = repository_.Find(request->name(), request->version());
    if (model.ok()) *response = MetadataOf(request->name(), **model);
    return FinishNow(context, model.status());
  }

  Unary* ModelConfig(Context* context, const inference::ModelConfigRequest* request,
                     inference::ModelConfigResponse* response) override {
    const absl::StatusOr<Model*> model = repository_.Find(request->name(), request->version());
    if (model.ok()) *response->mutable_config() = ConfigOf(request->name(), **model);
    return FinishNow(context, model.status());
  }

  Unary* ModelStatistics(Context* context, const inference::ModelStatisticsRequest* request,
                         inference::ModelStatisticsResponse* response) override {
    const bool all = request->name().empty();
    for (const auto& [name, model] : repository_.models()) {
      if (all || name == request->name()) *response->add_model_stats() = StatisticsOf(name, *model);
    }
    return FinishNow(context, all ? absl::OkStatus()
                                  : repository_.Find(request->name(), request->version()).status());
  }

  Unary* ModelInfer(Context* context, const inference::ModelInferRequest* request,
                    inference::ModelInferResponse* response) override {
    return new InferCall(repository_, *context, *request, *response);
  }

  grpc::ServerBidiReactor<inference::ModelInferRequest, inference::ModelStreamInferResponse>*
  ModelStreamInfer(Context* context) override {
    return StartInferStream(repository_, *context);
  }

 private:
  const Repository& repository_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeInferenceService(const Repository& repository) {
  return std::make_unique<InferenceService>(repository);
}

}  // namespace seam
