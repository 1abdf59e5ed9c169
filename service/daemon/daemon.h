#ifndef SEAM_SERVICE_DAEMON_DAEMON_H_
#define SEAM_SERVICE_DAEMON_DAEMON_H_

#include <string>
#include <vector>

#include "service/core/engine.h"
#include "service/core/memory_plan.h"
#include "service/core/sequence_table.h"
#include "service/grpc/access.h"

namespace seam {

struct DaemonOptions {
  std::vector<Path> models;
  std::string listen = "127.0.0.1:8001";  // Port 0 takes a free one, which the log names.
  EngineOptions engine;
  SequenceLimits sequences;
  std::string metrics;  // HOST:PORT, or empty for none.
  Credentials credentials;
  bool allow_anonymous = false;
  int max_message_mb = 256;
  int max_streams = 256;
  int max_connections = 1024;
  int64_t max_memory = MemoryPlan::DefaultBudget();
  absl::Duration stall_timeout = absl::Minutes(1);
  bool log_json = false;
  bool verbose = false;
};

// Serves until SIGINT or SIGTERM, then lets the calls under way finish.
absl::Status RunDaemon(const DaemonOptions& options);

}  // namespace seam

#endif  // SEAM_SERVICE_DAEMON_DAEMON_H_
