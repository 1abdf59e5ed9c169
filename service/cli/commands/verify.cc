#include <algorithm>
#include <future>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "proto/reference.pb.h"
#include "proto/report.pb.h"
#include "proto/seam.pb.h"
#include "runtime/base/files.h"
#include "runtime/base/status.h"
#include "runtime/base/text.h"
#include "runtime/bundle/value_names.h"
#include "runtime/cases/cases.h"
#include "runtime/cases/value_files.h"
#include "runtime/compare/noise.h"
#include "runtime/verify/baseline.h"
#include "runtime/verify/pages.h"
#include "runtime/verify/summary.h"
#include "service/cli/commands/commands.h"
#include "service/cli/commands/endpoint.h"
#include "service/cli/commands/output.h"
#include "service/cli/commands/verification_view.h"
#include "service/core/engine.h"

namespace seam {

namespace {

bool FailsInInt8(const report::Case& result) {
  return std::ranges::any_of(result.tensors(), [](const report::Tensor& tensor) {
    return !tensor.passed() && tensor.precision() == "int8";
  });
}

absl::Status VerifyStoredAnswers(Endpoint& endpoint, const v1::DescribeResponse::Model& model,
                                 const report::Criteria& criteria,
                                 report::Verification& verification) {
  Summarizer summarizer(verification, /*keeps_details=*/true);
  for (int i = 0; i < model.manifest().answers_size(); ++i) {
    SEAM_ASSIGN_OR_RETURN(report::Case result, endpoint.VerifyStored(i, criteria));
    result.set_name(model.manifest().answers(i));
    summarizer.Add(std::move(result));
  }
  return absl::OkStatus();
}

// Float references cannot tell a faulty device from a costly quantisation. The stored answers can.
absl::StatusOr<std::string> CheckDevice(Endpoint& endpoint) {
  SEAM_ASSIGN_OR_RETURN(const v1::DescribeResponse::Model model, endpoint.Describe());
  report::Verification stored;
  SEAM_RETURN_IF_ERROR(VerifyStoredAnswers(endpoint, model, {}, stored));
  if (stored.cases().empty()) return "";
  if (!std::ranges::all_of(stored.cases(), &report::Case::passed))
    return "The device fails the bundle's golden outputs too. Verify without cases to see how";
  return "The device gives the bundle's golden outputs, so suspect quantisation or the references";
}

// Without measurements, a quiet case is held to the range of the whole set.
absl::Status AddRanges(const FoundCases& found, const Interface& interface,
                       const manifest::Manifest& manifest, report::Criteria& criteria) {
  const auto has_range = [](const manifest::Noise& noise) { return noise.range() > 0; };
  if (found.paths.size() < 2 ||
      (std::ranges::any_of(manifest.noise(), has_range) && !manifest.has_post()))
    return absl::OkStatus();
  NoiseMeter meter;
  for (const Path& path : found.paths) {
    SEAM_ASSIGN_OR_RETURN(const Case one, ReadCase(path, interface));
    for (const auto& [name, value] : one.references)
      meter.AddReference(std::string(WithoutTrips(name)), value);
  }
  for (manifest::Noise& range : meter.Ranges()) *criteria.add_ranges() = std::move(range);
  return absl::OkStatus();
}

void ReportPassedOver(const FoundCases& found, report::Verification& verification) {
  const auto first = std::ranges::find_if(found.passed_over, IsValueFile);
  if (first == found.passed_over.end()) return;
  verification.add_not_checked(
      absl::StrCat(std::ranges::count_if(found.passed_over, IsValueFile),
                   " files of tensors that belong to no case, such as ",
                   Printable(first->lexically_relative(found.root).string())));
}

absl::Status VerifyCases(const ModelArguments& where, const VerifyArguments& arguments,
                         report::Criteria criteria, report::Verification& verification) {
  const Path& cases = arguments.cases;
  SEAM_ASSIGN_OR_RETURN(const auto endpoint, Endpoint::Open(where));
  SEAM_ASSIGN_OR_RETURN(const v1::DescribeResponse::Model model, endpoint->Describe());
  if (cases.empty()) {
    if (model.manifest().answers().empty() ||
        (model.device() == "cpu" && !criteria.against_cpu())) {
      return InvalidArgument(
          "give cases, since the bundle stores no golden outputs for this device");
    }
    return VerifyStoredAnswers(*endpoint, model, criteria, verification);
  }
  SEAM_ASSIGN_OR_RETURN(const FoundCases found, FindAndCountCases(cases, endpoint->interface()));
  ReportPassedOver(found, verification);
  if (model.device() != "cpu")
    SEAM_RETURN_IF_ERROR(AddRanges(found, endpoint->interface(), model.manifest(), criteria));
  const bool keeps_details = arguments.json || !arguments.html.empty() ||
                             !arguments.baseline.empty() || !arguments.save_baseline.empty();
  Summarizer summarizer(verification, keeps_details);
  for (const Path& path : found.paths) {
    PrintProgress(absl::StrCat("case ", verification.cases_size() + 1, " of ", found.paths.size(),
                               ": ", found.NameOf(path)));
    SEAM_ASSIGN_OR_RETURN(Case to_verify, ReadCase(path, endpoint->interface()));
    SEAM_ASSIGN_OR_RETURN(report::Case result, endpoint->Verify(std::move(to_verify), criteria));
    result.set_name(Printable(found.NameOf(path)));
    summarizer.Add(std::move(result));
  }
  if (std::ranges::any_of(verification.cases(), FailsInInt8)) {
    // An error here must not cost the results above.
    const absl::StatusOr<std::string> check = CheckDevice(*endpoint);
    verification.set_device_check(
        check.ok() ? *check
                   : absl::StrCat("The golden outputs did not run: ", check.status().message()));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<report::Verification>> VerifyBoards(const VerifyArguments& arguments,
                                                               const report::Criteria& criteria) {
  std::optional<reference::Baseline> baseline;
  if (!arguments.baseline.empty()) {
    SEAM_ASSIGN_OR_RETURN(baseline, ReadBaseline(arguments.baseline));
  }
  std::vector<report::Verification> boards(std::max<size_t>(arguments.servers.size(), 1));
  // Side by side, so that a board that has frozen holds up no other.
  std::vector<std::future<absl::Status>> outcomes;
  for (size_t i = 0; i < boards.size(); ++i) {
    ModelArguments where = static_cast<const ModelArguments&>(arguments);
    if (!arguments.servers.empty()) where.server = arguments.servers[i];
    boards[i].set_server(where.server);
    boards[i].set_model(where.server.empty() ? ModelName(where.model) : where.model);
    outcomes.push_back(
        std::async(boards.size() == 1 ? std::launch::deferred : std::launch::async,
                   [&, where, i] { return VerifyCases(where, arguments, criteria, boards[i]); }));
  }
  for (size_t i = 0; i < boards.size(); ++i) {
    const absl::Status status = outcomes[i].get();
    // One board that is down does not hide how the others are.
    if (boards.size() == 1) SEAM_RETURN_IF_ERROR(status);
    if (baseline) CompareWithBaseline(*baseline, arguments.max_slowdown, boards[i]);
    Conclude(boards[i]);
    if (status.ok()) continue;
    boards[i].set_passed(false);
    boards[i].set_failure(std::string(status.message()));
  }
  return boards;
}

}  // namespace

absl::StatusOr<bool> VerifyCommand(const VerifyArguments& arguments) {
  report::Criteria criteria = arguments.criteria;
  const auto& kinds = arguments.packing.options.output_kinds;
  criteria.mutable_output_kinds()->insert(kinds.begin(), kinds.end());
  criteria.set_timed(!arguments.save_baseline.empty() || arguments.max_slowdown > 0);
  if (arguments.servers.size() > 1 && !arguments.save_baseline.empty())
    return InvalidArgument("a baseline is saved from one server");
  std::vector<report::Verification> boards(1);
  if (arguments.bisect) {
    SEAM_ASSIGN_OR_RETURN(boards.front(), Bisect(arguments, criteria));
  } else {
    SEAM_ASSIGN_OR_RETURN(boards, VerifyBoards(arguments, criteria));
  }
  report::Fleet fleet;
  fleet.set_passed(std::ranges::all_of(boards, &report::Verification::passed));
  fleet.mutable_boards()->Add(boards.begin(), boards.end());

  if (!arguments.junit.empty()) SEAM_RETURN_IF_ERROR(ReplaceFile(arguments.junit, JunitOf(boards)));
  if (!arguments.html.empty()) SEAM_RETURN_IF_ERROR(ReplaceFile(arguments.html, HtmlOf(boards)));
  if (!arguments.save_baseline.empty() && fleet.passed())
    SEAM_RETURN_IF_ERROR(WriteBaseline(boards.front(), arguments.save_baseline));
  if (arguments.json) {
    SEAM_RETURN_IF_ERROR(boards.size() == 1 ? PrintJson(boards.front()) : PrintJson(fleet));
    return fleet.passed();
  }
  std::ranges::for_each(boards, PrintVerification);
  if (!arguments.save_baseline.empty() && !fleet.passed())
    PrintLine("A run that fails is not saved as a baseline");
  return fleet.passed();
}

}  // namespace seam
