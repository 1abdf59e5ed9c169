// Tries what Seam assumes of a vendor's converter, runtime and chip. See docs/contributing.md.
#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <map>
#include <span>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "drivers/registry/registry.h"
#include "runtime/base/text_proto.h"
#include "service/core/describe.h"
#include "tests/conformance/suite.h"

namespace seam {

extern const char kCommit[];

namespace {

constexpr char kUsage[] =
    R"(usage: seam-conformance --target TARGET --bundles FOLDER [FLAG VALUE...]

Converts the bundles that the folder lacks, and runs them if there is a device. Where the converter
and the device are on different machines, run it on each in turn.

  --report FILE   Where the results go, as JSON. By default, FOLDER/report.json
  --only PATTERN  Runs only the checks whose names match this regular expression
  --user NAME     The service's user. By default, seam
  --soc, --host-cpu, --converter and --converter-python are as for seam pack
)";

using Flags = std::map<std::string, std::string>;

std::string FromEnvironment(const char* variable) {
  return std::string(absl::NullSafeStringView(std::getenv(variable)));
}

absl::StatusOr<Flags> ParseFlags(std::span<char*> words) {
  Flags flags = {{"--target", ""},
                 {"--bundles", ""},
                 {"--report", ""},
                 {"--only", ""},
                 {"--user", "seam"},
                 {"--soc", FromEnvironment("SEAM_SOC")},
                 {"--host-cpu", ""},
                 {"--converter", ""},
                 {"--converter-python", FromEnvironment("SEAM_CONVERTER_PYTHON")}};
  for (size_t i = 0; i < words.size(); i += 2) {
    if (!flags.contains(words[i]) || i + 1 == words.size()) return InvalidArgument(kUsage);
    flags[words[i]] = words[i + 1];
  }
  if (flags["--target"].empty() || flags["--bundles"].empty()) return InvalidArgument(kUsage);
  if (flags["--report"].empty()) flags["--report"] = Path(flags["--bundles"]) / "report.json";
  return flags;
}

std::string WordFor(conformance::Check::Outcome outcome) {
  std::string word = absl::AsciiStrToLower(conformance::Check::Outcome_Name(outcome));
  std::ranges::replace(word, '_', ' ');
  return word;
}

absl::Status WriteReport(const conformance::Report& report, const Path& file) {
  SEAM_ASSIGN_OR_RETURN(const std::string json, ToJson(report));
  return ReplaceFile(file, json);
}

// Returns whether no check failed.
bool PrintSummary(const conformance::Report& report, const std::string& file) {
  std::map<std::string, int> counts = {{"failed", 0}, {"passed", 0}};
  for (const conformance::Check& check : report.checks()) ++counts[WordFor(check.outcome())];
  std::cout << "\n"
            << absl::StrJoin(counts, ", ",
                             [](std::string* out, const auto& entry) {
                               absl::StrAppend(out, entry.second, " ", entry.first);
                             })
            << "\nDevice: " << (report.device().empty() ? "none" : report.device())
            << "\nThe report is " << file << "\n";
  return counts["failed"] == 0;
}

absl::StatusOr<bool> Conform(std::span<char*> words) {
  SEAM_ASSIGN_OR_RETURN(Flags flags, ParseFlags(words));
  SEAM_ASSIGN_OR_RETURN(const Target* target, FindTarget(flags["--target"]));
  const RE2 wanted(flags["--only"], RE2::Quiet);
  if (!wanted.ok()) return InvalidArgument("--only: ", wanted.error());
  const ConverterSettings settings{
      .command = flags["--converter"],
      .python = flags["--converter-python"],
      .driver_options = {{"soc", flags["--soc"]}, {"host-cpu", flags["--host-cpu"]}}};
  const SuiteOptions options{.target = target,
                             .bundles = flags["--bundles"],
                             .conversion = {.settings = settings},
                             .service_user = flags["--user"]};
  conformance::Report report;
  report.set_seam(absl::StrCat(SEAM_VERSION " (commit ", kCommit, ")"));
  report.set_machine(DescribeMachine());
  report.set_target(target->name);
  absl::Status written = WriteReport(report, flags["--report"]);
  SEAM_RETURN_IF_ERROR(written);

  int printed = 0;
  RunSuite(options, wanted, report, [&] {
    for (; printed < report.checks_size(); ++printed) {
      const conformance::Check& check = report.checks(printed);
      std::cout << WordFor(check.outcome()) << ": " << check.name()
                << (check.detail().empty() ? "" : ": ") << check.detail() << '\n'
                << std::flush;
    }
    // Should the whole board stop, the file has the results so far.
    written = WriteReport(report, flags["--report"]);
  });
  SEAM_RETURN_IF_ERROR(written);
  if (report.checks().empty()) return InvalidArgument("--only matches no check");
  return PrintSummary(report, flags["--report"]);
}

}  // namespace
}  // namespace seam

int main(int argc, char** argv) {
  const absl::StatusOr<bool> passed = seam::Conform({argv + 1, argv + argc});
  if (passed.ok()) return *passed ? 0 : 1;
  std::cerr << passed.status().message() << "\n";
  return 2;
}
