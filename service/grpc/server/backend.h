#ifndef SEAM_SERVICE_GRPC_SERVER_BACKEND_H_
#define SEAM_SERVICE_GRPC_SERVER_BACKEND_H_

#include <atomic>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "runtime/base/work_queue.h"
#include "service/core/engine.h"
#include "service/core/memory_plan.h"
#include "service/core/repository.h"
#include "service/core/sequence_table.h"
#include "service/grpc/access.h"

namespace seam {

// Counts calls of one kind that are under way.
class CallLimit {
 public:
  CallLimit(int most, const char* kind) : most_(most), kind_(kind) {}

  // The call counts for as long as the result is held.
  absl::StatusOr<std::shared_ptr<void>> Enter() {
    std::shared_ptr<void> held(&open_, [](std::atomic<int>* open) { --*open; });
    if (++open_ <= most_) return held;
    return absl::ResourceExhaustedError(absl::StrCat("the daemon already has its limit of ", most_,
                                                     " ", kind_, "; try again later"));
  }

 private:
  const int most_;
  const char* const kind_;
  std::atomic<int> open_ = 0;
};

// What the services share.
struct Backend {
  const Engine& engine;
  Repository& repository;
  SequenceTable& sequences;
  const Access& access;
  const MemoryPlan& memory;
  CallLimit streams;
  CallLimit verifications{8, "verifications and recordings"};
  CallLimit watches{256, "watches of its health"};
  CallLimit pushes{8, "pushes"};
  WorkQueue verifier{1};  // One case at a time, so that inference keeps the other lanes.
  // For the messages that would hold up the one thread on which all calls are read.
  WorkQueue handlers{2};
};

}  // namespace seam

#endif  // SEAM_SERVICE_GRPC_SERVER_BACKEND_H_
