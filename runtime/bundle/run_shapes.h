#ifndef SEAM_RUNTIME_BUNDLE_RUN_SHAPES_H_
#define SEAM_RUNTIME_BUNDLE_RUN_SHAPES_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "proto/manifest.pb.h"
#include "runtime/bundle/dim_expr.h"
#include "runtime/bundle/interface.h"

namespace seam {

// Decides the sizes at which requests run. The scheduler prices a batch by it, and merging builds
// the batch by it, so the two cannot disagree.
//
// With the buckets batch = 1,4 and seq = 8,16, three rows of which the longest has 5 elements run
// at batch = 4 and seq = 8.
class RunShapes {
 public:
  // One size for each of the inputs' axes, in the order of their names. The scheduler tries many
  // batches, so this form holds no strings.
  using Sizes = absl::InlinedVector<int64_t, 4>;

  // Which of a request's sizes may be rounded up.
  enum class Growth : uint8_t {
    kNone,
    kRows,
    kRowsAndLengths,
  };

  RunShapes() = default;
  RunShapes(const Interface& interface, const manifest::Batching& batching);

  // An axis that `sizes` lacks, as that of an optional input may, gets the size 0.
  Sizes Flatten(const AxisSizes& sizes) const;

  // Gives each axis of `sizes` the size that it has in `flat`.
  AxisSizes Unflatten(const Sizes& flat, AxisSizes sizes) const;

  // Makes room in `sizes` for another request: rows add up, and the longer length counts.
  void Join(const Sizes& other, Sizes& sizes) const;

  // The smallest sizes that hold `needed` and that the bundle can run, as far as `growth` allows.
  Sizes Cover(Sizes needed, Growth growth) const;

  // Rows times lengths, to which the time of a run is taken to be proportional. The length of a
  // cache is left out, since reading the weights takes longer than reading that.
  double VolumeOf(const Sizes& sizes) const;
  double VolumeOf(const AxisSizes& sizes) const { return VolumeOf(Flatten(sizes)); }

  // 1 for a model whose requests do not merge.
  int64_t RowsOf(const Sizes& sizes) const { return row_axis_ ? sizes[*row_axis_] : 1; }
  bool has_row_buckets() const { return row_axis_ && !axes_[*row_axis_].buckets.empty(); }

 private:
  struct Axis {
    std::string name;
    std::vector<int64_t> buckets;
    bool padded = false;
    bool grows = false;
  };

  bool MayGrow(size_t axis, Growth growth) const;

  // `needed` at the sizes of a listed shape, if it can grow to those.
  std::optional<Sizes> GrowTo(const Sizes& shape, Sizes needed, Growth growth) const;

  std::vector<Axis> axes_;
  std::optional<size_t> row_axis_;
  // Where not every combination of buckets can run, those that can. A size of 0 stands for any.
  std::vector<Sizes> listed_shapes_;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_BUNDLE_RUN_SHAPES_H_
