#include <charconv>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "runtime/bundle/dim_expr.h"

namespace seam {
namespace {

// Recursive descent. After an error it returns zeros, and `ok()` is false.
class SizeParser {
 public:
  explicit SizeParser(absl::string_view text) : rest_(text) {}

  bool ok() const { return ok_ && absl::StripAsciiWhitespace(rest_).empty(); }

  DimExpr Sum() {
    DimExpr sum = Product();
    while (Expect(sum.terms().size() <= DimExpr::kMaxTerms)) {
      if (Consume("+")) {
        sum = std::move(sum) + Product();
      } else if (Consume("-")) {
        sum = std::move(sum) + Product() * -1;
      } else {
        break;
      }
    }
    return sum;
  }

 private:
  DimExpr Product() {
    DimExpr product = Operand();
    while (Expect(product.terms().size() <= DimExpr::kMaxTerms)) {
      if (Consume("*")) {
        product = product * Operand();
      } else if (Consume("/")) {
        product = product / Operand();
      } else {
        break;
      }
    }
    return product;
  }

  DimExpr Operand() {
    constexpr int kMaxDepth = 512;
    if (!Expect(++depth_ <= kMaxDepth)) return 0;
    const absl::Cleanup leave = [this] { --depth_; };
    if (Consume("-")) return Operand() * -1;
    if (Consume("(")) return Closed(Sum());
    if (Consume("'")) {
      const DimExpr axis = DimExpr::Axis(ConsumeWhile([](char c) { return c != '\''; }));
      return Expect(Consume("'")) ? axis : 0;
    }
    const absl::string_view word =
        ConsumeWhile([](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '.'; });
    if (!Expect(!word.empty())) return 0;
    if (absl::ascii_isdigit(word[0])) return Number(word);
    if (!Consume("(")) return DimExpr::Axis(word);
    const DimExpr a = Sum();
    Expect(Consume(","));
    const DimExpr b = Closed(Sum());
    if (word == "min") return Min(a, b);
    if (word == "max") return Max(a, b);
    return Expect(word == "broadcast") ? BroadcastSize(a, b) : 0;
  }

  DimExpr Number(absl::string_view digits) {
    uint64_t number = 0;  // Unsigned, for the digits of the lowest int64.
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
    Expect(error == std::errc() && end == digits.end() && number <= uint64_t{1} << 63);
    return static_cast<int64_t>(number);
  }

  DimExpr Closed(const DimExpr& inner) { return Expect(Consume(")")) ? inner : 0; }

  bool Consume(absl::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return ok_ && absl::ConsumePrefix(&rest_, token);
  }

  absl::string_view ConsumeWhile(bool (*belongs)(char)) {
    const absl::string_view taken =
        rest_.substr(0, std::ranges::find_if_not(rest_, belongs) - rest_.begin());
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool Expect(bool condition) { return ok_ = ok_ && condition; }

  absl::string_view rest_;
  bool ok_ = true;
  int depth_ = 0;
};

}  // namespace

absl::StatusOr<DimExpr> DimExpr::Parse(absl::string_view text) {
  if (text.size() > kMaxLength)
    return InvalidArgument("a size is longer than ", kMaxLength, " characters");
  SizeParser parser(text);
  DimExpr size = parser.Sum();
  if (!parser.ok())
    return InvalidArgument("'", text, "' is not a size such as 384, seq or (width+1)/2");
  return size;
}

absl::StatusOr<DimExpr> ParseDimExprOver(absl::string_view text, const AxisSet& axes) {
  SEAM_ASSIGN_OR_RETURN(DimExpr size, DimExpr::Parse(text));
  for (const std::string& axis : size.Axes()) {
    if (!axes.contains(axis)) return InvalidArgument("no input has the axis '", axis, "'");
  }
  return size;
}

}  // namespace seam
