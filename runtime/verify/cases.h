// Inputs and references in files.
#ifndef SEAM_RUNTIME_VERIFY_CASES_H_
#define SEAM_RUNTIME_VERIFY_CASES_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "proto/reference.pb.h"
#include "runtime/base/files.h"
#include "runtime/batch/model.h"
#include "runtime/bundle/interface.h"

namespace seam {

struct Case {
  NamedValues inputs;
  NamedValues references;
  reference::Label label;
};

// Runs the inputs, and takes every value that the model exposes as a reference.
absl::StatusOr<Case> RecordCase(Model& model, NamedValues inputs, bool on_cpu = false);

// Writes a case's folder. Sequences and empty optionals are left out of the references.
absl::Status WriteCase(const Path& folder, Case written);

// The cases that `path` names: itself, or those inside it. A case is a folder with inputs.npz and
// expected.npz, an ONNX test_data_set_N folder, or, having no references, an npz or npy file.
absl::StatusOr<std::vector<Path>> FindCases(const Path& path);

// The interface gives the names and kinds that ONNX's and npy files leave out.
absl::StatusOr<Case> ReadCase(const Path& path, const Interface& interface);

// An npy file, an ONNX .pb file, or an npz file with one array.
absl::StatusOr<Value> ReadValueFile(const Path& path, const ValueSpec& spec);

}  // namespace seam

#endif  // SEAM_RUNTIME_VERIFY_CASES_H_
