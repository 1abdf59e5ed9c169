#include "runtime/bundle/labels.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "runtime/base/status.h"
#include "runtime/base/text.h"

namespace seam {

absl::StatusOr<std::vector<std::string>> ReadLabels(const Path& path) {
  SEAM_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  SEAM_ASSIGN_OR_RETURN(const std::string text, Annotate(DecodeText(bytes), path.string()));
  const absl::string_view lines = absl::StripTrailingAsciiWhitespace(text);
  if (lines.empty()) return InvalidArgument(path.string(), " is empty");
  return absl::StrSplit(lines, '\n');
}

const google::protobuf::RepeatedPtrField<std::string>& LabelsOf(const manifest::Manifest& manifest,
                                                                const std::string& output) {
  if (manifest.has_post()) return LabelsOf(manifest.post(), output);
  for (const manifest::ValueInfo& info : manifest.outputs()) {
    if (info.name() == output) return info.labels();
  }
  return manifest::ValueInfo::default_instance().labels();
}

absl::Status SetLabels(const std::string& output, const std::vector<std::string>& labels,
                       manifest::Manifest& manifest) {
  if (manifest.has_post()) return SetLabels(output, labels, *manifest.mutable_post());
  for (manifest::ValueInfo& info : *manifest.mutable_outputs()) {
    if (info.name() != output) continue;
    info.mutable_labels()->Assign(labels.begin(), labels.end());
    return absl::OkStatus();
  }
  return InvalidArgument("the labels are for '", output, "', which is no output of the model");
}

}  // namespace seam
