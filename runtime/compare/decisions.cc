#include "runtime/compare/decisions.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "runtime/compare/boxes.h"
#include "runtime/kernels/convert.h"

namespace seam {
namespace {

using Kind = manifest::OutputKind;

constexpr int64_t kMaxDecidingElements = 1 << 24;  // They are held as doubles.

double ThresholdOf(const Kind& kind) {
  if (kind.has_threshold()) return kind.threshold();
  return kind.kind() == Kind::BOXES ? 0.25 : 0.5;
}

// A tensor as places, each of which has a score for every class along one axis.
class ClassScores {
 public:
  ClassScores(const Tensor& tensor, int axis)
      : numbers_(ToNumbers(tensor)),
        classes_(tensor.shape()[axis]),
        stride_(ElementCount(std::span(tensor.shape()).subspan(axis + 1))) {}

  int64_t places() const { return std::ssize(numbers_) / classes_; }

  std::vector<double> At(int64_t place) const {
    std::vector<double> scores(classes_);
    const int64_t first = place / stride_ * stride_ * classes_ + place % stride_;
    for (int64_t i = 0; i < classes_; ++i) scores[i] = numbers_[first + i * stride_];
    return scores;
  }

  bool AreProbabilities() const {
    for (int64_t place = 0; place < places(); ++place) {
      const std::vector<double> scores = At(place);
      const double sum = std::accumulate(scores.begin(), scores.end(), 0.0);
      if (std::ranges::min(scores) < 0 || !(std::abs(sum - 1) < 0.01)) return false;
    }
    return classes_ > 1;
  }

 private:
  const std::vector<double> numbers_;
  const int64_t classes_;
  const int64_t stride_;
};

// The best class at one place, by both tensors.
struct Choice {
  Choice(const std::vector<double>& got, const std::vector<double>& wanted, TieRule ties)
      : actual(std::ranges::max_element(got) - got.begin()),
        expected(std::ranges::max_element(wanted) - wanted.begin()) {
    if (actual == expected) return;
    const double mean =
        std::accumulate(wanted.begin(), wanted.end(), 0.0) / static_cast<double>(wanted.size());
    const double margin = wanted[expected] - wanted[actual];
    is_clear_change = margin > ties.absolute + ties.relative * (wanted[expected] - mean);
    is_outside_top5 =
        std::ranges::count_if(got, [&](double score) { return score > got[expected]; }) >= 5;
  }

