#include "runtime/base/text.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "google/protobuf/stubs/common.h"
#include "google/protobuf/util/json_util.h"
#include "google/protobuf/wrappers.pb.h"
#include "runtime/base/status.h"

namespace seam {

namespace {

size_t EditDistance(absl::string_view a, absl::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced =
          diagonal + (absl::ascii_tolower(c) == absl::ascii_tolower(b[j - 1]) ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, replaced}));
    }
  }
  return row.back();
}

}  // namespace

absl::StatusOr<std::string> DecodeText(absl::string_view bytes) {
  std::string text(absl::StripPrefix(bytes, "\xEF\xBB\xBF"));
  if (google::protobuf::internal::IsStructurallyValidUTF8(text) && !absl::StrContains(text, '\0'))
    return text;
  return InvalidArgument("it is not UTF-8 text; save it as UTF-8");
}

std::string JsonString(absl::string_view text) {
  google::protobuf::StringValue value;
  value.set_value(Printable(text));
  std::string json;
  return google::protobuf::util::MessageToJsonString(value, &json).ok() ? json : "\"\"";
}

std::string Printable(absl::string_view text) {
  const bool valid = google::protobuf::internal::IsStructurallyValidUTF8(
      text.data(), static_cast<int>(text.size()));
  std::string shown;
  for (const char& c : text) {
    const bool plain = !absl::ascii_iscntrl(c) && (valid || absl::ascii_isascii(c));
    plain ? shown.push_back(c) : absl::StrAppend(&shown, absl::CEscape({&c, 1}));
  }
  return shown;
}

std::string Suggestion(absl::string_view typed, std::span<const std::string> candidates) {
  constexpr size_t kMaxLength = 256;
  std::string suggestion;
  size_t least = typed.size() / 3 + 2;
  for (const std::string& candidate : candidates) {
    const size_t distance =
        EditDistance(typed.substr(0, kMaxLength), candidate.substr(0, kMaxLength));
    if (distance >= least) continue;
    least = distance;
    suggestion = absl::StrCat("; did you mean '", candidate, "'?");
  }
  return suggestion;
}

}  // namespace seam
