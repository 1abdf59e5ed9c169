#include "runtime/verify/baseline.h"

#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "google/protobuf/util/json_util.h"
#include "runtime/base/status.h"
#include "runtime/base/text.h"
#include "runtime/base/text_proto.h"
#include "runtime/bundle/value_names.h"

namespace seam {

namespace {

constexpr uint32_t kBaselineFormatVersion = 1;
// Another thread count or bucket sums in another order, which moves the last bits.
constexpr double kNoiseShare = 0.1;
constexpr double kNoiseFloor = 1e-6;

void FailCase(report::Case& result, const std::string& why) {
  result.set_passed(false);
  if (result.failure().empty()) result.set_failure(why);
}

void HoldCaseTo(const reference::Baseline::Case& before, double max_slowdown,
                report::Case& result) {
  std::set<std::string> compared;
  for (report::Tensor& tensor : *result.mutable_tensors()) {
    compared.insert(tensor.name());
    const auto old = before.tensors().find(tensor.name());
    if (old == before.tensors().end() || !tensor.passed() ||
        tensor.relative_l2() <= old->second.relative_l2() * (1 + kNoiseShare) + kNoiseFloor)
      continue;
    tensor.set_passed(false);
    tensor.set_failure(
        absl::StrFormat("its relative L2 error has grown from the baseline's %.3g to %.3g",
                        old->second.relative_l2(), tensor.relative_l2()));
    if (result.passed()) result.set_first_failure(tensor.name());
    result.set_passed(false);
  }
  for (const report::Case::Hidden& hidden : result.hidden()) compared.insert(hidden.name());
  for (const auto& [name, old] : before.tensors()) {
    if (!compared.contains(name) && !compared.contains(std::string(WithoutTrips(name))))
      FailCase(result,
               absl::StrCat("the baseline has '", name, "', which this run did not compare"));
  }
  if (max_slowdown > 0 && result.milliseconds() > before.milliseconds() * (1 + max_slowdown)) {
    FailCase(result, absl::StrFormat("it takes %.3g ms, and took %.3g ms in the baseline",
                                     result.milliseconds(), before.milliseconds()));
  }
}

}  // namespace

absl::Status WriteBaseline(const report::Verification& verification, const Path& path) {
  reference::Baseline baseline;
  baseline.set_format_version(kBaselineFormatVersion);
  baseline.set_runtime(verification.runtime());
  baseline.set_bundle_sha256(verification.bundle_sha256());
  for (const report::Case& result : verification.cases()) {
    reference::Baseline::Case& kept = (*baseline.mutable_cases())[result.name()];
    kept.set_milliseconds(result.milliseconds());
    for (const report::Tensor& tensor : result.tensors()) {
      reference::Baseline::Tensor& errors = (*kept.mutable_tensors())[tensor.name()];
      errors.set_max_abs(tensor.max_abs());
      errors.set_relative_l2(tensor.relative_l2());
    }
  }
  SEAM_ASSIGN_OR_RETURN(const std::string json, ToJson(baseline));
  return ReplaceFile(path, json);
}

absl::StatusOr<reference::Baseline> ReadBaseline(const Path& path) {
  SEAM_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  SEAM_ASSIGN_OR_RETURN(const std::string json, Annotate(DecodeText(bytes), path.string()));
  google::protobuf::util::JsonParseOptions lenient;
  lenient.ignore_unknown_fields = true;  // So that a newer version is known as such.
  reference::Baseline baseline;
  const auto parsed = google::protobuf::util::JsonStringToMessage(json, &baseline, lenient);
  if (!parsed.ok() || baseline.format_version() == 0) {
    std::string cause = parsed.ok() ? "it has no format_version" : parsed.message().ToString();
    if (json.empty()) cause = "it is empty";
    return InvalidArgument(path.string(), " is not a baseline that ", Setting::kSaveBaseline,
                           " wrote: ", cause);
  }
  SEAM_RETURN_IF_ERROR(Annotate(
      CheckFormatVersion(baseline.format_version(), kBaselineFormatVersion), path.string()));
  return baseline;
}

void CompareWithBaseline(const reference::Baseline& baseline, double max_slowdown,
                         report::Verification& verification) {
  std::set<std::string> missing;
  for (const auto& [name, before] : baseline.cases()) missing.insert(name);
  for (report::Case& result : *verification.mutable_cases()) {
    const auto before = baseline.cases().find(result.name());
    if (before == baseline.cases().end()) {
      result.add_not_checked("against the baseline, which lacks the case");
      continue;
    }
    HoldCaseTo(before->second, max_slowdown, result);
    missing.erase(result.name());
  }
  if (missing.size() == baseline.cases().size()) {
    verification.set_failure("the baseline has none of these cases");
  } else if (!missing.empty()) {
    verification.set_failure(absl::StrCat("this run lacks ", missing.size(),
                                          " of the baseline's cases, such as '", *missing.begin(),
                                          "'"));
  }
}

}  // namespace seam
