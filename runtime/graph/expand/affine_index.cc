#include "runtime/graph/expand/affine_index.h"

#include <algorithm>
#include <numeric>

#include "runtime/base/check.h"
#include "runtime/io/onnx_tensor.h"
#include "runtime/kernels/convert.h"

namespace seam {
namespace {

// Of every `step`th element from `first` on, which together have this shape.
std::optional<AffineIndex> OfElements(const std::vector<int64_t>& elements, const Shape& shape,
                                      int64_t first, int64_t step) {
  if (elements.empty()) return std::nullopt;
  std::vector<int64_t> strides(shape.size());
  int64_t distance = step;
  for (size_t axis = shape.size(); axis-- > 0; distance *= shape[axis]) {
    if (shape[axis] > 1) strides[axis] = elements[first + distance] - elements[first];
  }
  for (int64_t element = 0; element < ElementCount(shape); ++element) {
    int64_t expected = elements[first];
    int64_t rest = element;
    for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis])
      expected += rest % shape[axis] * strides[axis];
    if (elements[first + element * step] != expected) return std::nullopt;
  }
  return AffineIndex{elements[first], {strides.begin(), strides.end()}};
}

std::vector<int64_t> ElementsOf(const InferredType& constant) {
  std::vector<int64_t> elements =
      ToIntegers(TensorFromProto(Present(constant.AsConstant())).value());
  // Differences of such numbers could overflow, and none is a position.
  const auto is_huge = [](int64_t number) { return number > INT32_MAX || number < INT32_MIN; };
  return std::ranges::any_of(elements, is_huge) ? std::vector<int64_t>() : elements;
}

// Each new axis must lie within a stretch of old ones that count on from one to the next.
std::optional<AffineIndex> Reshaped(const AffineIndex& index, const Extents& from,
                                    const Extents& to) {
  AffineIndex result{index.base, std::vector<DimExpr>(to.size())};
  size_t unread = from.size();
  DimExpr stretch = 1;  // What is left of it.
  DimExpr stride = 0;
  for (size_t axis = to.size(); axis-- > 0;) {
    if (to[axis].size == 1) continue;
    while (!stretch.DivideExactly(to[axis].size)) {
      if (unread == 0) return std::nullopt;
      if (from[--unread].size == 1) continue;
      if (stretch == 1) stride = index.strides[unread];
      if (index.strides[unread] != stride * stretch) return std::nullopt;
      stretch = stretch * from[unread].size;
    }
    result.strides[axis] = stride;
    stride = stride * to[axis].size;
    stretch = Present(stretch.DivideExactly(to[axis].size));
  }
  return result;
}

// Of the Slices that leave the shape as it is, only those that step backwards change anything.
bool KeepsEverything(const NodeView& slice) {
  const auto is_forward = [](int64_t step) { return step > 0; };
  const std::optional<std::vector<int64_t>> steps = slice.ConstantInts(4);
  return steps && std::ranges::all_of(*steps, is_forward) &&
         std::ranges::equal(slice.In(0).extents(), slice.Out().extents(), {}, &Extent::size,
                            &Extent::size);
}

bool IsUniform(const AffineIndex& index) {
  return std::ranges::count(index.strides, DimExpr(0)) == std::ssize(index.strides);
}

AffineIndex Scaled(AffineIndex index, const DimExpr& factor) {
  index.base = index.base * factor;
  for (DimExpr& stride : index.strides) stride = stride * factor;
  return index;
}

}  // namespace

std::optional<AffineIndex> AffineIndexFinder::Of(const std::string& name) {
  if (const auto known = found_.find(name); known != found_.end()) return known->second;
  return found_[name] = Find(name);
}

