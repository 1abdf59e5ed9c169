#ifndef SEAM_SERVICE_RPC_CLIENT_H_
#define SEAM_SERVICE_RPC_CLIENT_H_

#include <memory>
#include <string>

#include "proto/inference.grpc.pb.h"
#include "proto/seam.grpc.pb.h"
#include "runtime/batch/request.h"
#include "runtime/verify/cases.h"

namespace seam {

// Blocking calls to a daemon.
class Client {
 public:
  explicit Client(const std::string& address);

  absl::StatusOr<v1::DescribeResponse> Describe(const std::string& model) const;
  absl::StatusOr<inference::ModelInferResponse> Infer(const std::string& model,
                                                      const NamedValues& inputs) const;
  absl::StatusOr<report::Case> Verify(const std::string& model, const Case& to_verify) const;

 private:
  absl::Status Check(const grpc::Status& status) const;

  std::string address_;
  std::unique_ptr<inference::GRPCInferenceService::Stub> inference_;
  std::unique_ptr<v1::Seam::Stub> seam_;
};

absl::StatusOr<NamedValues> OutputsOf(const inference::ModelInferResponse& response);

}  // namespace seam

#endif  // SEAM_SERVICE_RPC_CLIENT_H_
