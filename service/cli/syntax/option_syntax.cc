#include "service/cli/syntax/option_syntax.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "re2/re2.h"
#include "runtime/base/status.h"
#include "runtime/base/text_proto.h"

namespace seam {
namespace {

struct Assignment {
  std::string name;
  absl::string_view value;
};

// A name from a model may hold any character, so the last separator counts.
absl::StatusOr<Assignment> SplitAssignment(absl::string_view text, absl::string_view expected,
                                           char separator = '=') {
  const size_t position = text.rfind(separator);
  if (position == absl::string_view::npos) return InvalidArgument("expected ", expected);
  return Assignment{std::string(absl::StripAsciiWhitespace(text.substr(0, position))),
                    text.substr(position + 1)};
}

// "16" or "16~128".
absl::Status AppendSizes(absl::string_view text, std::vector<int64_t>& sizes) {
  constexpr int64_t kMaxSize = int64_t{1} << 30;
  const std::vector<absl::string_view> ends = absl::StrSplit(text, '~');
  int64_t low = 0;
  int64_t high = 0;
  if (ends.size() > 2 || !absl::SimpleAtoi(ends.front(), &low) ||
      !absl::SimpleAtoi(ends.back(), &high) || low < 1 || high < low || high > kMaxSize) {
    return InvalidArgument("'", text,
                           "' is not a positive size such as 16, or a range such as 16~128");
  }
  for (int64_t size = low; size < high; size *= 2) sizes.push_back(size);
  sizes.push_back(high);
  return absl::OkStatus();
}

absl::StatusOr<AxisPlace> ParsePlace(absl::string_view text) {
  std::string where;
  int64_t stride = 1;
  if (!RE2::FullMatch(text, R"((.*\])/(\d+))", &where, &stride)) where = std::string(text);
  const std::optional<TensorPosition> position = TensorPosition::Parse(where);
  if (!position || stride < 1)
    return InvalidArgument("'", text, "' is not a place such as ids[1] or out[1]/2");
  return AxisPlace{*position, stride};
}

absl::StatusOr<std::vector<AxisPlace>> ParsePlaces(absl::string_view text) {
  std::vector<AxisPlace> places;
  for (const absl::string_view place : absl::StrSplit(text, ',')) {
    SEAM_ASSIGN_OR_RETURN(places.emplace_back(), ParsePlace(place));
  }
  return places;
}

}  // namespace

absl::Status ParseSizeMix(absl::string_view text,
                          std::map<std::string, std::vector<int64_t>>& mix) {
  SEAM_ASSIGN_OR_RETURN(const Assignment axis,
                        SplitAssignment(text, "NAME=SIZES, such as seq=16,32,64"));
  for (const absl::string_view size : absl::StrSplit(axis.value, ','))
    SEAM_RETURN_IF_ERROR(AppendSizes(size, mix[axis.name]));
  return absl::OkStatus();
}

absl::Status ParseBuckets(absl::string_view text, Buckets& buckets) {
  SEAM_RETURN_IF_ERROR(ParseSizeMix(text, buckets));
  for (auto& [axis, sizes] : buckets) {
    std::ranges::sort(sizes);
    sizes.erase(std::ranges::unique(sizes).begin(), sizes.end());
  }
  return absl::OkStatus();
}

absl::Status ParseInputShapes(absl::string_view text, std::map<std::string, InputBuckets>& shapes) {
  for (const absl::string_view entry : absl::StrSplit(text, ';', absl::SkipWhitespace())) {
    SEAM_ASSIGN_OR_RETURN(const Assignment input,
                          SplitAssignment(entry, "INPUT:SIZES, such as ids:1~8,-1", ':'));
    InputBuckets buckets;
    for (const absl::string_view size : absl::StrSplit(input.value, ',', absl::SkipWhitespace())) {
      buckets.emplace_back();
      if (absl::StripAsciiWhitespace(size) != "-1")
        SEAM_RETURN_IF_ERROR(AppendSizes(size, buckets.back()));
    }
    if (!shapes.emplace(input.name, std::move(buckets)).second)
      return InvalidArgument("'", input.name, "' is given twice");
  }
  return absl::OkStatus();
}

absl::Status ParseFixed(absl::string_view text, std::map<std::string, std::vector<double>>& fixed) {
  constexpr char kExpected[] = "INPUT=NUMBERS or AXIS=SIZE, such as sr=16000 or 'input[1]=576'";
  SEAM_ASSIGN_OR_RETURN(const Assignment assignment, SplitAssignment(text, kExpected));
  const auto [entry, is_new] = fixed.try_emplace(assignment.name);
  if (!is_new) return InvalidArgument("'", assignment.name, "' is given twice");
  for (const absl::string_view word : absl::StrSplit(assignment.value, ',')) {
    double number = word == "true" ? 1 : 0;
    const bool is_valid = word == "true" || word == "false" || absl::SimpleAtod(word, &number);
    if (!is_valid || std::isnan(number)) return InvalidArgument("expected ", kExpected);
    entry->second.push_back(number);
  }
  return absl::OkStatus();
}

absl::Status ParsePadValue(absl::string_view text, std::map<std::string, double>& values) {
  constexpr char kExpected[] = "NAME=VALUE, such as width=0";
  SEAM_ASSIGN_OR_RETURN(const Assignment pad, SplitAssignment(text, kExpected));
  if (absl::SimpleAtod(pad.value, &values[pad.name])) return absl::OkStatus();
  return InvalidArgument("expected ", kExpected);
}

absl::Status ParseRows(absl::string_view text, WrapOptions& options) {
  if (size_t position = 0; absl::SimpleAtoi(text, &position)) {
    options.row_position = position;
    return absl::OkStatus();
  }
  SEAM_ASSIGN_OR_RETURN(options.rows, ParsePlaces(text));
  return absl::OkStatus();
}

absl::Status ParseDeclaredAxis(absl::string_view text, std::vector<DeclaredAxis>& axes) {
  // The axis has a name of the user's choice, so the first sign counts.
  const std::pair<std::string, std::string> parts = absl::StrSplit(text, absl::MaxSplits('=', 1));
  SEAM_ASSIGN_OR_RETURN(std::vector<AxisPlace> places, ParsePlaces(parts.second));
  axes.push_back({parts.first, std::move(places)});
  return absl::OkStatus();
}

absl::Status ParseImageSize(absl::string_view text, ImageOptions& image) {
  ImageSize size;
  if (!RE2::FullMatch(text, R"((\d+)x(\d+))", &size.width, &size.height))
    return InvalidArgument("expected WIDTHxHEIGHT, such as 640x480");
  image.size = size;
  return absl::OkStatus();
}

absl::Status ParseToolOption(absl::string_view text, ConverterSettings& settings) {
  const size_t equals = text.find('=');
  if (equals == absl::string_view::npos) return InvalidArgument("expected NAME=VALUE");
  settings.tool_options[std::string(text.substr(0, equals))] = std::string(text.substr(equals + 1));
  return absl::OkStatus();
}

absl::Status ParseState(absl::string_view text, PackOptions& options) {
  SEAM_ASSIGN_OR_RETURN(const Assignment state, SplitAssignment(text, "OUTPUT=INPUT"));
  options.states.emplace_back(state.name, state.value);
  return absl::OkStatus();
}

absl::Status ParsePrecision(absl::string_view text, ConverterSettings& settings) {
  constexpr char kExpected[] = "NODE=int16 or NODE=fp32";
  SEAM_ASSIGN_OR_RETURN(const Assignment node, SplitAssignment(text, kExpected));
  for (const NodePrecision precision : {NodePrecision::kInt16, NodePrecision::kFloat32}) {
    if (node.value != NameOf(precision)) continue;
    settings.precisions[node.name] = precision;
    return absl::OkStatus();
  }
  return InvalidArgument("expected ", kExpected);
}

absl::Status ParseAccuracy(absl::string_view text, AccuracyGoal& goal) {
  constexpr char kExpected[] = "off, or l2:ERROR,kept:SHARE with each between 0 and 1";
  goal.is_sought = text != "off";
  if (!goal.is_sought) return absl::OkStatus();
  for (const absl::string_view part : absl::StrSplit(text, ',')) {
    SEAM_ASSIGN_OR_RETURN(const Assignment entry, SplitAssignment(part, kExpected, ':'));
    double& number = entry.name == "l2" ? goal.relative_l2 : goal.kept.emplace();
    if (entry.name == "l2") goal.has_own_l2 = true;
    const bool is_known = entry.name == "l2" || entry.name == "kept";
    if (!is_known || !absl::SimpleAtod(entry.value, &number) || !(number > 0 && number <= 1))
      return InvalidArgument("expected ", kExpected);
  }
  return absl::OkStatus();
}

absl::Status ParseOutputKind(absl::string_view text,
                             std::map<std::string, manifest::OutputKind>& kinds) {
  constexpr char kExpected[] =
      "OUTPUT=classes, text, map, boxes or none; map and boxes may have :THRESHOLD";
  SEAM_ASSIGN_OR_RETURN(const Assignment output, SplitAssignment(text, kExpected));
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(output.value, absl::MaxSplits(':', 1));
  manifest::OutputKind::Kind kind = manifest::OutputKind::NONE;
  double threshold = 0;
  if (!manifest::OutputKind::Kind_Parse(absl::AsciiStrToUpper(parts.first), &kind) ||
      (!parts.second.empty() && !absl::SimpleAtod(parts.second, &threshold)))
    return InvalidArgument("expected ", kExpected);
  kinds[output.name].set_kind(kind);
  if (!parts.second.empty()) kinds[output.name].set_threshold(threshold);
  return absl::OkStatus();
}

absl::Status ParseTolerance(absl::string_view text, report::Criteria& criteria) {
  constexpr char kExpected[] =
      "TENSOR=KEY:VALUE,... with keys among abs, rel, peak, l2 and channel";
  SEAM_ASSIGN_OR_RETURN(const Assignment tensor, SplitAssignment(text, kExpected));
  report::Criteria::Tolerance tolerance;
  bool valid = ParseText(tensor.value, tolerance).ok() && tolerance.ByteSizeLong() > 0;
  for (const double limit :
       {tolerance.abs(), tolerance.rel(), tolerance.peak(), tolerance.l2(), tolerance.channel()}) {
    valid = valid && limit >= 0;
  }
  if (!valid) return InvalidArgument("expected ", kExpected);
  tolerance.set_tensor(tensor.name);
  *criteria.add_tolerances() = std::move(tolerance);
  return absl::OkStatus();
}

}  // namespace seam
