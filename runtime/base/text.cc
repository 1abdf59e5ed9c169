#include "runtime/base/text.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "google/protobuf/util/json_util.h"
#include "google/protobuf/wrappers.pb.h"
#include "re2/re2.h"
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

// These are the well-formed byte sequences of the Unicode standard.
bool IsUtf8(absl::string_view text) {
  static const LazyRE2 kUtf8 = {
      R"((?:[\x00-\x7F]|[\xC2-\xDF][\x80-\xBF]|)"
      R"((?:\xE0[\xA0-\xBF]|[\xE1-\xEC\xEE\xEF][\x80-\xBF]|\xED[\x80-\x9F])[\x80-\xBF]|)"
      R"((?:\xF0[\x90-\xBF]|[\xF1-\xF3][\x80-\xBF]|\xF4[\x80-\x8F])[\x80-\xBF]{2})*)",
      RE2::Latin1};
  return RE2::FullMatch(text, *kUtf8);
}

}  // namespace

absl::StatusOr<std::string> DecodeText(absl::string_view bytes) {
  std::string text =
      absl::StrReplaceAll(absl::StripPrefix(bytes, "\xEF\xBB\xBF"), {{"\r\n", "\n"}, {"\r", "\n"}});
  if (IsUtf8(text) && !absl::StrContains(text, '\0')) return text;
  return InvalidArgument("it is not UTF-8 text; save it as UTF-8");
}

std::string JsonString(absl::string_view text) {
  google::protobuf::StringValue value;
  value.set_value(Printable(text));
  std::string json;
  return google::protobuf::util::MessageToJsonString(value, &json).ok() ? json : "\"\"";
}

std::string Printable(absl::string_view text) {
  const bool valid = IsUtf8(text);
  std::string shown;
  for (const char& c : text) {
    const bool plain = !absl::ascii_iscntrl(c) && (valid || absl::ascii_isascii(c));
    if (plain) {
      shown.push_back(c);
    } else {
      shown += absl::CEscape({&c, 1});
    }
  }
  return shown;
}

bool ListHas(absl::string_view words, absl::string_view word) {
  const auto list = absl::StrSplit(words, ' ');
  return std::find(list.begin(), list.end(), word) != list.end();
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
