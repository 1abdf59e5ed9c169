#ifndef SEAM_RUNTIME_SERVE_SPLIT_REQUEST_H_
#define SEAM_RUNTIME_SERVE_SPLIT_REQUEST_H_

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/serve/stage.h"
#include "runtime/tensor/memory_budget.h"

namespace seam {

// A request that is served as several parts, one after another. Its calls never overlap.
class SplitRequest {
 public:
  virtual ~SplitRequest() = default;

  // `earlier` are the responses to the parts so far.
  virtual absl::StatusOr<Request> NextPart(std::span<const Response> earlier) = 0;
  virtual bool HasMoreParts() const = 0;

  // The outputs of the whole request. It may take the parts' own.
  virtual absl::StatusOr<NamedValues> Join(std::span<Response> parts) = 0;
};

// Moves the output with this index out of each part.
std::vector<Value> TakeOutput(std::span<Response> parts, size_t index);

// Replies with the joined response, or with the first error. The parts' inputs and the joined
// outputs count against `budget`.
void SubmitInParts(Stage& stage, std::unique_ptr<SplitRequest> request,
                   std::shared_ptr<MemoryBudget> budget, Reply reply);

}  // namespace seam

#endif  // SEAM_RUNTIME_SERVE_SPLIT_REQUEST_H_
