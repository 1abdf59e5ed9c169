#include <sys/resource.h>
#include <unistd.h>

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "proto/seam.pb.h"
#include "runtime/base/status.h"
#include "runtime/capture/spool.h"
#include "runtime/cases/cases.h"
#include "runtime/serve/model.h"
#include "runtime/tensor/dtype.h"
#include "runtime/tensor/layout.h"
#include "runtime/tensor/tensor.h"
#include "runtime/verify/verifier.h"
#include "service/grpc/server/methods.h"
#include "service/grpc/wire.h"

namespace seam {

namespace {

class VerifyCall : public TypedCall<v1::VerifyRequest> {
 public:
  using TypedCall::TypedCall;

 private:
  absl::Status Take(v1::VerifyRequest& message) override {
    SEAM_RETURN_IF_ERROR(Store(message));
    Read();
    return absl::OkStatus();
  }

  absl::Status Store(const v1::VerifyRequest& message) {
    if (served_ == nullptr) {
      SEAM_ASSIGN_OR_RETURN(served_, backend().repository.Find(message.model_name()));
      criteria_ = message.criteria();
      case_.label = message.label();
      if (message.has_stored_case()) stored_case_ = message.stored_case();
    }
    if (message.has_tensor()) {
      SEAM_RETURN_IF_ERROR(EndTensor());
      header_ = message.tensor();
      constexpr int64_t kBookkeeping = 256;
      in_memory_ += kBookkeeping + static_cast<int64_t>(header_->ByteSizeLong());
    }
    if (!header_ && !message.data().empty()) return InvalidArgument("data came before any tensor");
    data_ += message.data();
    // Strings and bools need decoding, and a run reads its inputs many times.
    const bool may_spool = header_ && header_->reference() && header_->datatype() != "BYTES" &&
                           header_->datatype() != "BOOL";
    spooled_ = spooled_ || (may_spool && in_memory_ + std::ssize(data_) > kMaxCaseBytesInMemory);
    if (spooled_) SEAM_RETURN_IF_ERROR(spool_.Append(std::exchange(data_, {})));
    const int64_t held = in_memory_ + std::ssize(data_);
    if (held > kMaxCaseBytesInMemory + backend().memory.max_message) {
      return absl::ResourceExhaustedError(
          "the case's inputs are larger than a request may be; see --max-message-mb");
    }
    // The tensor that is coming in will be copied once.
    reserved_.Release();
    return reserved_.Grow(held + std::ssize(data_));
  }

  absl::Status EndTensor() {
    if (!header_) return absl::OkStatus();
    const DType dtype = DTypeFromProtocol(header_->datatype());
    in_memory_ += std::ssize(data_);
    const bool from_file = std::exchange(spooled_, false) && dtype != DType::kUnknown;
    SEAM_ASSIGN_OR_RETURN(
        Tensor tensor,
        Annotate(from_file
                     ? spool_.Finish(dtype, Shape(header_->shape().begin(), header_->shape().end()))
                     : DecodeRaw(header_->datatype(), header_->shape(), std::exchange(data_, {})),
                 "'", header_->name(), "'"));
    NamedValues& values = header_->reference() ? case_.references : case_.inputs;
    values.push_back({header_->name(), std::move(tensor)});
    return absl::OkStatus();
  }

  absl::Status OnInputEnded() override {
    if (served_ == nullptr) return InvalidArgument("the stream ended before it named a model");
    SEAM_RETURN_IF_ERROR(EndTensor());
    if (stored_case_) {
      SEAM_ASSIGN_OR_RETURN(case_, ReadStoredCase(*served_->model, *stored_case_));
    }
    backend().verifier.Post([this, self = shared_from_this()] {
      constexpr int kBelowInference = 10;
      setpriority(PRIO_PROCESS, gettid(), kBelowInference);
      Answer(CatchOutOfMemory([&] {
        return EncodeMessage(
            VerifyCase(*served_->model, std::move(case_), criteria_, caller().NewRequest()),
            backend().memory);
      }));
    });
    return absl::OkStatus();
  }

  std::shared_ptr<const ServedModel> served_;
  Reservation reserved_{backend().memory.requests};
  report::Criteria criteria_;
  std::optional<int> stored_case_;
  Case case_;
  Spool spool_;
  int64_t in_memory_ = 0;
  // Of the tensor that is coming in.
  std::optional<v1::VerifyRequest::Tensor> header_;
  std::string data_;
  bool spooled_ = false;
};

}  // namespace

std::shared_ptr<Call> NewVerifyCall(Backend& backend, std::shared_ptr<Exchange> exchange) {
  return std::make_shared<VerifyCall>(backend, std::move(exchange));
}

}  // namespace seam
