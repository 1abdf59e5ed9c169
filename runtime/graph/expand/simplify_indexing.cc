// transformers reads an attention mask as mask[arange(batch)[:, None], arange(seq)]. That moves no
// element, but an index along the rows would keep requests from merging. TorchScript writes an
// assignment to all of a tensor as a ScatterND with such indices.
#include <algorithm>
#include <numeric>
#include <optional>
#include <vector>

#include "runtime/base/check.h"
#include "runtime/graph/expand/affine_index.h"
#include "runtime/graph/expand/expand.h"
#include "runtime/graph/passes/replace_nodes.h"
#include "runtime/graph/shapes/size_builder.h"

namespace seam {
namespace {

std::vector<DimExpr> SizesOf(std::span<const Extent> extents) {
  std::vector<DimExpr> sizes;
  for (const Extent& extent : extents) sizes.push_back(extent.size);
  return sizes;
}

// The axes of the indices along which one index counts through `size` elements in their order,
// outermost first. Empty if it does anything else.
std::optional<std::vector<int>> AxesCountingThrough(const DimExpr& size, const AffineIndex& index,
                                                    std::span<const Extent> shape) {
  std::vector<int> axes;
  DimExpr counted = 1;
  const auto moving = std::ssize(index.strides) - std::ranges::count(index.strides, DimExpr(0));
  while (std::ssize(axes) < moving) {
    const auto next = std::ranges::find(index.strides, counted);
    if (next == index.strides.end()) return std::nullopt;
    axes.insert(axes.begin(), static_cast<int>(next - index.strides.begin()));
    counted = counted * shape[axes.front()].size;
  }
  return index.base == 0 && counted == size ? std::optional(axes) : std::nullopt;
}

class IndexingSimplifier {
 public:
  IndexingSimplifier(const WorkingGraph& working, const Analysis& analysis)
      : working_(working),
        analysis_(analysis),
        finder_(working.graph(), working.opset(), analysis) {}

  std::optional<Replacement> Replace(const NodeView& node, Builder& builder) {
    if (IsOp(node.node(), {"ScatterND"}) && OverwritesAll(node))
      return Replacement{{builder.Op("Identity", {node.Input(2)})}, "it overwrites every element"};
    if (!IsOp(node.node(), {"Gather", "GatherND", "Shape"}) || node.Out().IsConstant() ||
        !node.In(0).HasKnownShape())
      return std::nullopt;
    SizeBuilder sizes(builder, [](const std::string& /*axis*/) {});
    for (const auto& input : working_.graph().input())
      sizes.Offer(input.name(), analysis_.Of(input.name()));
    if (node.op() == "Shape") {
      if (node.In(0).from_data || !node.Out().HasKnownSizes()) return std::nullopt;
      return Replacement{{sizes.Vector(Present(node.Out().sizes))}};
    }
    if (!node.Out().HasKnownShape() || node.Out().sizes || node.Out().rank() == 0)
      return std::nullopt;
    return ReplaceLookup(node, sizes, builder);
  }

 private:
  bool OverwritesAll(const NodeView& scatter) {
    if (!scatter.In(0).HasKnownShape() || !scatter.In(2).HasKnownShape()) return false;
    const Extents& shape = scatter.In(0).extents();
    if (scatter.String("reduction", "none") != "none") return false;
    if (SizesOf(shape) != SizesOf(scatter.In(2).extents())) return false;
    const std::optional<std::vector<AffineIndex>> indices = finder_.ComponentsOf(scatter.Input(1));
    if (!indices) return false;
    for (int axis = 0; axis < std::ssize(*indices); ++axis) {
      const std::vector<int> own = shape[axis].size == 1 ? std::vector<int>() : std::vector{axis};
      if (AxesCountingThrough(shape[axis].size, (*indices)[axis], shape) != own) return false;
    }
    return true;
  }

  std::optional<std::vector<AffineIndex>> IndicesOf(const NodeView& lookup) {
    if (lookup.op() == "GatherND")
      return lookup.Int("batch_dims", 0) == 0 ? finder_.ComponentsOf(lookup.Input(1))
                                              : std::nullopt;
    const std::optional<AffineIndex> index = finder_.Of(lookup.Input(1));
    return index ? std::optional(std::vector{*index}) : std::nullopt;
  }

  // The table is unfolded into the axes that the indices count along, which are then put in the
  // indices' order and repeated along the rest.
  std::optional<Replacement> ReplaceLookup(const NodeView& lookup, SizeBuilder& sizes,
                                           Builder& builder) {
    const std::optional<std::vector<AffineIndex>> indices = IndicesOf(lookup);
    if (!indices || indices->empty()) return std::nullopt;
    const Extents& table = lookup.In(0).extents();
    const Extents& result = lookup.Out().extents();
    const int first = lookup.op() == "Gather" ? static_cast<int>(lookup.Axis(0)) : 0;
    const auto index_shape = std::span(result).subspan(first, indices->front().strides.size());

    std::vector<int> places(first);  // Where each axis of the unfolded table lies in the result.
    std::iota(places.begin(), places.end(), 0);
    for (size_t i = 0; i < indices->size(); ++i) {
      const auto axes = AxesCountingThrough(table[first + i].size, (*indices)[i], index_shape);
      if (!axes) return std::nullopt;
      for (const int axis : *axes) {
        if (std::ranges::count(places, first + axis) > 0) return std::nullopt;  // A diagonal.
        places.push_back(first + axis);
      }
    }
    for (int place = first + static_cast<int>(index_shape.size()); place < std::ssize(result);
         ++place)
      places.push_back(place);

    std::vector<DimExpr> unfolded;
    std::vector<DimExpr> spread(result.size(), 1);
    for (const int place : places) spread[place] = unfolded.emplace_back(result[place].size);
    std::string x = lookup.Input(0);
    if (!std::ranges::is_sorted(places)) {
      std::vector<int64_t> order(places.size());
      std::iota(order.begin(), order.end(), 0);
      std::ranges::sort(order, {}, [&](int64_t axis) { return places[axis]; });
      x = builder.Transpose(Reshape(x, unfolded, sizes, builder), order);
    }
    x = Reshape(x, spread, sizes, builder);
    if (spread != SizesOf(result)) x = builder.Op("Expand", {x, sizes.Vector(SizesOf(result))});
    return Replacement{{x}, "its indices only rearrange its table"};
  }

  static std::string Reshape(const std::string& x, std::span<const DimExpr> shape,
                             SizeBuilder& sizes, Builder& builder) {
    constexpr int kFirstOpsetWithEmptySizes = 14;
    std::vector<onnx::AttributeProto> attributes;
    if (builder.opset() >= kFirstOpsetWithEmptySizes) attributes = {IntAttribute("allowzero", 1)};
    return builder.Op("Reshape", {x, sizes.Vector(shape)}, attributes);
  }

  const WorkingGraph& working_;
  const Analysis& analysis_;
  AffineIndexFinder finder_;
};

}  // namespace

bool SimplifyIndexing(WorkingGraph& working) {
  const Analysis analysis = working.Analyze();
  IndexingSimplifier simplifier(working, analysis);
  return ReplaceNodes(working, analysis, [&](const NodeView& node, Builder& builder) {
    return simplifier.Replace(node, builder);
  });
}

}  // namespace seam