  int64_t actual;
  int64_t expected;
  bool is_clear_change = false;
  bool is_outside_top5 = false;
};

void CountDecision(bool differs, bool is_clear, report::Decisions& decisions) {
  decisions.set_count(decisions.count() + 1);
  if (differs && is_clear) decisions.set_changed(decisions.changed() + 1);
  if (differs && !is_clear) decisions.set_near_ties(decisions.near_ties() + 1);
}

report::Decisions CompareClasses(const ClassScores& actual, const ClassScores& expected,
                                 TieRule ties) {
  report::Decisions decisions;
  for (int64_t place = 0; place < expected.places(); ++place) {
    const Choice choice(actual.At(place), expected.At(place), ties);
    CountDecision(choice.actual != choice.expected, choice.is_clear_change, decisions);
    if (choice.is_outside_top5) decisions.set_outside_top5(decisions.outside_top5() + 1);
  }
  return decisions;
}

std::vector<int64_t> CollapsedAsCtc(std::span<const int64_t> frames) {
  std::vector<int64_t> labels(frames.begin(), frames.end());
  labels.erase(std::ranges::unique(labels).begin(), labels.end());
  std::erase(labels, 0);
  return labels;
}

// How many characters are added, dropped or replaced. The frames are compared piece by piece,
// between those that are blank in both, so the time is linear and the count may be a little high.
int64_t CountEdits(std::span<const int64_t> got, std::span<const int64_t> wanted) {
  int64_t edits = 0;
  size_t first = 0;
  for (size_t end = 0; end <= got.size(); ++end) {
    if (end < got.size() && (got[end] != 0 || wanted[end] != 0)) continue;
    const std::vector<int64_t> a = CollapsedAsCtc(got.subspan(first, end - first));
    const std::vector<int64_t> b = CollapsedAsCtc(wanted.subspan(first, end - first));
    const int64_t same_front = std::ranges::mismatch(a, b).in1 - a.begin();
    const int64_t same_back =
        std::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend()).first - a.rbegin();
    const int64_t same = std::min({same_front + same_back, std::ssize(a), std::ssize(b)});
    edits += std::max(std::ssize(a), std::ssize(b)) - same;
    first = end;
  }
  return edits;
}

// A line has changed clearly if its clear changes alone give another text.
report::Decisions CompareTexts(const ClassScores& actual, const ClassScores& expected,
                               int64_t frames, TieRule ties) {
  report::Decisions decisions;
  for (int64_t first = 0; first < expected.places(); first += frames) {
    std::vector<int64_t> got;
    std::vector<int64_t> wanted;
    std::vector<int64_t> clearly_got;
    for (int64_t place = first; place < first + frames; ++place) {
      const Choice choice(actual.At(place), expected.At(place), ties);
      got.push_back(choice.actual);
      wanted.push_back(choice.expected);
      clearly_got.push_back(choice.is_clear_change ? choice.actual : choice.expected);
    }
    const std::vector<int64_t> text = CollapsedAsCtc(wanted);
    CountDecision(CollapsedAsCtc(got) != text, CollapsedAsCtc(clearly_got) != text, decisions);
    decisions.set_characters(decisions.characters() + static_cast<double>(text.size()));
    decisions.set_edits(decisions.edits() + static_cast<double>(CountEdits(clearly_got, wanted)));
  }
  return decisions;
}

// Places that pass in neither do not count, since they would outnumber all others.
report::Decisions CompareToThreshold(const Tensor& actual, const Tensor& expected, double threshold,
                                     TieRule ties) {
  const std::vector<double> got = ToNumbers(actual);
  const std::vector<double> wanted = ToNumbers(expected);
  report::Decisions decisions;
  for (size_t i = 0; i < got.size(); ++i) {
    const bool is_found = got[i] > threshold;
    const bool is_wanted = wanted[i] > threshold;
    if (!is_found && !is_wanted) continue;
    CountDecision(is_found != is_wanted,
                  std::abs(wanted[i] - threshold) > ties.absolute + ties.relative, decisions);
  }
  return decisions;
}

std::optional<report::Decisions> CompareBoxes(const Tensor& actual, const Tensor& expected,
                                              double threshold, TieRule ties) {
  const auto got = ReadBoxes(actual, threshold);
  const auto wanted = ReadBoxes(expected, threshold);
  if (!got || !wanted) return std::nullopt;
  return MatchBoxes(*got, *wanted, threshold, ties.absolute + ties.relative);
}

bool HasOneChannel(const Shape& shape) {
  return shape.size() < 2 || shape[1] == 1 || shape.back() == 1;
}

// The last that is longer than 1, which suits [rows, classes, 1, 1] too.
int AxisOfClasses(const Shape& shape) {
  int axis = static_cast<int>(shape.size()) - 1;
  while (axis > 0 && shape[axis] == 1) --axis;
  return axis;
}

std::optional<report::Decisions> CompareByKind(const Kind& kind, const Tensor& actual,
                                               const Tensor& expected, TieRule ties) {
  const Shape& shape = expected.shape();
  if (kind.kind() == Kind::BOXES) return CompareBoxes(actual, expected, ThresholdOf(kind), ties);
  if (actual.shape() != shape || shape.empty() || expected.size() == 0) return std::nullopt;
  if (kind.kind() == Kind::MAP && HasOneChannel(shape))
    return CompareToThreshold(actual, expected, ThresholdOf(kind), ties);
  if (kind.kind() == Kind::TEXT && shape.size() >= 2) {
    const int last = expected.rank() - 1;
    return CompareTexts({actual, last}, {expected, last}, shape[last - 1], ties);
  }
  if (kind.kind() != Kind::MAP && kind.kind() != Kind::CLASSES) return std::nullopt;
  const int axis = kind.kind() == Kind::MAP ? 1 : AxisOfClasses(shape);
  return CompareClasses({actual, axis}, {expected, axis}, ties);
}

// Coordinates are pixels, so they pass 1, and no box is inside out.
bool LooksLikeBoxes(const Tensor& tensor) {
  const auto boxes = ReadBoxes(tensor, HasShapeOfHead(tensor.shape()) ? 0.01 : 0);
  const auto is_proper = [](const ScoredBox& box) {
    return box.left <= box.right && box.top <= box.bottom;
  };
  if (!boxes || !std::ranges::all_of(*boxes, is_proper)) return false;
  return tensor.size() == 0 || std::ranges::max(ToNumbers(tensor)) > 8;
}

Kind::Kind KindOf(const Tensor& tensor) {
  const Shape& shape = tensor.shape();
  if (!IsFloat(tensor.dtype()) || tensor.size() > kMaxDecidingElements) return Kind::NONE;
  if (LooksLikeBoxes(tensor)) return Kind::BOXES;
  if (tensor.size() < 2) return Kind::NONE;
  const int axis = AxisOfClasses(shape);
  if (axis == std::min(1, tensor.rank() - 1) && (shape.size() != 3 || shape.back() > 1))
    return Kind::CLASSES;
  if (shape.size() == 3 && ClassScores(tensor, 2).AreProbabilities()) return Kind::TEXT;
  if (shape.size() == 4 && ClassScores(tensor, 1).AreProbabilities()) return Kind::MAP;
  if (shape.size() < 3 || !HasOneChannel(shape)) return Kind::NONE;
  const auto [lowest, highest] = std::ranges::minmax(ToNumbers(tensor));
  return lowest >= 0 && highest <= 1 ? Kind::MAP : Kind::NONE;
}

}  // namespace