std::optional<AffineIndex> AffineIndexFinder::Find(const std::string& name) {
  const InferredType& inferred = analysis_.Of(name);
  const bool is_wide = inferred.dtype == DType::kInt64 || inferred.dtype == DType::kInt32;
  if (!is_wide || !inferred.HasKnownShape() || inferred.from_data) return std::nullopt;
  if (inferred.IsConstant())
    return OfElements(ElementsOf(inferred), Present(inferred.StaticShape()), 0, 1);
  if (inferred.sizes && inferred.sizes->size() == 1)
    return AffineIndex{inferred.sizes->front(), std::vector<DimExpr>(inferred.rank())};
  const Node* producer = producers_.Find(
      name,
      "Add Cast Expand Flatten Identity Mul Range Reshape Slice Squeeze Sub Transpose Unsqueeze");
  if (producer == nullptr) return std::nullopt;
  const NodeView node(*producer, opset_, analysis_);
  if (IsOneOf(node.op(), {"Add", "Mul", "Sub"})) return OfArithmetic(node);
  if (node.op() == "Expand") return Broadcast(node, 0);
  std::optional<AffineIndex> first = Of(node.Input(0));
  if (!first) return std::nullopt;
  if (node.op() == "Range") {
    const std::optional<AffineIndex> step = Of(node.Input(2));
    return step ? std::optional(AffineIndex{first->base, {step->base}}) : std::nullopt;
  }
  if (node.op() == "Slice") return KeepsEverything(node) ? first : std::nullopt;
  if (node.op() != "Transpose") return Reshaped(*first, node.In(0).extents(), inferred.extents());
  AffineIndex transposed{first->base};
  for (const int64_t axis : node.Permutation()) transposed.strides.push_back(first->strides[axis]);
  return transposed;
}

std::optional<AffineIndex> AffineIndexFinder::Broadcast(const NodeView& node, int input) {
  std::optional<AffineIndex> index = Of(node.Input(input));
  if (!index) return std::nullopt;
  const int added = node.Out().rank() - node.Rank(input);
  for (int axis = 0; axis < node.Rank(input); ++axis) {
    const DimExpr& size = node.In(input).extents()[axis].size;
    // An axis that may be 1 in a run would then be repeated.
    if (index->strides[axis] != 0 && size != node.Out().extents()[axis + added].size)
      return std::nullopt;
  }
  index->strides.insert(index->strides.begin(), added, 0);
  return index;
}

std::optional<AffineIndex> AffineIndexFinder::OfArithmetic(const NodeView& node) {
  const std::optional<AffineIndex> a = Broadcast(node, 0);
  const std::optional<AffineIndex> b = Broadcast(node, 1);
  if (!a || !b) return std::nullopt;
  if (node.op() == "Mul") {
    if (IsUniform(*b)) return Scaled(*a, b->base);
    return IsUniform(*a) ? std::optional(Scaled(*b, a->base)) : std::nullopt;
  }
  AffineIndex sum = Scaled(*b, node.op() == "Sub" ? -1 : 1);
  sum.base = sum.base + a->base;
  for (size_t axis = 0; axis < sum.strides.size(); ++axis)
    sum.strides[axis] = sum.strides[axis] + a->strides[axis];
  return sum;
}

std::optional<std::vector<AffineIndex>> AffineIndexFinder::ComponentsOf(const std::string& name) {
  const InferredType& inferred = analysis_.Of(name);
  if (inferred.rank() < 1 || !inferred.extents().back().size.constant()) return std::nullopt;
  const int64_t count = inferred.extents().back().size.offset();
  std::vector<AffineIndex> components;
  if (inferred.IsConstant()) {
    Shape shape = Present(inferred.StaticShape());
    shape.pop_back();
    const std::vector<int64_t> elements = ElementsOf(inferred);
    for (int64_t i = 0; i < count; ++i) {
      const std::optional<AffineIndex> component = OfElements(elements, shape, i, count);
      if (!component) return std::nullopt;
      components.push_back(*component);
    }
    return components;
  }
  std::vector<std::string> parts = {name};
  if (const Node* concat = producers_.Find(name, "Concat")) {
    if (NodeView(*concat, opset_, analysis_).Axis(0) == inferred.rank() - 1)
      parts.assign(concat->input().begin(), concat->input().end());
  }
  for (const std::string& part : parts) {
    std::optional<AffineIndex> component = Of(part);
    if (!component || analysis_.Of(part).extents().back().size != 1) return std::nullopt;
    component->strides.pop_back();
    components.push_back(*component);
  }
  return components;
}

}  // namespace seam
