// Operators that read a shape, or give elements a new one.
#include <algorithm>
#include <deque>

#include "runtime/base/check.h"
#include "runtime/graph/shapes/rule.h"

namespace seam {
namespace {

bool ShapeOf(RuleContext& c) {
  const int64_t rank = c.Rank();
  const auto bound = [&](int64_t axis) {
    return std::clamp<int64_t>(NodeView::FromFront(axis, rank), 0, rank);
  };
  std::vector<DimExpr> sizes;
  for (int64_t axis = bound(c.Int("start", 0)); axis < bound(c.Int("end", rank)); ++axis)
    sizes.push_back(c.Dims()[axis].size);
  const bool count = c.op() == "Size";
  InferredType& out = c.Give(count ? Extents() : Extents{DimExpr(std::ssize(sizes))});
  out.dtype = DType::kInt64;
  out.sizes = count ? std::vector{CountOf(c.Dims())} : sizes;
  c.Sizes(0);  // Its elements are not read at all.
  return true;
}

std::vector<DimExpr> PartsOf(std::span<const Extent> extents) {
  std::vector<DimExpr> parts;
  for (const Extent& extent : extents) std::ranges::copy(extent.Parts(), std::back_inserter(parts));
  return Extent::Merged(std::move(parts)).Parts();
}

// Takes the leading parts whose product is `size`, splitting a constant one if need be.
std::optional<Extent> TakeParts(std::deque<DimExpr>& parts, DimExpr size) {
  std::vector<DimExpr> taken;
  while (size != 1 && !parts.empty()) {
    if (const std::optional<DimExpr> rest = size.DivideExactly(parts.front())) {
      taken.push_back(parts.front());
      parts.pop_front();
      size = *rest;
      continue;
    }
    const std::optional<DimExpr> left_over = parts.front().DivideExactly(size);
    if (!left_over || !left_over->constant() || !size.constant()) return std::nullopt;
    taken.push_back(size);
    parts.front() = *left_over;
    size = 1;
  }
  return size == 1 ? std::optional(Extent::Merged(std::move(taken))) : std::nullopt;
}

bool Reshape(RuleContext& c) {
  if (!c.Sizes(1)) return false;
  Extents shape(Present(c.Sizes(1)).begin(), Present(c.Sizes(1)).end());
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i].size == 0 && c.Int("allowzero", 0) == 0) shape[i] = c.Dims().at(i).size;
  }
  if (const auto open = std::ranges::find(shape, DimExpr(-1), &Extent::size); open != shape.end()) {
    *open = DimExpr(1);
    if (CountOf(shape) == 0) return false;
    *open = CountOf(c.Dims()) / CountOf(shape);
  }
  if (CountOf(shape).constant()) c.Fixes(CountOf(c.Dims()), CountOf(shape).offset());
  // Variable axes stay intact for as long as each new axis is made of whole old ones.
  const std::vector<DimExpr> all = PartsOf(c.Dims());
  std::deque<DimExpr> parts(all.begin(), all.end());
  size_t intact = 0;
  for (; intact < shape.size(); ++intact) {
    std::deque<DimExpr> rest = parts;
    const std::optional<Extent> extent = TakeParts(rest, shape[intact].size);
    if (!extent) break;
    shape[intact] = *extent;
    parts = std::move(rest);
  }
  for (const DimExpr& part : parts) c.Leaks(part, "regroups the elements along");
  for (const Extent& extent : std::span(shape).subspan(intact))
    c.Leaks(extent.size, "regroups the elements along");
  c.GiveReshaped(shape);
  return true;
}

bool Flatten(RuleContext& c) {
  const int64_t axis = c.Axis(1);
  if (axis < 0 || axis > c.Rank()) return false;
  const std::span<const Extent> dims = c.Dims();
  c.GiveReshaped(
      {Extent::Merged(PartsOf(dims.first(axis))), Extent::Merged(PartsOf(dims.subspan(axis)))});
  return true;
}

