#include "runtime/graph/lower/scatter_rewrite.h"

#include <optional>
#include <string>
#include <vector>

namespace seam {
namespace {

// A stretch of each of a tensor's first axes.
struct Box {
  Shape first;
  Shape extent;
};

// The box whose places the indices name, each once and in their order.
std::optional<Box> BoxOfIndices(const NodeView& scatter) {
  const std::optional<std::vector<int64_t>> indices = scatter.ConstantInts(1);
  const int64_t depth = scatter.StaticSize(1, -1);
  if (!indices || indices->empty() || depth < 1) return std::nullopt;
  Box box;
  for (int64_t axis = 0; axis < depth; ++axis) {
    const int64_t first = (*indices)[axis];
    const int64_t last = indices->end()[axis - depth];
    if (first < 0 || last < first || last >= scatter.StaticSize(0, axis)) return std::nullopt;
    box.first.push_back(first);
    box.extent.push_back(last - first + 1);
  }
  if (ElementCount(box.extent) * depth != std::ssize(*indices)) return std::nullopt;
  for (int64_t place = 0; place < ElementCount(box.extent); ++place) {
    int64_t rest = place;
    for (int64_t axis = depth; axis-- > 0; rest /= box.extent[axis]) {
      if ((*indices)[place * depth + axis] != box.first[axis] + rest % box.extent[axis])
        return std::nullopt;
    }
  }
  return box;
}

}  // namespace

bool ScatterToConcat(const NodeView& n, Builder& b) {
  const std::optional<Box> box = BoxOfIndices(n);
  if (!box || n.String("reduction", "none") != "none") return false;
  const auto& [first, extent] = *box;
  const int64_t depth = std::ssize(first);
  // Each frame is the data cut down to the box along one more axis.
  std::vector<std::string> frames = {n.Input(0)};
  for (int64_t axis = 0; axis + 1 < depth; ++axis)
    frames.push_back(b.Slice(frames.back(), axis, first[axis], first[axis] + extent[axis]));
  std::vector<std::string> sizes = {b.Ints(extent)};
  for (int64_t axis = depth; axis < n.Rank(); ++axis)
    sizes.push_back(b.SizeOfAxis(n.Input(0), axis));
  std::string written = b.Op("Reshape", {n.Input(2), b.Concat(sizes, 0)});
  for (int64_t axis = depth; axis-- > 0;) {
    const int64_t end = first[axis] + extent[axis];
    std::vector<std::string> parts = {written};
    if (first[axis] > 0) parts.insert(parts.begin(), b.Slice(frames[axis], axis, 0, first[axis]));
    if (end < n.StaticSize(0, axis))
      parts.push_back(b.Slice(frames[axis], axis, end, Builder::kEnd));
    if (parts.size() > 1) written = b.Concat(parts, axis);
  }
  return true;
}

}  // namespace seam
