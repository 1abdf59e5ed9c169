#include <optional>
#include <utility>

#include "proto/seam.grpc.pb.h"
#include "runtime/verify/verifier.h"
#include "service/describe.h"
#include "service/rpc/infer.h"
#include "service/rpc/services.h"

namespace seam {
namespace {

class VerifyCall : public grpc::ServerReadReactor<v1::VerifyRequest> {
 public:
  VerifyCall(const Repository& repository, const grpc::CallbackServerContext& context,
             report::Case& report)
      : repository_(repository), caller_(context), request_(caller_.NewRequest()), report_(report) {
    StartRead(&message_);
  }

  void OnReadDone(bool ok) override {
    const absl::Status status = ok ? TakeMessage() : Run();
    if (!status.ok()) {
      Finish(ToGrpc(status));
    } else if (ok) {
      StartRead(&message_);
    }
  }

  void OnCancel() override { caller_.Cancel(); }
  void OnDone() override { delete this; }

 private:
  static constexpr size_t kMaxCaseBytes = size_t{1} << 30;

  absl::Status TakeMessage() {
    constexpr size_t kBookkeeping = 256;
    received_ += message_.ByteSizeLong() + kBookkeeping;
    if (received_ > kMaxCaseBytes) {
      return absl::ResourceExhaustedError("the case is larger than the limit of 1 GiB");
    }
    if (model_ == nullptr) {
      ASSIGN_OR_RETURN(model_, repository_.Find(message_.model_name()));
    }
    if (message_.has_tensor()) {
      RETURN_IF_ERROR(EndTensor());
      header_ = message_.tensor();
    }
    if (!header_ && !message_.data().empty()) return InvalidArgument("data came before any tensor");
    data_ += message_.data();
    return absl::OkStatus();
  }

  absl::Status EndTensor() {
    if (!header_) return absl::OkStatus();
    ASSIGN_OR_RETURN(Tensor tensor, Annotate(DecodeRaw(header_->datatype(), header_->shape(),
                                                       std::exchange(data_, {})),
                                             "'", header_->name(), "'"));
    (header_->reference() ? references_ : request_.inputs)
        .push_back({header_->name(), std::move(tensor)});
    return absl::OkStatus();
  }

  absl::Status Run() {
    if (model_ == nullptr) return InvalidArgument("the stream ended before it named a model");
    RETURN_IF_ERROR(EndTensor());
    VerifyCase(*model_, std::move(request_), std::move(references_), [this](report::Case report) {
      report_ = std::move(report);
      Finish(grpc::Status::OK);
    });
    return absl::OkStatus();
  }

  const Repository& repository_;
  Caller caller_;
  Request request_;
  NamedValues references_;
  report::Case& report_;
  v1::VerifyRequest message_;
  Model* model_ = nullptr;
  std::optional<v1::VerifyRequest::Tensor> header_;
  std::string data_;
  size_t received_ = 0;
};

class SeamService : public v1::Seam::CallbackService {
 public:
  SeamService(const Repository& repository, const Engine& engine)
      : repository_(repository), engine_(engine) {}

  grpc::ServerReadReactor<v1::VerifyRequest>* Verify(grpc::CallbackServerContext* context,
                                                     report::Case* report) override {
    return new VerifyCall(repository_, *context, *report);
  }

  grpc::ServerUnaryReactor* Describe(grpc::CallbackServerContext* context,
                                     const v1::DescribeRequest* request,
                                     v1::DescribeResponse* response) override {
    const bool all = request->model_name().empty();
    for (const auto& [name, model] : repository_.models()) {
      if (!all && name != request->model_name()) continue;
      v1::DescribeResponse::Model& entry = *response->add_models();
      entry.set_name(name);
      entry.set_device(model->device().name);
      if (!all) *entry.mutable_manifest() = model->manifest();
    }
    for (const DeviceInfo& info : engine_.devices())
      *response->add_devices() = DescribeDevice(info);
    return FinishNow(context,
                     all ? absl::OkStatus() : repository_.Find(request->model_name()).status());
  }

 private:
  const Repository& repository_;
  const Engine& engine_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeSeamService(const Repository& repository, const Engine& engine) {
  return std::make_unique<SeamService>(repository, engine);
}

}  // namespace seam
