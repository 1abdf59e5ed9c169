#include "runtime/graph/shapes/node_view.h"

#include <algorithm>
#include <numeric>

#include "runtime/io/onnx_tensor.h"
#include "runtime/kernels/convert.h"

namespace seam {
namespace {

std::optional<Tensor> ConstantTensor(const InferredType& inferred) {
  const std::optional<onnx::TensorProto> proto = inferred.AsConstant();
  if (!proto) return std::nullopt;
  absl::StatusOr<Tensor> tensor = TensorFromProto(*proto);
  return tensor.ok() ? std::optional(*std::move(tensor)) : std::nullopt;
}

}  // namespace

int64_t NodeView::StaticSize(int input, int64_t axis) const {
  axis = FromFront(axis, Rank(input));
  return axis >= 0 && axis < Rank(input) ? In(input).extents()[axis].size.constant().value_or(-1)
                                         : -1;
}

std::optional<bool> NodeView::IsLess(const DimExpr& a, const DimExpr& b) const {
  if (a.constant() && b.constant()) return a.offset() < b.offset();
  const auto decide = [&](const AxisSizes& limits) -> std::optional<bool> {
    const DimExpr::Bounds bounds = (a - b).GetBounds(limits, known_.least);
    return bounds.max < 0 || bounds.min >= 0 ? std::optional(bounds.max < 0) : std::nullopt;
  };
  if (const std::optional<bool> always = decide({})) return always;
  const std::optional<bool> within_limits = decide(known_.options.limits);
  if (within_limits) known_.limits_relied_on.merge((a - b).Axes());
  return within_limits;
}

int64_t NodeView::Int(absl::string_view attribute, int64_t fallback) const {
  const auto* found = FindAttribute(node_, attribute);
  return found == nullptr ? fallback : found->i();
}

float NodeView::Float(absl::string_view attribute, float fallback) const {
  const auto* found = FindAttribute(node_, attribute);
  return found == nullptr ? fallback : found->f();
}

std::string NodeView::String(absl::string_view attribute, absl::string_view fallback) const {
  const auto* found = FindAttribute(node_, attribute);
  return found == nullptr ? std::string(fallback) : found->s();
}

std::vector<int64_t> NodeView::Ints(absl::string_view attribute,
                                    std::vector<int64_t> fallback) const {
  const auto* found = FindAttribute(node_, attribute);
  if (found == nullptr || found->ints().empty()) return fallback;
  return {found->ints().begin(), found->ints().end()};
}

std::optional<std::vector<int64_t>> NodeView::ConstantInts(int input) const {
  if (!Has(input)) return std::vector<int64_t>();
  const std::optional<Tensor> tensor = ConstantTensor(In(input));
  return tensor ? std::optional(ToIntegers(*tensor)) : std::nullopt;
}

std::optional<std::vector<double>> NodeView::ConstantNumbers(int input) const {
  if (!Has(input)) return std::vector<double>();
  const std::optional<Tensor> tensor = ConstantTensor(In(input));
  return tensor ? std::optional(ToNumbers(*tensor)) : std::nullopt;
}

std::optional<std::vector<int64_t>> NodeView::IntsFrom(absl::string_view attribute,
                                                       int input) const {
  return Has(input) ? ConstantInts(input) : Ints(attribute);
}

std::optional<std::vector<int64_t>> NodeView::ReducedAxes() const {
  std::optional<std::vector<int64_t>> axes = IntsFrom("axes", 1);
  if (!axes || Rank() < 0) return std::nullopt;
  if (axes->empty() && Int("noop_with_empty_axes", 0) == 0) {
    axes->resize(Rank());
    std::iota(axes->begin(), axes->end(), 0);
  }
  for (int64_t& axis : *axes) axis = FromFront(axis, Rank());
  std::ranges::sort(*axes);
  return axes;
}

std::vector<int64_t> NodeView::Permutation() const {
  std::vector<int64_t> reversed(std::max(Rank(), 0));
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return Ints("perm", reversed);
}

std::optional<std::vector<int64_t>> NodeView::PadAmounts() const {
  std::optional<std::vector<int64_t>> given = IntsFrom("pads", 1);
  const std::optional<std::vector<int64_t>> axes = ConstantInts(3);
  const int64_t rank = Rank();
  if (!given || !axes || rank < 0 || std::ssize(*given) != 2 * (Has(3) ? std::ssize(*axes) : rank))
    return std::nullopt;
  if (!Has(3)) return given;
  std::vector<int64_t> amounts(2 * rank);
  for (size_t i = 0; i < axes->size(); ++i) {
    const int64_t axis = FromFront((*axes)[i], rank);
    if (axis < 0 || axis >= rank) return std::nullopt;
    amounts[axis] = (*given)[i];
    amounts[rank + axis] = (*given)[axes->size() + i];
  }
  return amounts;
}

}  // namespace seam
