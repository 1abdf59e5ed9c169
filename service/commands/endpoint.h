#ifndef SEAM_SERVICE_COMMANDS_ENDPOINT_H_
#define SEAM_SERVICE_COMMANDS_ENDPOINT_H_

#include <memory>
#include <string>

#include "proto/report.pb.h"
#include "runtime/verify/cases.h"
#include "service/engine.h"

namespace seam {

// Which model a command works on, and where.
struct ModelArguments {
  std::string model;   // A path, or with a server a name.
  std::string server;  // Empty: in this process.
  EngineOptions engine{.one_at_a_time = true};
};

// A model in this process or in a daemon.
class Endpoint {
 public:
  struct Inference {
    NamedValues outputs;
    std::string device;
    int64_t fallback_steps = 0;
  };

  static absl::StatusOr<std::unique_ptr<Endpoint>> Open(const ModelArguments& arguments);

  virtual ~Endpoint() = default;

  virtual const Interface& interface() const = 0;
  virtual absl::StatusOr<Inference> Infer(NamedValues inputs) = 0;
  virtual absl::StatusOr<report::Case> Verify(Case to_verify) = 0;
};

}  // namespace seam

#endif  // SEAM_SERVICE_COMMANDS_ENDPOINT_H_
