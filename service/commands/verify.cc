#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "runtime/verify/verifier.h"
#include "service/commands/commands.h"
#include "service/commands/output.h"

namespace seam {
namespace {

void PrintVerification(const report::Verification& verification) {
  PrintLine(absl::StrFormat(
      "%s: %d of %d cases of '%s' pass on %s", verification.passed() ? "PASSED" : "FAILED",
      std::ranges::count_if(verification.cases(), &report::Case::passed), verification.cases_size(),
      verification.model(), verification.device()));
  if (!verification.failure().empty()) PrintLine(verification.failure());
  std::vector<std::vector<std::string>> rows = {
      {"case", "tensor", "shape", "max abs", "mean abs", "rel L2", "cosine", "verdict"}};
  std::vector<std::string> notes;
  for (const report::Case& result : verification.cases()) {
    const std::string subject = absl::StrCat("Case ", result.name(), ": ");
    if (!result.failure().empty()) notes.push_back(subject + result.failure());
    if (result.fallback_steps() > 0) {
      notes.push_back(subject + (result.device_steps() == 0 ? "every" : "some") +
                      " device step fitted no converted shape and ran on the CPU");
    }
    for (const report::Tensor& tensor : result.tensors()) {
      const auto number = [](double value) { return absl::StrFormat("%.2e", value); };
      rows.push_back({result.name(), tensor.name(), tensor.shape(), number(tensor.max_abs()),
                      number(tensor.mean_abs()), number(tensor.relative_l2()),
                      absl::StrFormat("%.6f", tensor.cosine()), tensor.passed() ? "ok" : "FAILED"});
      if (!tensor.passed())
        notes.push_back(absl::StrCat(subject, "'", tensor.name(), "': ", tensor.failure()));
      // Tensors that could not be compared have no errors to show.
      if (!tensor.passed() && tensor.outside_tolerance() == 0)
        std::fill(rows.back().begin() + 3, rows.back().end() - 1, "-");
    }
  }
  if (rows.size() > 1) PrintTable(rows);
  std::ranges::for_each(notes, PrintLine);
}

}  // namespace

absl::StatusOr<bool> VerifyCommand(const VerifyArguments& arguments) {
  ASSIGN_OR_RETURN(const std::vector<Path> paths, FindCases(arguments.cases));
  ASSIGN_OR_RETURN(const auto endpoint, Endpoint::Open(arguments));
  report::Verification verification;
  verification.set_model(arguments.server.empty() ? ModelName(arguments.model) : arguments.model);
  for (const Path& path : paths) {
    ASSIGN_OR_RETURN(Case to_verify, ReadCase(path, endpoint->interface()));
    ASSIGN_OR_RETURN(report::Case result, endpoint->Verify(std::move(to_verify)));
    result.set_name(LastPart(path));
    *verification.add_cases() = std::move(result);
  }
  Conclude(verification);
  if (arguments.json) {
    RETURN_IF_ERROR(PrintJson(verification));
  } else {
    PrintVerification(verification);
  }
  return verification.passed();
}

}  // namespace seam
