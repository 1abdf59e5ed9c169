#include "service/commands/output.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "runtime/base/text.h"
#include "runtime/base/text_proto.h"

namespace seam {

void PrintLine(absl::string_view line) {
  for (const absl::string_view part :
       absl::StrSplit(absl::StripTrailingAsciiWhitespace(line), '\n'))
    std::cout << Printable(part) << '\n';
}

void PrintVerdict(absl::string_view line, bool good) {
  const bool colour = isatty(STDOUT_FILENO) != 0 && std::getenv("NO_COLOR") == nullptr;
  std::cout << (!colour ? ""
                : good  ? "\033[32m"
                        : "\033[31m")
            << Printable(line) << (colour ? "\033[0m\n" : "\n");
}

void PrintProgress(absl::string_view line) {
  if (isatty(STDERR_FILENO) != 0) std::cerr << absl::StrCat("seam: ", Printable(line), "\n");
}

void PrintTable(const std::vector<std::vector<std::string>>& rows, absl::string_view indent) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i + 1 < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : rows) {
    std::string line(indent);
    for (size_t i = 0; i < row.size(); ++i)
      line.append(row[i]).append(std::max(widths[i], row[i].size()) - row[i].size() + 2, ' ');
    PrintLine(line);
  }
}

absl::Status PrintJson(const google::protobuf::Message& message) {
  ASSIGN_OR_RETURN(const std::string json, ToJson(message));
  std::cout << json;
  return absl::OkStatus();
}

}  // namespace seam
