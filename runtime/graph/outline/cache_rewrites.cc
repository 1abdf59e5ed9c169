#include "runtime/graph/outline/cache_rewrites.h"

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "runtime/graph/expand/affine_index.h"
#include "runtime/graph/ir/producers.h"
#include "runtime/graph/passes/replace_nodes.h"
#include "runtime/graph/shapes/size_builder.h"

namespace seam {
namespace {

SizeBuilder SizesOfInputs(const WorkingGraph& working, const Analysis& analysis, Builder& builder) {
  SizeBuilder sizes(builder, [](const std::string& /*axis*/) {});
  for (const auto& input : working.graph().input())
    sizes.Offer(input.name(), analysis.Of(input.name()));
  return sizes;
}

// A value that is two others, one after the other along an axis.
struct CacheParts {
  std::string old_part;
  std::string new_part;
  int axis = 0;
  DimExpr past;  // The old part's size along the axis.
};

// Writes the parts of the values that merely rearrange or scale a cache.
class CacheDivider {
 public:
  CacheDivider(const WorkingGraph& working, const Analysis& analysis, const Producers& producers,
               Builder& builder)
      : working_(working),
        analysis_(analysis),
        producers_(producers),
        builder_(builder),
        sizes_(SizesOfInputs(working, analysis, builder)) {}

  std::optional<std::string> Multiply(const NodeView& product) {
    if (!product.In(0).HasKnownShape() || product.Rank(0) < 2) return std::nullopt;
    const std::optional<CacheParts> parts = PartsOf(product.Input(1));
    if (!parts) return std::nullopt;
    const std::string left = product.Input(0);
    const auto times = [&](const std::string& a, const std::string& b) {
      return builder_.Op("MatMul", {a, b});
    };
    if (product.Rank(1) >= 2 && parts->axis == product.Rank(1) - 1) {
      const std::string of_old = times(left, parts->old_part);
      return builder_.Concat({of_old, times(left, parts->new_part)}, product.Out().rank() - 1);
    }
    if (parts->axis != product.Rank(1) - 2 ||
        product.In(0).extents().back() != product.In(1).extents()[parts->axis])
      return std::nullopt;
    const std::string past = sizes_.Vector({&parts->past, 1});
    const std::string last = builder_.Ints({{product.Rank(0) - 1}});
    const std::string before = builder_.Op("Slice", {left, builder_.Ints({{0}}), past, last});
    const std::string after =
        builder_.Op("Slice", {left, past, builder_.Ints({{Builder::kEnd}}), last});
    const std::string of_old = times(before, parts->old_part);
    return builder_.Op("Add", {of_old, times(after, parts->new_part)});
  }

 private:
  std::optional<CacheParts> PartsOf(const std::string& name) {
    const Node* producer =
        producers_.Find(name, "Cast Concat Div Expand Identity Mul Reshape Transpose Unsqueeze");
    if (producer == nullptr || !analysis_.Of(name).HasKnownShape()) return std::nullopt;
    const NodeView node(*producer, working_.opset(), analysis_);
    if (node.op() == "Concat") {
      const std::optional<int> axis = AxisOfAppending(node, working_);
      if (!axis) return std::nullopt;
      return CacheParts{node.Input(0), node.Input(1), *axis, node.In(0).extents()[*axis].size};
    }
    if (IsOneOf(node.op(), {"Div", "Mul"}) &&
        !(node.In(1).shape && CountOf(node.In(1).extents()) == 1))
      return std::nullopt;
    const std::optional<CacheParts> parts = PartsOf(node.Input(0));
    const std::optional<int> axis = parts ? AxisAfter(node, parts->axis) : std::nullopt;
    if (!parts || !axis) return std::nullopt;
    const DimExpr added = node.Out().extents()[*axis].size - parts->past;
    const std::string old_part = Apply(node, parts->old_part, *axis, parts->past);
    return CacheParts{old_part, Apply(node, parts->new_part, *axis, added), *axis, parts->past};
  }

  // Where the node's result has its input's axis, if it leaves that axis whole.
  static std::optional<int> AxisAfter(const NodeView& node, int axis) {
    const Extents& before = node.In(0).extents();
    const Extents& after = node.Out().extents();
    const auto found = std::ranges::find(after, before[axis]);
    if (std::ranges::count(before, before[axis]) != 1 ||
        std::ranges::count(after, before[axis]) != 1)
      return std::nullopt;
    const auto position = static_cast<int>(found - after.begin());
    const bool keeps_order =
        CountOf(std::span(before).subspan(axis)) == CountOf(std::span(after).subspan(position));
    if (node.op() == "Reshape" && !keeps_order) return std::nullopt;
    return position;
  }

  std::string Apply(const NodeView& node, const std::string& part, int axis,
                    const DimExpr& length) {
    std::vector<std::string> inputs(node.node().input().begin(), node.node().input().end());
    inputs[0] = part;
    if (!IsOneOf(node.op(), {"Expand", "Reshape"}))
      return builder_.Copy(node.node(), inputs).front();
    std::vector<DimExpr> shape;
    for (const Extent& extent : node.Out().extents()) shape.push_back(extent.size);
    shape[axis] = length;
    constexpr int kFirstOpsetWithEmptySizes = 14;
    std::vector<onnx::AttributeProto> attributes;
    if (node.op() == "Reshape" && builder_.opset() >= kFirstOpsetWithEmptySizes)
      attributes = {IntAttribute("allowzero", 1)};
    return builder_.Op(node.op(), {part, sizes_.Vector(shape)}, attributes);
  }