bool Squeeze(RuleContext& c) {
  const auto axes = c.IntsFrom("axes", 1);
  const auto may_be_one = [&](const Extent& extent) {
    return !extent.size.constant() && c.BoundsOf(extent.size).min <= 1;
  };
  if (!axes || (axes->empty() && (c.Has(1) || std::ranges::any_of(c.Dims(), may_be_one))))
    return false;
  Extents shape;
  for (int64_t axis = 0; axis < c.Rank(); ++axis) {
    const Extent& extent = c.Dims()[axis];
    const bool named =
        std::ranges::count(*axes, axis) + std::ranges::count(*axes, axis - c.Rank()) > 0;
    if (axes->empty() ? extent.size != 1 : !named) {
      shape.push_back(extent);
    } else if (extent.size.GetBounds().max > 1) {
      c.Fixes(extent.size, 1);
    }
  }
  c.GiveReshaped(shape);
  return true;
}

bool Unsqueeze(RuleContext& c) {
  const auto axes = c.IntsFrom("axes", 1);
  if (!axes) return false;
  const int64_t rank = c.Rank() + std::ssize(*axes);
  std::vector<bool> added(rank);
  for (const int64_t axis : *axes) added.at(NodeView::FromFront(axis, rank)) = true;
  Extents shape;
  size_t next = 0;
  for (const bool is_new : added) shape.push_back(is_new ? Extent() : c.Dims().at(next++));
  c.GiveReshaped(shape);
  return true;
}

bool Transpose(RuleContext& c) {
  Extents shape;
  for (const int64_t axis : c.Permutation()) shape.push_back(c.Dims().at(axis));
  c.Give(shape).origin = c.In(0).origin;
  return true;
}

bool Expand(RuleContext& c) {
  if (!c.Sizes(1)) return false;
  Extents target(Present(c.Sizes(1)).begin(), Present(c.Sizes(1)).end());
  for (int i = 1; i <= std::min<int>(c.Rank(), static_cast<int>(target.size())); ++i) {
    if (target.end()[-i].size == c.Dims().end()[-i].size) target.end()[-i] = c.Dims().end()[-i];
  }
  c.Give(c.Broadcast(c.Dims(), target)).origin = c.In(0).origin;
  return true;
}

bool Tile(RuleContext& c) {
  if (!c.Sizes(1) || c.opset() < 6) return false;
  Extents shape = c.Dims();
  for (size_t axis = 0; axis < shape.size(); ++axis)
    shape[axis] = Extent::Merged(PartsOf({{Present(c.Sizes(1)).at(axis), shape[axis]}}));
  c.Give(shape);
  return true;
}

bool MoveBlocks(RuleContext& c) {
  const int64_t block = c.Int("blocksize", 0);
  if (block < 1) return false;
  Extents shape = c.Dims();
  const bool to_space = c.op() == "DepthToSpace";
  c.Leaks(shape.at(1).size);
  shape[1] = to_space ? shape[1].size / (block * block) : shape[1].size * (block * block);
  for (const int axis : {2, 3}) {
    Extent& extent = shape.at(axis);
    if (to_space) {
      c.Positional(extent);
      extent = extent.size * block;
    } else {
      c.Leaks(extent.size);
      extent = extent.size / block;
    }
  }
  c.Give(shape);
  return true;
}

constexpr Rule kReshapingRules[] = {
    {"DepthToSpace SpaceToDepth", MoveBlocks},
    {"Expand", Expand},
    {"Flatten", Flatten},
    {"Reshape", Reshape},
    {"Shape Size", ShapeOf},
    {"Squeeze", Squeeze},
    {"Tile", Tile},
    {"Transpose", Transpose},
    {"Unsqueeze", Unsqueeze},
};

}  // namespace

std::span<const Rule> ReshapingRules() { return kReshapingRules; }

}  // namespace seam