manifest::OutputKind RecognizeKind(const Tensor& expected) {
  Kind kind;
  kind.set_kind(KindOf(expected));
  return kind;
}

bool IsBoxList(const manifest::OutputKind& kind, const Tensor& expected) {
  return kind.kind() == Kind::BOXES && HasShapeOfList(expected.shape());
}

std::optional<report::Decisions> CompareDecisions(const manifest::OutputKind& kind,
                                                  const Tensor& actual, const Tensor& expected,
                                                  TieRule ties) {
  if (actual.dtype() == DType::kString || expected.dtype() == DType::kString) return std::nullopt;
  std::optional<report::Decisions> decisions = CompareByKind(kind, actual, expected, ties);
  if (decisions) decisions->set_kind(kind.kind());
  return decisions;
}

double ScoreError(const manifest::OutputKind& kind, const Tensor& actual, const Tensor& expected) {
  const Shape& shape = expected.shape();
  const bool is_head = kind.kind() == Kind::BOXES && HasShapeOfHead(shape);
  const auto scores_of = [&](const Tensor& tensor) {
    return ToNumbers(is_head ? tensor.Narrow(1, 4, shape[1] - 4) : tensor);
  };
  const std::vector<double> got = scores_of(actual);
  const std::vector<double> wanted = scores_of(expected);
  double largest = 0;
  for (size_t i = 0; i < got.size(); ++i) largest = std::max(largest, std::abs(got[i] - wanted[i]));
  return largest;
}

void AddDecisions(const report::Decisions& more, report::Decisions& total) {
  if (total.kind() != Kind::NONE && total.kind() != more.kind()) return;
  total.set_kind(more.kind());
  total.set_count(total.count() + more.count());
  total.set_changed(total.changed() + more.changed());
  total.set_near_ties(total.near_ties() + more.near_ties());
  total.set_outside_top5(total.outside_top5() + more.outside_top5());
  total.set_missed(total.missed() + more.missed());
  total.set_spurious(total.spurious() + more.spurious());
  total.set_overlap(total.overlap() + more.overlap());
  total.set_characters(total.characters() + more.characters());
  total.set_edits(total.edits() + more.edits());
}

std::string Describe(const report::Decisions& decisions) {
  const double count = decisions.count();
  const double kept = count - decisions.changed() - decisions.near_ties();
  std::string text = absl::StrFormat("%.0f of %.0f", kept, count);
  switch (decisions.kind()) {
    case Kind::CLASSES:
      text = absl::StrFormat("top-1 agrees in %s rows, and is in the top 5 in %.0f", text,
                             count - decisions.outside_top5());
      break;
    case Kind::TEXT:
      text += " lines have the same text";
      if (decisions.edits() > 0)
        absl::StrAppendFormat(&text, "; %.0f of %.0f characters clearly change", decisions.edits(),
                              decisions.characters());
      break;
    case Kind::BOXES:
      absl::StrAppendFormat(
          &text, " boxes match, at a mean IoU of %.3f; %.0f are missed and %.0f spurious",
          kept > 0 ? decisions.overlap() / kept : 0, decisions.missed(), decisions.spurious());
      break;
    default:
      text += " places of the map agree";
  }
  if (decisions.near_ties() > 0)
    absl::StrAppendFormat(&text, "; near ties: %.0f", decisions.near_ties());
  return text;
}

}  // namespace seam
