#include "runtime/graph/shapes/einsum.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace seam {

std::optional<EinsumEquation> EinsumEquation::Of(const NodeView& einsum) {
  // An ellipsis takes the last of these, so that the axes of two ellipses meet as they broadcast.
  constexpr absl::string_view kEllipsisLabels = "9876543210";
  const auto ellipsis = [&](size_t axes) {
    return kEllipsisLabels.substr(kEllipsisLabels.size() - std::min(axes, kEllipsisLabels.size()));
  };
  const std::string text = absl::StrReplaceAll(einsum.String("equation", ""), {{" ", ""}});
  const std::vector<std::string> sides = absl::StrSplit(text, "->");
  EinsumEquation equation{.terms = absl::StrSplit(sides[0], ',')};
  if (std::ssize(equation.terms) != einsum.inputs()) return std::nullopt;
  size_t widest = 0;
  std::map<char, int> uses;
  for (int input = 0; input < einsum.inputs(); ++input) {
    std::string& term = equation.terms[input];
    if (absl::StrContains(term, "...")) {
      const size_t axes = std::max<int64_t>(einsum.Rank(input) + 3 - std::ssize(term), 0);
      widest = std::max(widest, axes);
      term = absl::StrReplaceAll(term, {{"...", ellipsis(axes)}});
    }
    if (std::ssize(term) != einsum.Rank(input)) return std::nullopt;
    for (const char label : term) ++uses[label];
  }
  if (sides.size() > 1) {
    equation.result = absl::StrReplaceAll(sides[1], {{"...", ellipsis(widest)}});
    const auto is_used = [&](char label) { return uses.contains(label); };
    return std::ranges::all_of(equation.result, is_used) ? std::optional(equation) : std::nullopt;
  }
  equation.result = std::string(ellipsis(widest));
  for (const auto& [label, count] : uses) {
    if (count == 1 && absl::ascii_isalpha(label)) equation.result += label;
  }
  return equation;
}

}  // namespace seam
