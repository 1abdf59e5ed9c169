// Two views of one shape, taken apart into planes that a kernel can run along.
#ifndef SEAM_RUNTIME_KERNELS_PLANES_H_
#define SEAM_RUNTIME_KERNELS_PLANES_H_

#include <cstdint>
#include <span>

#include "absl/container/inlined_vector.h"
#include "runtime/tensor/layout.h"

namespace seam {

// A distance within one view: in its memory, and in its list of scales.
struct Offset {
  Offset operator+(Offset other) const { return {bytes + other.bytes, channels + other.channels}; }
  Offset operator*(int64_t count) const { return {bytes * count, channels * count}; }
  bool operator==(const Offset&) const = default;

  int64_t bytes = 0;
  int64_t channels = 0;
};

// An axis, and what one step along it is in either view.
struct SharedAxis {
  int64_t size = 1;
  Offset from;
  Offset to;
};

using SharedAxes = absl::InlinedVector<SharedAxis, 6>;

// The axes in the target's memory order, joined where both views allow. There are at least two.
SharedAxes Coalesce(const Layout& from, const Layout& to);

// Makes the axis along which `side` is densest, the last one apart, the last but one.
void PickRows(SharedAxes& axes, Offset SharedAxis::* side);

// Calls visit(from, to) with the start of every plane of the last two axes.
template <typename Visitor>
void ForEachPlane(std::span<const SharedAxis> axes, const Visitor& visit, Offset from = {},
                  Offset to = {}) {
  if (axes.size() == 2) {
    visit(from, to);
    return;
  }
  for (int64_t i = 0; i < axes[0].size; ++i)
    ForEachPlane(axes.subspan(1), visit, from + axes[0].from * i, to + axes[0].to * i);
}

}  // namespace seam

#endif  // SEAM_RUNTIME_KERNELS_PLANES_H_
