#ifndef SEAM_RUNTIME_BASE_TEXT_H_
#define SEAM_RUNTIME_BASE_TEXT_H_

#include <algorithm>
#include <initializer_list>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace seam {

// A text file's content, without the mark that Windows editors put first, and with
// every kind of line end as "\n". Only UTF-8 is text.
absl::StatusOr<std::string> DecodeText(absl::string_view bytes);

// Quoted and escaped.
std::string JsonString(absl::string_view text);

// With control characters shown, since a terminal would obey them.
std::string Printable(absl::string_view text);

// Whether `word` is among the space-separated `words`, as tables of operators list them.
bool ListHas(absl::string_view words, absl::string_view word);

inline bool IsOneOf(absl::string_view word, std::initializer_list<absl::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

// "; did you mean 'NAME'?" for the candidate nearest to a mistyped name, if one is near.
std::string Suggestion(absl::string_view typed, std::span<const std::string> candidates);

}  // namespace seam

#endif  // SEAM_RUNTIME_BASE_TEXT_H_
