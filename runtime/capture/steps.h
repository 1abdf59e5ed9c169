#ifndef SEAM_RUNTIME_CAPTURE_STEPS_H_
#define SEAM_RUNTIME_CAPTURE_STEPS_H_

#include <cstdint>
#include <functional>

#include "absl/status/statusor.h"
#include "runtime/serve/model.h"

// A case or a sample may be a whole sequence. Its inputs then have their steps after their names,
// as in "audio@0" and "audio@1", and one without a step is given at every step.

namespace seam {

// 0 for the inputs of a single request.
int64_t CountSteps(const Interface& interface, const NamedValues& inputs);

// Runs a single request as it is, or a sequence step by step. A sequence's outputs, and the values
// that its observer sees, have their steps as their outermost trips. `on_step` is shown each step's
// inputs, with all that the server has supplied. Not for a CPU thread, since it blocks.
absl::StatusOr<Response> RunSteps(Model& model, Request request,
                                  const std::function<void(const NamedValues&)>& on_step = nullptr);

}  // namespace seam

#endif  // SEAM_RUNTIME_CAPTURE_STEPS_H_
