#include "runtime/graph/shapes/rule.h"

#include <algorithm>
#include <ranges>
#include <tuple>
#include <utility>

#include "runtime/base/check.h"

namespace seam {
namespace {

// Whether `a` is min(b, n). A position table cut to the length has that size, and the model fails
// where it is not b.
bool IsCapped(const DimExpr& a, const DimExpr& b) {
  if (a.terms().size() != 1) return false;
  const DimExpr::Factor& factor = a.terms().begin()->first.front();
  if (factor->kind != DimExpr::Kind::kMin || a != DimExpr::Of(factor)) return false;
  return std::ranges::count(factor->operands, b) == 1 &&
         std::ranges::any_of(factor->operands,
                             [](const DimExpr& cap) { return cap.constant() > 1; });
}

}  // namespace

const std::optional<std::vector<DimExpr>>& RuleContext::Sizes(int input) {
  if (In(input).sizes) used_as_sizes_.insert(input);
  return In(input).sizes;
}

InferredType& RuleContext::Give(Extents shape, int output) {
  InferredType& inferred = outputs_.at(output);
  inferred.dtype = In(0).dtype;
  inferred.shape = std::move(shape);
  return inferred;
}

void RuleContext::GiveReshaped(Extents shape) {
  InferredType& inferred = Give(std::move(shape));
  inferred.origin = In(0).origin;
  if (inferred.StaticShape()) inferred.sizes = Sizes(0);
}

void RuleContext::Report(Hazard::Kind kind, const DimExpr& size, absl::string_view why) {
  for (const std::string& axis : size.Axes()) {
    if (!axis.starts_with('?'))
      analysis_.hazards.push_back({kind, axis, node().name(), std::string(why)});
  }
}

void RuleContext::Positional(const Extent& extent) {
  Report(extent.IsInterleaved() ? Hazard::Kind::kLeaks : Hazard::Kind::kPositional, extent.size,
         "depends on positions along");
}

void RuleContext::Mixes(const Extent& extent) {
  Report(Hazard::Kind::kMixes, extent.size, "mixes along");
}

void RuleContext::Mixes(std::span<const Extent> extents) {
  for (const Extent& extent : extents) Mixes(extent);
}

void RuleContext::Leaks(const DimExpr& size, absl::string_view why) {
  Report(Hazard::Kind::kLeaks, size, why);
}

void RuleContext::LeaksAll(const InferredType& inferred, absl::string_view why) {
  for (const Extent& extent : inferred.shape.value_or(Extents())) Leaks(extent.size, why);
  for (const DimExpr& size : inferred.sizes.value_or(std::vector<DimExpr>())) Leaks(size, why);
}

void RuleContext::UsesAsData(int input) {
  const size_t first = analysis_.hazards.size();
  for (const DimExpr& size : In(input).sizes.value_or(std::vector<DimExpr>()))
    Report(Hazard::Kind::kSizeAsData, size, "uses as data the size of");
  for (Hazard& hazard : std::span(analysis_.hazards).subspan(first)) hazard.input = input;
}

void RuleContext::Requires(const DimExpr& size) {
  if (size.constant() || !IsKnown(size) || size.GetBounds().min >= 0) return;
  if (std::ranges::count(analysis_.conditions, size) == 0) analysis_.conditions.push_back(size);
}

void RuleContext::KnowsPositive(const DimExpr& size) {
  const AxisSet axes = size.Axes();
  // A body may never run.
  if (nested_ || axes.size() != 1 || !size.IsMonotonic()) return;
  const std::string& axis = *axes.begin();
  const auto lengths = std::views::iota(int64_t{0}, int64_t{1} << 31);
  const int64_t shortest = *std::ranges::partition_point(
      lengths, [&](int64_t length) { return size.Evaluate({{axis, length}}) < 1; });
  analysis_.least[axis] = std::max(analysis_.least[axis], shortest);
}

DimExpr RuleContext::AtLeastZero(const DimExpr& size) const {
  return BoundsOf(size).min >= 0 ? size : Max(size, 0);
}

DimExpr RuleContext::Unknown() { return analysis_.NewUnknown(); }

DimExpr RuleContext::UnknownUpTo(const DimExpr& bound) {
  DimExpr unknown = Unknown();
  analysis_.unknown_bounds.emplace(Present(unknown.AsAxis()), bound);
  return unknown;
}

void RuleContext::Fixes(const DimExpr& size, int64_t value) {
  // A size such as min(seq, 3) has its value at every length that is long enough.
  if (size.GetBounds().max <= static_cast<double>(value)) {
    Requires(size - value);
    Positional(size);
    return;
  }
  // Other sizes may take another branch.
  Report(nested_ ? Hazard::Kind::kLeaks : Hazard::Kind::kFixes, size, "takes only one size of");
}

Extent RuleContext::Meet(const Extent& a, const Extent& b, bool strict) {
  if (a == b) return a;
  for (const auto& [capped, whole] : {std::tie(a, b), std::tie(b, a)}) {
    if (!IsCapped(capped.size, whole.size)) continue;
    Requires(capped.size - whole.size);
    return whole;
  }
  const bool in_order = !a.IsInterleaved() && !b.IsInterleaved();
  if (a.size == b.size && in_order) return a.parts.empty() ? b : a;

  const bool broadcasts = !strict && std::min(a.size.GetBounds().max, b.size.GetBounds().max) <= 1;
  const bool of_one_axis = a.size.Axes().size() == 1 && a.size.Axes() == b.size.Axes();
  if (broadcasts && in_order) {
    Positional(a.size * b.size);
  } else if (a.size.constant()) {
    Fixes(b.size, a.size.offset());
  } else if (b.size.constant()) {
    Fixes(a.size, b.size.offset());
  } else if (of_one_axis && in_order) {
    // So do the two sides of a U-Net meet, at those sizes that its strides divide.
    Requires(a.size - b.size);
    Requires(b.size - a.size);
    Positional(a.size);
  } else {
    Leaks(a.size, "pairs a different axis with");
    Leaks(b.size, "pairs a different axis with");
  }
  const auto a_axis = a.size.AsAxis();
  const auto b_axis = b.size.AsAxis();
  if (a_axis && b_axis && !nested_) analysis_.ties.push_back({*a_axis, *b_axis, strict});
  if (!strict) return BroadcastSize(a.size, b.size);
  return b.size.constant() || !IsKnown(a.size) ? b.size : a.size;
}

Extent RuleContext::Same(const Extent& a, const Extent& b) { return Meet(a, b, /*strict=*/true); }

Extents RuleContext::Broadcast(const Extents& a, const Extents& b) {
  if (a.size() < b.size()) return Broadcast(b, a);
  Extents result = a;
  for (size_t i = 0; i < b.size(); ++i) {
    Extent& extent = result[a.size() - b.size() + i];
    if (b[i].size != 1) extent = extent.size == 1 ? b[i] : Meet(extent, b[i], /*strict=*/false);
  }
  return result;
}

void RuleContext::Indexes(int input, const Extent& table) {
  const InferredType& indices = In(input);
  if (!table.size.constant()) {
    if (!indices.HasKnownSizes() || table.IsInterleaved()) {
      Leaks(table.size, "indexes along");
      MayIndexWithPadding(input);
      return;
    }
    for (const DimExpr& index : Present(Sizes(input))) {
      const bool from_end = index.constant().value_or(0) < 0;
      // An index beyond the end must stay an error, and not read the padding.
      Requires(from_end ? table.size + index : table.size - index - 1);
      Requires(index);
      Mixes(index);
      if (from_end || !index.constant()) Mixes(table);
    }
    Positional(table);
  } else if (indices.from_data) {
    analysis_.lookups.push_back({node().name(), indices.origin, table.size.offset(), nested_});
    if (analysis_.inputs.contains(indices.origin)) return;
    MayIndexWithPadding(input);
  }
}

void RuleContext::MayIndexWithPadding(int input) {
  for (const Extent& extent : Dims(input))
    Report(Hazard::Kind::kFragile, extent.size, "looks up computed indices along");
}

}  // namespace seam
