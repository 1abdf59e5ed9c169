#include "service/commands/output.h"

#include <algorithm>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "google/protobuf/util/json_util.h"

namespace seam {

void PrintLine(absl::string_view line) {
  for (const char& c : absl::StripTrailingAsciiWhitespace(line)) {
    absl::ascii_iscntrl(c) && c != '\n' ? std::cout << absl::CEscape({&c, 1}) : std::cout << c;
  }
  std::cout << '\n';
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
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = true;
  options.always_print_primitive_fields = true;
  options.preserve_proto_field_names = true;
  std::string json;
  const auto status = google::protobuf::util::MessageToJsonString(message, &json, options);
  if (!status.ok()) return absl::InternalError(status.ToString());
  std::cout << json;
  return absl::OkStatus();
}

}  // namespace seam
