#ifndef SEAM_SERVICE_CLI_COMMANDS_ENDPOINT_H_
#define SEAM_SERVICE_CLI_COMMANDS_ENDPOINT_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "proto/report.pb.h"
#include "proto/seam.pb.h"
#include "runtime/bundle/bundle.h"
#include "runtime/bundle/interface.h"
#include "runtime/cases/cases.h"
#include "runtime/tensor/value.h"
#include "service/core/engine.h"
#include "service/grpc/access.h"
#include "service/grpc/client/client.h"

namespace seam {

// Which model a command works on, and where.
struct ModelArguments {
  std::string model;   // A path, or with a server a name.
  std::string server;  // Empty: in this process.
  Credentials credentials;
  absl::Duration timeout = Client::kDefaultTimeout;
  EngineOptions engine;
};

// As FindCases, and says on standard error what it passed over.
absl::StatusOr<FoundCases> FindAndCountCases(const Path& path, const Interface& interface);

// Requests that are under way side by side, for one thread to start and collect.
class Traffic {
 public:
  struct Answer {
    absl::Time sent;
    absl::Status status;
  };

  virtual ~Traffic() = default;
  virtual void Send(size_t sample) = 0;
  // Empty if the deadline comes first. Every answer must be collected.
  virtual std::optional<Answer> Next(absl::Time deadline) = 0;
};

// A model in this process or in a daemon.
class Endpoint {
 public:
  struct Inference {
    NamedValues outputs;
    std::string device;
    int64_t fallback_steps = 0;
    int64_t clipped_elements = 0;
  };

  static absl::StatusOr<std::unique_ptr<Endpoint>> Open(const ModelArguments& arguments);
  // For a bundle that need not be on the disk.
  static absl::StatusOr<std::unique_ptr<Endpoint>> Open(const std::string& name,
                                                        const Bundle& bundle,
                                                        const EngineOptions& options);
  virtual ~Endpoint() = default;

  virtual const Interface& interface() const = 0;
  virtual absl::StatusOr<v1::DescribeResponse::Model> Describe() const = 0;
  virtual absl::StatusOr<Inference> Infer(NamedValues inputs) = 0;
  // Every tensor that the model exposes.
  virtual absl::StatusOr<NamedValues> Record(NamedValues inputs) = 0;
  virtual absl::StatusOr<report::Case> Verify(Case to_verify, const report::Criteria& criteria) = 0;
  virtual absl::StatusOr<report::Case> VerifyStored(int index,
                                                    const report::Criteria& criteria) = 0;
  virtual std::unique_ptr<Traffic> OpenTraffic(std::vector<NamedValues> samples) = 0;
};

}  // namespace seam

#endif  // SEAM_SERVICE_CLI_COMMANDS_ENDPOINT_H_
