#ifndef SEAM_RUNTIME_BUNDLE_LABELS_H_
#define SEAM_RUNTIME_BUNDLE_LABELS_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "proto/manifest.pb.h"
#include "runtime/base/files.h"

namespace seam {

// The names of classes, one on each line of the file.
absl::StatusOr<std::vector<std::string>> ReadLabels(const Path& path);

// Those of one of the outputs that a bundle gives in the end. Most have none.
const google::protobuf::RepeatedPtrField<std::string>& LabelsOf(const manifest::Manifest& manifest,
                                                                const std::string& output);

// Gives one of the final outputs its labels.
absl::Status SetLabels(const std::string& output, const std::vector<std::string>& labels,
                       manifest::Manifest& manifest);

}  // namespace seam

#endif  // SEAM_RUNTIME_BUNDLE_LABELS_H_
