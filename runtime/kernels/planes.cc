#include "runtime/kernels/planes.h"

#include <algorithm>
#include <cstdlib>

// Blocks are 128 bits wide, which every board and host has, so nothing is chosen at run time.
#include <cmath>

#include "hwy/highway.h"

namespace seam {
namespace {

Offset StepAlong(const Layout& layout, int axis) {
  const Quantization* quantization = layout.quantization.get();
  const bool by_channel =
      quantization != nullptr && quantization->scales.size() > 1 && quantization->axis == axis;
  return {.bytes = layout.strides[axis], .channels = by_channel ? 1 : 0};
}

}  // namespace

SharedAxes Coalesce(const Layout& from, const Layout& to) {
  SharedAxes sorted;
  for (int axis = 0; axis < std::ssize(to.shape); ++axis) {
    if (to.shape[axis] > 1)
      sorted.push_back({to.shape[axis], StepAlong(from, axis), StepAlong(to, axis)});
  }
  std::ranges::sort(sorted, {}, [](const SharedAxis& axis) { return -std::abs(axis.to.bytes); });
  SharedAxes axes;
  for (SharedAxis axis : sorted) {
    if (!axes.empty() && axes.back().from == axis.from * axis.size &&
        axes.back().to == axis.to * axis.size) {
      axis.size *= axes.back().size;
      axes.pop_back();
    }
    axes.push_back(axis);
  }
  while (axes.size() < 2) axes.insert(axes.begin(), SharedAxis());
  return axes;
}

void PickRows(SharedAxes& axes, Offset SharedAxis::* side) {
  // From the end, so that among equals the target's order stands.
  const auto rows = std::min_element(axes.rbegin() + 1, axes.rend(), [&](auto& a, auto& b) {
    return std::abs((a.*side).bytes) < std::abs((b.*side).bytes);
  });
  std::rotate(axes.rbegin() + 1, rows, rows + 1);
}

}  // namespace seam