  const WorkingGraph& working_;
  const Analysis& analysis_;
  const Producers& producers_;
  Builder& builder_;
  SizeBuilder sizes_;
};

// For indices that are (every row, one position), the tensor that holds that position.
std::optional<std::string> OnePositionOfEveryRow(const NodeView& scatter, const Analysis& analysis,
                                                 const Producers& producers,
                                                 AffineIndexFinder& finder) {
  const Node* joined = producers.Find(scatter.Input(1), "Concat");
  if (joined == nullptr || joined->input_size() != 2 || !scatter.In(0).HasKnownShape() ||
      !scatter.In(2).HasKnownShape() || scatter.Rank(0) < 2 ||
      scatter.String("reduction", "none") != "none")
    return std::nullopt;
  Extents written = scatter.In(0).extents();
  written[1] = Extent();
  const Extents index_shape = {written[0], Extent(), Extent(2)};
  if (scatter.In(2).shape != written || scatter.In(1).shape != index_shape) return std::nullopt;
  const std::optional<AffineIndex> rows = finder.Of(joined->input(0));
  const bool counts_rows =
      rows && rows->base == 0 && (rows->strides[0] == 1 || written[0].size == 1);
  const std::string& position = analysis.Of(joined->input(1)).origin;
  const InferredType& source = analysis.Of(position);
  if (!counts_rows || !source.shape || CountOf(source.extents()) != 1) return std::nullopt;
  return position;
}

}  // namespace

std::optional<int> AxisOfAppending(const NodeView& node, const WorkingGraph& working) {
  const auto has = [](const auto& values, const std::string& name) {
    return std::ranges::count(values, name, &onnx::ValueInfoProto::name) > 0;
  };
  if (!IsOp(node.node(), {"Concat"}) || node.inputs() != 2 || !node.In(0).shape ||
      node.In(0).dtype == DType::kString || !has(working.graph().input(), node.Input(0)) ||
      !has(working.graph().output(), node.node().output(0)))
    return std::nullopt;
  const auto axis = static_cast<int>(node.Axis(0));
  if (axis < 0 || axis >= node.Rank(0)) return std::nullopt;
  const std::optional<std::string> length = node.In(0).extents()[axis].size.AsAxis();
  return length && working.growing_axes.contains(*length) ? std::optional(axis) : std::nullopt;
}

void MultiplyCachesInParts(WorkingGraph& working) {
  const Analysis analysis = working.Analyze();
  const Producers producers(working.graph());
  ReplaceNodes(working, analysis,
               [&](const NodeView& node, Builder& builder) -> std::optional<Replacement> {
                 if (!IsOp(node.node(), {"MatMul"})) return std::nullopt;
                 const std::optional<std::string> product =
                     CacheDivider(working, analysis, producers, builder).Multiply(node);
                 if (!product) return std::nullopt;
                 return Replacement{{*product}, "it multiplies a cache and what is new separately"};
               });
}

void ScatterBySelecting(WorkingGraph& working) {
  const Analysis analysis = working.Analyze();
  const Producers producers(working.graph());
  AffineIndexFinder finder(working.graph(), working.opset(), analysis);
  ReplaceNodes(
      working, analysis, [&](const NodeView& node, Builder& builder) -> std::optional<Replacement> {
        if (!IsOp(node.node(), {"ScatterND"}) || node.In(0).dtype != DType::kFloat32)
          return std::nullopt;
        const std::optional<std::string> index =
            OnePositionOfEveryRow(node, analysis, producers, finder);
        if (!index) return std::nullopt;
        const std::string all = builder.Positions(builder.SizeOfAxis(node.Input(0), 1));
        // As for the ScatterND, an index may count from the end, and one beyond it is an error.
        const std::string position = builder.Op("Gather", {all, builder.Reshape(*index, {{1}})});
        Shape along_axis(node.Rank(0), 1);
        along_axis[1] = -1;
        const std::string is_written =
            builder.Reshape(builder.Op("Equal", {all, position}), along_axis);
        return Replacement{{builder.Op("Where", {is_written, node.Input(2), node.Input(0)})},
                           "it writes one position of every row, which a Where does too"};
      });
}

void DropIdleSlices(WorkingGraph& working) {
  const Analysis analysis = working.Analyze();
  ReplaceNodes(working, analysis,
               [](const NodeView& node, Builder& /*builder*/) -> std::optional<Replacement> {
                 if (!IsOp(node.node(), {"Slice"}) || !node.In(0).HasKnownShape() ||
                     node.In(0).sizes || node.In(0).shape != node.Out().shape)
                   return std::nullopt;
                 const std::optional<std::vector<int64_t>> steps = node.ConstantInts(4);
                 if (!steps || std::ranges::count(*steps, 1) != std::ssize(*steps))
                   return std::nullopt;
                 return Replacement{{node.Input(0)}};
               });
}

}  // namespace seam
