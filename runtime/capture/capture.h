#ifndef SEAM_RUNTIME_CAPTURE_CAPTURE_H_
#define SEAM_RUNTIME_CAPTURE_CAPTURE_H_

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/bundle/checked_steps.h"
#include "runtime/serve/model.h"
#include "runtime/serve/request.h"
#include "runtime/tensor/value.h"

namespace seam {

// Which values of a run to keep. They go by the names that CheckedManifest::NamesOf gives, with
// their trips as NameOnTrip adds them.
struct CaptureOptions {
  std::set<std::string> names;
  bool everything = false;
  // Once the run has written one of the captured values, it goes on with the tensor given here.
  std::map<std::string, Tensor> forced;
};

// One value of a run, as the request alone would have given it.
struct CapturedValue {
  std::string name;
  SlotId slot = 0;
  std::vector<int64_t> trips;
  std::optional<Value> value;  // Empty if padding has made it another value.
};

struct CapturedRun {
  Response response;
  std::vector<CapturedValue> values;  // In the order of their writing.
};

// Runs the request or sequence as RunSteps does, with an observer that keeps the chosen values.
// Beyond some megabytes they are kept in a file. Not for a CPU thread, since it blocks.
absl::StatusOr<CapturedRun> RunAndCapture(Model& model, Request request, CaptureOptions options);

// Runs the request, and gives every value that the model computes and exposes.
absl::StatusOr<NamedValues> RecordValues(Model& model, Request request);

// The same request, for which device steps run their ONNX graphs on the CPU.
Request OnCpuOnly(Request request);

}  // namespace seam

#endif  // SEAM_RUNTIME_CAPTURE_CAPTURE_H_
