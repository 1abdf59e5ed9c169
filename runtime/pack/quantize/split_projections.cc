#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/kernels/copy.h"
#include "runtime/pack/quantize/linear_layer.h"
#include "runtime/pack/quantize/rewrites.h"

namespace seam {
namespace {

// A Squeeze that ends the taking of one index along one axis of a tensor.
struct Selection {
  Node* squeeze;
  std::string source;
  int64_t axis = 0;
  int64_t index = 0;
};

std::optional<Selection> SelectionOf(const SegmentEditor& editor, Node& squeeze) {
  if (!IsOp(squeeze, {"Squeeze"})) return std::nullopt;
  const Node* cut = editor.Producer(squeeze.input(0), "Slice Split");
  const auto axes = editor.View(squeeze).IntsFrom("axes", 1);
  if (cut == nullptr || !axes || axes->size() != 1) return std::nullopt;
  const NodeView view = editor.View(*cut);
  Selection selection{&squeeze, cut->input(0), NodeView::FromFront(axes->front(), view.Rank())};
  if (view.op() == "Split") {
    selection.index = std::ranges::find(cut->output(), squeeze.input(0)) - cut->output().begin();
    const bool splits_evenly = view.StaticSize(0, selection.axis) == cut->output_size();
    return view.Axis(0) == selection.axis && splits_evenly ? std::optional(selection)
                                                           : std::nullopt;
  }
  const auto starts = view.ConstantInts(1);
  if (!starts || starts->size() != 1 || view.ConstantInts(3) != std::vector{selection.axis})
    return std::nullopt;
  selection.index = NodeView::FromFront(starts->front(), view.StaticSize(0, selection.axis));
  return selection;
}

// A MatMul whose result is reshaped to [..., parts, heads, size], and then perhaps transposed.
struct SharedProjection {
  LinearLayer layer;
  Shape part_shape;                  // [..., heads, size], with 0 for the sizes that stay.
  std::vector<int64_t> permutation;  // Of a part.
};

std::optional<SharedProjection> ProjectionOf(const SegmentEditor& editor,
                                             std::span<const Selection> parts) {
  const Selection& first = parts.front();
  const Node* transpose = editor.Producer(first.source, "Transpose");
  const Node* reshape =
      editor.Producer(transpose == nullptr ? first.source : transpose->input(0), "Reshape");
  const Node* sum = reshape == nullptr ? nullptr : editor.Producer(reshape->input(0), "Add");
  if (sum == nullptr) return std::nullopt;
  Node* product = editor.Producer(sum->input(0), "MatMul");
  if (product == nullptr) product = editor.Producer(sum->input(1), "MatMul");
  const auto layer = product == nullptr ? std::nullopt : LinearLayer::Of(*product, editor);
  const InferredType& heads = editor.TypeOf(reshape->output(0));
  if (!layer || heads.rank() != layer->rank() + 2) return std::nullopt;

  const int parts_axis = layer->channel_axis();
  const Extents& before = editor.TypeOf(reshape->input(0)).extents();
  const auto size_of = [&](int axis) { return heads.extents()[axis].size.constant().value_or(0); };
  std::vector<int64_t> permutation(heads.rank());
  std::iota(permutation.begin(), permutation.end(), 0);
  if (transpose != nullptr) permutation = editor.View(*transpose).Permutation();
  const auto takes_part = [&](const Selection& part) {
    return permutation[part.axis] == parts_axis && part.index >= 0 &&
           part.index < size_of(parts_axis);
  };
  if (size_of(parts_axis) != std::ssize(parts) || !std::ranges::all_of(parts, takes_part) ||
      size_of(parts_axis + 1) * size_of(parts_axis + 2) == 0 ||
      !std::equal(before.begin(), before.end() - 1, heads.extents().begin()))
    return std::nullopt;

  Shape part_shape(parts_axis, 0);
  part_shape.insert(part_shape.end(), {size_of(parts_axis + 1), size_of(parts_axis + 2)});
  std::erase(permutation, parts_axis);
  for (int64_t& axis : permutation) axis -= axis > parts_axis ? 1 : 0;
  return SharedProjection{*layer, part_shape, permutation};
}

void WritePart(SegmentEditor& editor, const SharedProjection& projection, const Selection& part) {
  const LinearLayer& layer = projection.layer;
  const int64_t width = ElementCount(std::span(projection.part_shape).last(2));
  Builder& builder = editor.Before(layer.node());
  const auto own_columns = [&](const Tensor& all) {
    return builder.Constant(MakeDense(all.Narrow(all.rank() - 1, part.index * width, width)));
  };
  std::string value = builder.Op("MatMul", {layer.node().input(0), own_columns(layer.Weights())});
  value = builder.Op("Add", {value, own_columns(layer.Bias())});
  value = builder.Reshape(value, projection.part_shape);
  value = builder.Transpose(value, projection.permutation);
  ReplaceWith(*part.squeeze, value);
}

}  // namespace

void SplitProjections(SegmentEditor& editor) {
  std::map<std::string, std::vector<Selection>> parts_by_source;
  for (Node& node : editor.nodes()) {
    if (const auto selection = SelectionOf(editor, node))
      parts_by_source[selection->source].push_back(*selection);
  }
  for (const auto& [source, parts] : parts_by_source) {
    const std::optional<SharedProjection> projection = ProjectionOf(editor, parts);
    if (!projection) continue;
    for (const Selection& part : parts) WritePart(editor, *projection, part);
  }
}

}  // namespace seam
