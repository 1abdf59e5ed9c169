#include "runtime/compare/boxes.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "runtime/kernels/convert.h"

namespace seam {
namespace {

constexpr int64_t kCoordinates = 4;
constexpr double kSameObject = 0.5;  // An IoU.
constexpr size_t kMaxBoxes = 3000;   // Matching takes the square of this.

double AreaOf(const ScoredBox& box) {
  return std::max(box.right - box.left, 0.0) * std::max(box.bottom - box.top, 0.0);
}

double Overlap(const ScoredBox& a, const ScoredBox& b) {
  if (a.label != b.label || a.row != b.row) return 0;
  const double shared = AreaOf({std::max(a.left, b.left), std::max(a.top, b.top),
                                std::min(a.right, b.right), std::min(a.bottom, b.bottom)});
  const double either = AreaOf(a) + AreaOf(b) - shared;
  return either > 0 ? shared / either : 1;
}

double BestOverlap(const ScoredBox& box, std::span<const ScoredBox> others) {
  double best = 0;
  for (const ScoredBox& other : others) best = std::max(best, Overlap(box, other));
  return best;
}

std::vector<ScoredBox> Suppressed(const std::vector<ScoredBox>& boxes) {
  std::vector<ScoredBox> kept;
  for (const ScoredBox& box : boxes) {
    if (BestOverlap(box, kept) < kSameObject) kept.push_back(box);
  }
  return kept;
}

// Quantisation may take a score a little past 0 or 1.
bool IsScore(double number) { return number > -0.1 && number < 1.1; }

bool ReadHead(const Shape& shape, std::span<const double> numbers, double least,
              std::vector<ScoredBox>& boxes) {
  const int64_t fields = shape[1];
  const int64_t anchors = shape[2];
  for (int64_t line = 0; line < shape[0] * fields; ++line) {
    if (line % fields < kCoordinates) continue;
    const int64_t row = line / fields;
    for (int64_t anchor = 0; anchor < anchors; ++anchor) {
      const double score = numbers[line * anchors + anchor];
      if (!IsScore(score)) return false;
      if (score < least) continue;
      const auto field = [&](int64_t n) { return numbers[(row * fields + n) * anchors + anchor]; };
      boxes.push_back({field(0) - field(2) / 2, field(1) - field(3) / 2, field(0) + field(2) / 2,
                       field(1) + field(3) / 2, score, line % fields - kCoordinates, row});
    }
  }
  return true;
}

bool ReadList(const Shape& shape, std::span<const double> numbers, double least,
              std::vector<ScoredBox>& boxes) {
  constexpr double kLargestLabel = 1e9;
  const int64_t fields = shape.back();
  for (int64_t index = 0; index * fields < std::ssize(numbers); ++index) {
    const std::span<const double> box = numbers.subspan(index * fields, fields);
    if (!IsScore(box[4]) || box[5] != std::floor(box[5]) || std::abs(box[5]) > kLargestLabel)
      return false;
    if (box[4] < least) continue;
    const int64_t row = shape.size() == 3 ? index / shape[1] : 0;
    boxes.push_back({box[0], box[1], box[2], box[3], box[4], std::llround(box[5]), row});
  }
  return true;
}

}  // namespace

bool HasShapeOfHead(const Shape& shape) {
  constexpr int64_t kFewestAnchors = 64;
  return shape.size() == 3 && shape[1] > kCoordinates && shape[2] >= kFewestAnchors;
}

bool HasShapeOfList(const Shape& shape) {
  return (shape.size() == 2 || shape.size() == 3) && shape.back() == 6;
}

std::optional<std::vector<ScoredBox>> ReadBoxes(const Tensor& tensor, double least) {
  const Shape& shape = tensor.shape();
  if (!HasShapeOfHead(shape) && !HasShapeOfList(shape)) return std::nullopt;
  const auto read = HasShapeOfHead(shape) ? ReadHead : ReadList;
  std::vector<ScoredBox> boxes;
  if (!read(shape, ToNumbers(tensor), least, boxes)) return std::nullopt;
  std::ranges::stable_sort(boxes, std::greater(), &ScoredBox::score);
  return boxes;
}

report::Decisions MatchBoxes(const std::vector<ScoredBox>& actual,
                             const std::vector<ScoredBox>& expected, double threshold, double tie) {
  // Where there are too many, the threshold rises to the reference's last that is kept.
  if (expected.size() > kMaxBoxes) threshold = std::max(threshold, expected[kMaxBoxes].score);
  const auto passing = [&](const std::vector<ScoredBox>& boxes) {
    const auto count = static_cast<size_t>(
        std::ranges::count_if(boxes, [&](const ScoredBox& box) { return box.score >= threshold; }));
    return std::vector(boxes.begin(),
                       boxes.begin() + static_cast<int64_t>(std::min(count, 2 * kMaxBoxes)));
  };
  const std::vector<ScoredBox> found = passing(actual);
  const std::vector<ScoredBox> wanted = passing(expected);
  report::Decisions decisions;
  for (const ScoredBox& box : Suppressed(wanted)) {
    decisions.set_count(decisions.count() + 1);
    if (const double overlap = BestOverlap(box, found); overlap >= kSameObject) {
      decisions.set_overlap(decisions.overlap() + overlap);
    } else if (box.score < threshold + tie) {
      decisions.set_near_ties(decisions.near_ties() + 1);
    } else {
      decisions.set_missed(decisions.missed() + 1);
    }
  }
  for (const ScoredBox& box : Suppressed(found)) {
    if (BestOverlap(box, wanted) >= kSameObject) continue;
    decisions.set_count(decisions.count() + 1);
    if (box.score < threshold + tie) {
      decisions.set_near_ties(decisions.near_ties() + 1);
    } else {
      decisions.set_spurious(decisions.spurious() + 1);
    }
  }
  decisions.set_changed(decisions.missed() + decisions.spurious());
  return decisions;
}

}  // namespace seam
