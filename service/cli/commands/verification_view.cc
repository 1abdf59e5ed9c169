#include "service/cli/commands/verification_view.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "runtime/base/process.h"
#include "runtime/verify/pages.h"
#include "service/cli/commands/output.h"

namespace seam {
namespace {

// A long table keeps its first rows, its first failures and its last row.
void PrintSummaries(const report::Verification& verification) {
  constexpr int kMaxRows = 30;
  const std::vector<std::vector<std::string>> all = SummaryRows(verification);
  std::vector<std::vector<std::string>> rows = {all.front()};
  int failures = 0;
  for (int i = 0; i < verification.summaries_size(); ++i) {
    const bool has_failed = verification.summaries(i).failed() > 0;
    if (has_failed) ++failures;
    const bool has_room = has_failed ? failures <= kMaxRows / 2 : std::ssize(rows) <= kMaxRows;
    if (has_room || i + 1 == verification.summaries_size()) rows.push_back(all[i + 1]);
  }
  if (rows.size() < all.size())
    rows.push_back({absl::StrCat("and ", all.size() - rows.size(), " more")});
  if (rows.size() > 1) PrintTable(rows);
  for (const std::string& line : DecisionLines(verification)) PrintLine(line);
  for (const std::string& line : DriftLines(verification)) PrintLine(line);
}

double WorstErrorOf(const report::Case* result) {
  double worst = 0;
  for (const report::Tensor& tensor : result->tensors()) {
    if (!tensor.passed()) worst = std::max(worst, tensor.relative_l2());
  }
  return worst;
}

// Those that failed come first, the largest error before the others.
void PrintWorstCases(const report::Verification& verification) {
  constexpr size_t kMaxCases = 3;
  std::vector<const report::Case*> cases;
  for (const report::Case& result : verification.cases()) {
    if (!Findings(result).empty()) cases.push_back(&result);
  }
  std::ranges::stable_sort(cases, std::greater(), [](const report::Case* result) {
    return std::pair(!result->passed(), WorstErrorOf(result));
  });
  for (size_t i = 0; i < std::min(cases.size(), kMaxCases); ++i) {
    for (const std::string& finding : Findings(*cases[i]))
      PrintLine(absl::StrCat("Case ", cases[i]->name(), ": ", finding));
  }
  if (cases.size() > kMaxCases)
    PrintLine(absl::StrCat(cases.size() - kMaxCases,
                           " more cases have findings; --json and --html list them"));
}

void PrintSuspects(const report::Verification& verification) {
  if (verification.suspects().empty()) return;
  std::vector<std::vector<std::string>> rows = {
      {"layer", "operator", "its own rounding's relative L2 error in the outputs"}};
  for (const report::Suspect& suspect : verification.suspects())
    rows.push_back({suspect.node(), suspect.op(), absl::StrFormat("%.3g", suspect.relative_l2())});
  PrintTable(rows);
}

void PrintHidden(const report::Case& result) {
  if (result.hidden().empty()) return;
  std::vector<std::string> inside;
  for (const report::Case::Hidden& hidden : result.hidden()) {
    if (!hidden.step().empty() &&
        (result.blamed_step().empty() || hidden.step() == result.blamed_step()))
      inside.push_back(hidden.name());
  }
  PrintLine(absl::StrCat(
      result.hidden_size(), " references are hidden inside steps, and were not compared",
      inside.empty() ? ""
                     : ". To expose one, pack with --cut " + ShellWord(inside[inside.size() / 2])));
}

}  // namespace

void PrintVerification(const report::Verification& verification) {
  PrintVerdict(Headline(verification), verification.passed());
  if (!verification.failure().empty()) PrintLine(verification.failure());
  if (!verification.device_check().empty()) PrintLine(verification.device_check());
  if (verification.cases().empty()) return;
  PrintSuspects(verification);
  PrintSummaries(verification);
  PrintWorstCases(verification);
  const auto failed = std::ranges::find(verification.cases(), false, &report::Case::passed);
  const report::Case& example =
      failed == verification.cases().end() ? verification.cases(0) : *failed;
  PrintHidden(example);
  if (!verification.limits().empty()) PrintLine("The limits are " + verification.limits());
  const std::string references =
      example.references().empty() ? "" : ", against " + example.references();
  PrintLine(absl::StrCat("Bundle ", verification.bundle_sha256().substr(0, 12), " on ",
                         verification.runtime(), references));
}

}  // namespace seam
