#ifndef SEAM_RUNTIME_BUNDLE_VALUE_SPEC_H_
#define SEAM_RUNTIME_BUNDLE_VALUE_SPEC_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "proto/manifest.pb.h"
#include "runtime/bundle/dim_expr.h"
#include "runtime/tensor/value.h"

namespace seam {

// What a manifest says of one value, parsed.
struct ValueSpec {
  struct Range {
    int64_t min;
    int64_t max;
  };

  // An error if a size uses an axis that is not among `axes`.
  static absl::StatusOr<ValueSpec> Parse(const manifest::ValueInfo& info, const AxisSet& axes);

  // The shape at these axis sizes. What the manifest leaves open is taken from `actual`.
  Shape ShapeAt(const AxisSizes& sizes, const Shape& actual) const;

  // Adds the sizes of those axes that stand alone in a position, and that `sizes` lacks.
  void LearnAxes(const Shape& actual, AxisSizes& sizes) const;
  // With -1 for each size that varies.
  Shape StaticShape() const;

  // The positions whose size is exactly that axis.
  std::vector<int> PositionsOf(absl::string_view axis) const;

  // Whether it is the NV12 that a device takes in place of a float image.
  bool IsNv12ForDevice() const { return image && image->via_nv12() && dtype == DType::kUint8; }

  // That float image, or else the same spec.
  ValueSpec AsCallersSeeIt() const;

  // "float32[batch,seq,384]"
  std::string ToString() const;

  std::string name;
  std::string original_name;
  DType dtype = DType::kUnknown;
  std::vector<std::optional<DimExpr>> shape;
  std::map<int, std::vector<DimExpr>> foldings;  // The axes that a position flattens, by position.
  bool any_rank = false;
  bool sequence = false;
  bool optional = false;
  std::optional<Range> range;
  bool uncroppable = false;
  bool resident = false;
  std::optional<manifest::Image> image;
  std::optional<double> device_peak;
  std::optional<Tensor> default_value;  // For a request that leaves the input out.
  bool is_fixed = false;                // No other value than that is taken.
};

// A view of the part that a run at `sizes` would have given, of a value from a padded run. It suits
// only a value whose padding lies at the end of each position; for any other, see Reframe.
absl::StatusOr<Value> CropTo(const Value& padded, const ValueSpec& spec, const AxisSizes& sizes);

std::vector<std::string> NamesOf(const std::vector<ValueSpec>& specs);
// "'a', 'b'"
std::string QuotedNames(const std::vector<ValueSpec>& specs);

}  // namespace seam

#endif  // SEAM_RUNTIME_BUNDLE_VALUE_SPEC_H_
