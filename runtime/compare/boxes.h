#ifndef SEAM_RUNTIME_COMPARE_BOXES_H_
#define SEAM_RUNTIME_COMPARE_BOXES_H_

#include <optional>
#include <vector>

#include "proto/report.pb.h"
#include "runtime/tensor/tensor.h"

namespace seam {

struct ScoredBox {
  double left = 0;
  double top = 0;
  double right = 0;
  double bottom = 0;
  double score = 0;
  int64_t label = 0;
  int64_t row = 0;  // Of the batch.
};

// YOLO's [rows, 4 + classes, anchors], with boxes as centre and size.
bool HasShapeOfHead(const Shape& shape);

// [..., 6] of x1, y1, x2, y2, score and class.
bool HasShapeOfList(const Shape& shape);

// Those that score at least `least`, best first. It is empty if the tensor holds anything but
// boxes.
std::optional<std::vector<ScoredBox>> ReadBoxes(const Tensor& tensor, double least);

// Each side's boxes above the threshold, after suppression, are sought among all of the other's.
// One that is not found is a near tie if its score lay within `tie` of the threshold.
report::Decisions MatchBoxes(const std::vector<ScoredBox>& actual,
                             const std::vector<ScoredBox>& expected, double threshold, double tie);

}  // namespace seam

#endif  // SEAM_RUNTIME_COMPARE_BOXES_H_
