#ifndef SEAM_SERVICE_GRPC_SERVER_METHODS_H_
#define SEAM_SERVICE_GRPC_SERVER_METHODS_H_

// The methods that the daemon serves, by their paths.

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "runtime/base/status.h"
#include "service/grpc/server/backend.h"
#include "service/grpc/server/call.h"

namespace seam {

inline constexpr const char* kServiceNames[] = {"grpc.health.v1.Health",
                                                "inference.GRPCInferenceService", "seam.v1.Seam"};

struct Method {
  using NewCall = std::function<std::shared_ptr<Call>(Backend&, std::shared_ptr<Exchange>)>;

  NewCall new_call;
  Access::Need need = Access::Need::kUse;
  CallLimit Backend::* limit = nullptr;
  bool is_quick = false;  // Handling a small message of it never blocks.
};

using Methods = std::map<std::string, Method>;

void AddHealthMethods(Methods& methods);      // grpc.health.v1.Health
void AddInferenceMethods(Methods& methods);   // inference.GRPCInferenceService
void AddSeamMethods(Methods& methods);        // seam.v1.Seam
void AddReflectionMethods(Methods& methods);  // grpc.reflection.v1 and v1alpha

// Each of these is a Method::NewCall.
std::shared_ptr<Call> NewInferStream(Backend& backend, std::shared_ptr<Exchange> exchange);
std::shared_ptr<Call> NewPushCall(Backend& backend, std::shared_ptr<Exchange> exchange);
std::shared_ptr<Call> NewVerifyCall(Backend& backend, std::shared_ptr<Exchange> exchange);

// For a method with one request. Unless `start` fails, it sees to it that the call is answered.
template <typename Request>
Method::NewCall Unary(absl::Status (*start)(Request&, std::shared_ptr<Call>));

// For a method with one request that is answered at once.
template <typename Request, typename Response>
Method::NewCall Unary(absl::StatusOr<Response> (*answer)(const Backend&, const Request&));

namespace internal {

template <typename Request, typename Handler>
class UnaryCall : public TypedCall<Request> {
 public:
  UnaryCall(Backend& backend, std::shared_ptr<Exchange> exchange, Handler handler)
      : TypedCall<Request>(backend, std::move(exchange)), handler_(handler) {}

  static Method::NewCall Factory(Handler handler) {
    return [handler](Backend& backend, std::shared_ptr<Exchange> exchange) {
      return std::make_shared<UnaryCall>(backend, std::move(exchange), handler);
    };
  }

 private:
  absl::Status Take(Request& request) override {
    return handler_(request, this->shared_from_this());
  }
  absl::Status OnInputEnded() override { return InvalidArgument("the call has no request"); }

  Handler handler_;
};

}  // namespace internal

template <typename Request>
Method::NewCall Unary(absl::Status (*start)(Request&, std::shared_ptr<Call>)) {
  return internal::UnaryCall<std::remove_const_t<Request>, decltype(start)>::Factory(start);
}

template <typename Request, typename Response>
Method::NewCall Unary(absl::StatusOr<Response> (*answer)(const Backend&, const Request&)) {
  const auto start = [answer](const Request& request, std::shared_ptr<Call> call) -> absl::Status {
    SEAM_ASSIGN_OR_RETURN(const Response response, answer(call->backend(), request));
    call->Answer(response);
    return absl::OkStatus();
  };
  return internal::UnaryCall<Request, decltype(start)>::Factory(start);
}

}  // namespace seam

#endif  // SEAM_SERVICE_GRPC_SERVER_METHODS_H_
