#include <algorithm>
#include <optional>
#include <string>

#include "proto/health.pb.h"
#include "service/grpc/server/methods.h"

namespace seam {
namespace {

using grpc::health::v1::HealthCheckRequest;
using grpc::health::v1::HealthCheckResponse;

HealthCheckResponse HealthOf(const Backend& backend, const std::string& service) {
  HealthCheckResponse response;
  if (!service.empty() && std::ranges::count(kServiceNames, service) == 0) {
    response.set_status(HealthCheckResponse::SERVICE_UNKNOWN);
  } else if (backend.repository.readiness().ok()) {
    response.set_status(HealthCheckResponse::SERVING);
  } else {
    response.set_status(HealthCheckResponse::NOT_SERVING);
  }
  return response;
}

absl::StatusOr<HealthCheckResponse> CheckHealth(const Backend& backend,
                                                const HealthCheckRequest& request) {
  HealthCheckResponse response = HealthOf(backend, request.service());
  if (response.status() == HealthCheckResponse::SERVICE_UNKNOWN)
    return absl::NotFoundError("no such service");
  return response;
}

// Sends the status at once, and again whenever it changes.
class HealthWatch : public TypedCall<HealthCheckRequest> {
 public:
  using TypedCall::TypedCall;

 private:
  absl::Status Take(HealthCheckRequest& request) override {
    constexpr size_t kLongerThanAnyName = 100;
    set_silence(Silence::kIdle);
    {
      const MutexLock lock(&mutex_);
      service_ = request.service().substr(0, kLongerThanAnyName);
    }
    OnReview();
    return absl::OkStatus();
  }

  absl::Status OnInputEnded() override { return InvalidArgument("the call has no request"); }

  void OnReview() override {
    const MutexLock lock(&mutex_);
    if (!service_ || writing_) return;
    const HealthCheckResponse response = HealthOf(backend(), *service_);
    if (response.status() == sent_) return;
    sent_ = response.status();
    writing_ = true;
    Write(OutgoingMessage(response));
  }

  void OnWritten() override {
    const MutexLock lock(&mutex_);
    writing_ = false;
  }

  Mutex mutex_;
  std::optional<std::string> service_ ABSL_GUARDED_BY(mutex_);
  HealthCheckResponse::ServingStatus sent_ ABSL_GUARDED_BY(mutex_) = HealthCheckResponse::UNKNOWN;
  bool writing_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace

void AddHealthMethods(Methods& methods) {
  const auto new_watch = [](Backend& backend, std::shared_ptr<Exchange> exchange) {
    return std::make_shared<HealthWatch>(backend, std::move(exchange));
  };
  methods["/grpc.health.v1.Health/Check"] = {
      .new_call = Unary(CheckHealth), .need = Access::Need::kNothing, .is_quick = true};
  methods["/grpc.health.v1.Health/Watch"] = {.new_call = new_watch,
                                             .need = Access::Need::kNothing,
                                             .limit = &Backend::watches,
                                             .is_quick = true};
}

}  // namespace seam
