#include "runtime/pack/shapes/rule.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace seam {
namespace {

// Whether `a` is min(b, n). A position table cut to the length has that size, and the model fails
// where it is not b.
bool IsCapped(const Size& a, const Size& b) {
  if (a.terms().size() != 1) return false;
  const Size::Factor& factor = a.terms().begin()->first.front();
  if (factor->kind != Size::Kind::kMin || a != Size::Of(factor)) return false;
  return std::ranges::count(factor->operands, b) == 1 &&
         std::ranges::any_of(factor->operands, [](const Size& cap) { return cap.constant() > 1; });
}

}  // namespace

const std::optional<std::vector<Size>>& RuleContext::Sizes(int input) {
  if (In(input).sizes) used_as_sizes_.insert(input);
  return In(input).sizes;
}

Facts& RuleContext::Give(Extents shape, int output) {
  Facts& facts = outputs_.at(output);
  facts.dtype = In(0).dtype;
  facts.shape = std::move(shape);
  return facts;
}

void RuleContext::GiveReshaped(Extents shape) {
  Facts& facts = Give(std::move(shape));
  facts.origin = In(0).origin;
  if (facts.rank() <= 1 && facts.StaticShape()) facts.sizes = Sizes(0);
}

void RuleContext::Report(Hazard::Kind kind, const Size& size, absl::string_view why) {
  for (const std::string& axis : size.Axes()) {
    if (!axis.starts_with('?'))
      analysis_.hazards.push_back({kind, axis, node().name(), std::string(why), nested_});
  }
}

void RuleContext::Positional(const Extent& extent) {
  Report(extent.parts.empty() ? Hazard::Kind::kPositional : Hazard::Kind::kLeaks, extent.size,
         "depends on positions along");
}

void RuleContext::Mixes(const Extent& extent) {
  Report(Hazard::Kind::kMixes, extent.size, "mixes along");
}

void RuleContext::Mixes(std::span<const Extent> extents) {
  for (const Extent& extent : extents) Mixes(extent);
}

void RuleContext::Leaks(const Size& size, absl::string_view why) {
  Report(Hazard::Kind::kLeaks, size, why);
}

void RuleContext::LeaksAll(const Facts& facts, absl::string_view why) {
  for (const Extent& extent : facts.shape.value_or(Extents())) Leaks(extent.size, why);
  for (const Size& size : facts.sizes.value_or(std::vector<Size>())) Leaks(size, why);
}

void RuleContext::NeedsRoom(const Size& room) {
  const AxisSet axes = room.Axes();
  const auto too_small = [&](int64_t size) {
    AxisSizes sizes;
    for (const std::string& axis : axes) sizes[axis] = size;
    return room.Evaluate(sizes) < 0;
  };
  constexpr int kLargestWindow = 1 << 16;
  const int64_t enough =
      *std::ranges::partition_point(std::views::iota(1, kLargestWindow), too_small);
  for (const std::string& axis : axes)
    analysis_.min_padded[axis] = std::max(analysis_.min_padded[axis], enough);
}

Size RuleContext::Unknown() { return Size::Axis(absl::StrCat("?", analysis_.unknown_sizes++)); }

Extent RuleContext::Meet(const Extent& a, const Extent& b, bool strict) {
  if (a == b || IsCapped(b.size, a.size)) return a;
  if (IsCapped(a.size, b.size)) return b;
  Leaks(a.size, "pairs a different axis with");
  Leaks(b.size, "pairs a different axis with");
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
  const Facts& indices = In(input);
  if (!table.size.constant()) {
    // Any index but the first might exist only thanks to padding.
    const auto constants = ConstantInts(input);
    const bool first = constants && std::ranges::count(*constants, 0) == std::ssize(*constants);
    first ? Positional(table) : Leaks(table.size, "indexes along");
  } else if (indices.from_data) {
    analysis_.lookups.push_back({node().name(), indices.origin, table.size.offset(), nested_});
    if (analysis_.inputs.contains(indices.origin)) return;
    for (const Extent& extent : Dims(input))
      Report(Hazard::Kind::kFragile, extent.size, "looks up computed indices along");
  }
}

std::optional<bool> RuleContext::IsLess(const Size& a, const Size& b) {
  if (a.constant() && b.constant()) return a.offset() < b.offset();
  const auto decide = [&](const AxisSizes& limits) -> std::optional<bool> {
    const Size::Bounds bounds = (a - b).GetBounds(limits);
    return bounds.max < 0 || bounds.min >= 0 ? std::optional(bounds.max < 0) : std::nullopt;
  };
  if (const std::optional<bool> always = decide({})) return always;
  const std::optional<bool> within_limits = decide(analysis_.options.limits);
  if (within_limits) analysis_.limits_relied_on.merge((a - b).Axes());
  return within_limits;
}

}  // namespace seam
