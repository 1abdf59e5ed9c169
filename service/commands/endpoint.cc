#include "service/commands/endpoint.h"

#include <utility>

#include "runtime/verify/verifier.h"
#include "service/rpc/client.h"

namespace seam {
namespace {

class LocalEndpoint : public Endpoint {
 public:
  LocalEndpoint(std::unique_ptr<Engine> engine, std::unique_ptr<Model> model)
      : engine_(std::move(engine)), model_(std::move(model)) {}

  const Interface& interface() const override { return model_->interface(); }

  absl::StatusOr<Inference> Infer(NamedValues inputs) override {
    ASSIGN_OR_RETURN(Response response, model_->SubmitAndWait({.inputs = std::move(inputs)}));
    return Inference{std::move(response.outputs),
                     response.usage.device_steps > 0 ? model_->device().name : "cpu",
                     response.usage.fallback_steps};
  }

  absl::StatusOr<report::Case> Verify(Case to_verify) override {
    return VerifyCaseAndWait(*model_, std::move(to_verify.inputs), std::move(to_verify.references));
  }

 private:
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<Model> model_;
};

class RemoteEndpoint : public Endpoint {
 public:
  RemoteEndpoint(Client client, std::string model, Interface interface)
      : client_(std::move(client)), model_(std::move(model)), interface_(std::move(interface)) {}

  const Interface& interface() const override { return interface_; }

  absl::StatusOr<Inference> Infer(NamedValues inputs) override {
    ASSIGN_OR_RETURN(inference::ModelInferResponse response, client_.Infer(model_, inputs));
    ASSIGN_OR_RETURN(NamedValues outputs, OutputsOf(response));
    auto& parameters = *response.mutable_parameters();
    return Inference{std::move(outputs), parameters["seam_device"].string_param(),
                     parameters["seam_fallback_steps"].int64_param()};
  }

  absl::StatusOr<report::Case> Verify(Case to_verify) override {
    return client_.Verify(model_, to_verify);
  }

 private:
  Client client_;
  std::string model_;
  Interface interface_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Endpoint>> Endpoint::Open(const ModelArguments& arguments) {
  if (arguments.server.empty()) {
    ASSIGN_OR_RETURN(auto engine, Engine::Create(arguments.engine));
    ASSIGN_OR_RETURN(auto model, engine->Load(arguments.model));
    return std::make_unique<LocalEndpoint>(std::move(engine), std::move(model));
  }
  if (arguments.model.empty()) return InvalidArgument("the model's name is empty");
  Client client(arguments.server);
  ASSIGN_OR_RETURN(const v1::DescribeResponse description, client.Describe(arguments.model));
  ASSIGN_OR_RETURN(Interface interface, Interface::Parse(description.models(0).manifest()));
  return std::make_unique<RemoteEndpoint>(std::move(client), arguments.model, std::move(interface));
}

}  // namespace seam
