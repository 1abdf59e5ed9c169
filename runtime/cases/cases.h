// Inputs and references in files.
#ifndef SEAM_RUNTIME_CASES_CASES_H_
#define SEAM_RUNTIME_CASES_CASES_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "proto/reference.pb.h"
#include "runtime/base/files.h"
#include "runtime/bundle/interface.h"

namespace seam {

struct Case {
  NamedValues inputs;
  NamedValues references;
  reference::Label label;
};

// An error for a label whose origin this Seam does not know.
absl::Status CheckLabel(const reference::Label& label);

// A tensor's name as a file can have it.
std::string FileNameOf(absl::string_view tensor);

// Whether WriteCase wrote it.
bool IsRecordedCase(const Path& folder);

// Writes a case's folder. Sequences and empty optionals are left out of the references.
absl::Status WriteCase(const Path& folder, Case written);

// Whether WriteCase writes a file of this name.
bool IsRecordedFile(const Path& file);

struct FoundCases {
  // "cat/1.jpg" is called "cat_1.jpg", since another subfolder may have a 1.jpg too.
  std::string NameOf(const Path& found) const;

  // A sentence that counts the files which were passed over. It is empty if there are none.
  std::string DescribePassedOver() const;

  Path root;
  std::vector<Path> paths;
  std::vector<Path> passed_over;  // Files below the root that belong to no case.
};

// The cases that `path` names: itself, or those inside it. A case is a folder with inputs.npz and
// expected.npz, a folder with a file for each tensor, or, having no references, one file. Such
// files may lie in subfolders. For a model with state, a case may be a sequence of such folders,
// called step_0, step_1 and so on. Text files beside other samples are taken for their labels.
absl::StatusOr<FoundCases> FindCases(const Path& path, const Interface& interface);

// The interface gives the names, types and shapes that files leave out. The inputs come in its
// types.
absl::StatusOr<Case> ReadCase(const Path& path, const Interface& interface);

}  // namespace seam

#endif  // SEAM_RUNTIME_CASES_CASES_H_
