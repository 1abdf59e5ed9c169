#include "runtime/io/text_tensor.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "re2/re2.h"
#include "runtime/base/status.h"
#include "runtime/kernels/convert.h"
#include "runtime/tensor/dtype.h"
#include "runtime/tensor/layout.h"

namespace seam {

namespace {

// A spreadsheet's #DIV/0! or #N/A is a bad value, and must not hide the rest of its row.
absl::string_view WithoutComment(absl::string_view line) {
  const size_t mark = line.find('#');
  const bool is_value = mark != absl::string_view::npos && mark + 1 < line.size() &&
                        !absl::ascii_isspace(line[mark + 1]);
  return is_value ? line : line.substr(0, mark);
}

bool CountsFromZero(absl::string_view line) {
  int next = 0;
  const std::string cells = absl::StrReplaceAll(absl::StripAsciiWhitespace(line), {{"\"", ""}});
  for (const absl::string_view cell : absl::StrSplit(cells, absl::ByAnyChar(",;\t"))) {
    if (cell != absl::StrCat(next++)) return false;
  }
  return true;
}

class TextTensorParser {
 public:
  absl::StatusOr<TextTensor> Parse(absl::string_view text) && {
    for (const absl::string_view line : absl::StrSplit(text, '\n')) {
      ++line_number_;
      SEAM_RETURN_IF_ERROR(Annotate(ReadLine(WithoutComment(line)), "line ", line_number_));
    }
    if (!open_.empty()) return InvalidArgument("a bracket is not closed");
    if (numbers_.empty() && sizes_.empty()) return InvalidArgument("it holds no numbers");
    const int64_t count = std::ssize(numbers_);
    const bool bracketed = !sizes_.empty();
    const Shape shape = bracketed ? sizes_ : Shape{count / columns_, columns_};
    if (CheckedElementCount(shape).value_or(-1) != count)
      return InvalidArgument("its brackets do not make a regular array");
    TextTensor parsed{.bracketed = bracketed, .first_line = first_line_};
    parsed.numbers = integers_.size() == numbers_.size()
                         ? FromIntegers(DType::kInt64, shape, integers_)
                         : FromNumbers(DType::kFloat64, shape, numbers_);
    if (bracketed) return parsed;
    parsed.may_have_decimal_commas = all_like_decimals_;
    parsed.may_lack_a_column = all_end_in_separators_ && shape[0] > 1 && columns_ > 1;
    // A lone 0 is a common first value, so it stands out only above a column of decimals.
    const bool stands_out = columns_ > 1 || integers_.size() == 1;
    parsed.may_have_header = first_line_counts_ && shape[0] > 1 && stands_out;
    return parsed;
  }

 private:
  static constexpr size_t kMaxRank = 32;

  absl::Status ReadLine(absl::string_view line) {
    if (line.find_first_not_of(" \t,;") == absl::string_view::npos) return absl::OkStatus();
    const absl::string_view whole = line;
    const size_t before = numbers_.size();
    bool tight_comma = false;
    bool other_separator = false;
    std::string gap = ",";  // Since the last number.
    while (!line.empty()) {
      const size_t length = std::min(line.find_first_of(" \t,;[]"), line.size());
      if (length > 0) {
        if (numbers_.size() > before) {
          tight_comma = tight_comma || gap == ",";
          other_separator = other_separator || !absl::StrContains(gap, ',');
        }
        SEAM_RETURN_IF_ERROR(AddNumber(line.substr(0, length)));
        gap.clear();
      } else {
        if (line[0] == ',' && absl::StripTrailingAsciiWhitespace(gap).ends_with(','))
          return InvalidArgument("a value is missing before a comma");
        if (line[0] == '[' || line[0] == ']') SEAM_RETURN_IF_ERROR(AddBracket(line[0] == '['));
        gap += line[0];
      }
      line.remove_prefix(std::max<size_t>(length, 1));
    }
    if (tight_comma && other_separator)
      return InvalidArgument("its commas could be decimal marks or separators; write 0.5, not 0,5");
    if (!sizes_.empty()) return absl::OkStatus();
    return AddRow(whole, static_cast<int64_t>(numbers_.size() - before));
  }

  // Holds a line without brackets to the first one's form.
  absl::Status AddRow(absl::string_view line, int64_t columns) {
    static const LazyRE2 kEmptyCell = {R"(^ *;|; *;|[^\t ] *\t *\t[\t ]*[^\t ])"};
    static const LazyRE2 kDecimal = {R"([ \t]*[-+]?\d+,\d+(?:[eE][-+]?\d+)?[ \t;]*)"};
    if (RE2::PartialMatch(line, *kEmptyCell)) return InvalidArgument("a cell is empty");
    const size_t leading_tabs = line.find_first_not_of('\t');
    all_like_decimals_ = all_like_decimals_ && RE2::FullMatch(line, *kDecimal);
    const char last = absl::StripTrailingAsciiWhitespace(line).back();
    all_end_in_separators_ = all_end_in_separators_ && (last == ',' || last == ';');
    if (first_line_ == 0) {
      first_line_ = line_number_;
      columns_ = columns;
      leading_tabs_ = leading_tabs;
      first_line_counts_ = CountsFromZero(line);
    }
    if (leading_tabs != leading_tabs_ && absl::StrContains(absl::StripAsciiWhitespace(line), '\t'))
      return InvalidArgument("it starts in another column than line ", first_line_,
                             ", so a cell is empty");
    if (columns == columns_) return absl::OkStatus();
    return InvalidArgument("it has ", columns, " numbers, but line ", first_line_, " has ",
                           columns_);
  }

  absl::Status AddNumber(absl::string_view word) {
    if (word.size() > 2 && word.front() == '"' && word.back() == '"')
      word = word.substr(1, word.size() - 2);
    if (absl::EqualsIgnoreCase(word, "true") || absl::EqualsIgnoreCase(word, "false"))
      word = word.size() == 4 ? "1" : "0";
    if (!absl::SimpleAtod(word, &numbers_.emplace_back()))
      return InvalidArgument("'", word.substr(0, 40), "' is not a number");
    if (int64_t integer = 0; absl::SimpleAtoi(word, &integer)) integers_.push_back(integer);
    if (open_.size() != sizes_.size())
      return InvalidArgument("its brackets do not make a regular array");
    if (!open_.empty()) ++open_.back();
    return absl::OkStatus();
  }

  absl::Status AddBracket(bool opens) {
    if (opens ? open_.size() == kMaxRank : open_.empty())
      return InvalidArgument("its brackets do not match, or are more than ", kMaxRank, " deep");
    if (opens) {
      if (!open_.empty()) ++open_.back();
      open_.push_back(0);
      sizes_.resize(std::max(sizes_.size(), open_.size()), -1);
      return absl::OkStatus();
    }
    int64_t& size = sizes_[open_.size() - 1];
    if (size >= 0 && size != open_.back()) return InvalidArgument("its rows differ in length");
    size = open_.back();
    open_.pop_back();
    return absl::OkStatus();
  }

  std::vector<double> numbers_;
  std::vector<int64_t> integers_;
  int line_number_ = 0;
  bool all_like_decimals_ = true;
  bool all_end_in_separators_ = true;

  // Of a table's first row.
  int first_line_ = 0;
  int64_t columns_ = 0;
  size_t leading_tabs_ = 0;
  bool first_line_counts_ = false;

  Shape open_;   // Items so far, in each bracket that is open.
  Shape sizes_;  // By depth.
};

}  // namespace

absl::StatusOr<TextTensor> TextTensor::Parse(absl::string_view text) {
  return TextTensorParser().Parse(text);
}

}  // namespace seam
