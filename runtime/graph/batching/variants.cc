#include "runtime/graph/batching/variants.h"

#include <algorithm>
#include <utility>

#include "proto/manifest.pb.h"

namespace seam {
namespace {

bool IsBatch(const std::string& axis, const Interface& interface, const std::string& row_axis) {
  if (std::ranges::any_of(interface.axes, IsNamedLikeBatch)) return IsNamedLikeBatch(axis);
  const auto leads = [&](const ValueSpec& input) {
    return input.shape.size() > 1 && input.PositionsOf(axis) == std::vector{0};
  };
  return (row_axis.empty() || axis == row_axis) && std::ranges::any_of(interface.inputs, leads);
}

}  // namespace

std::vector<int64_t> DefaultBuckets(const std::string& axis, std::span<const AxisSizes> samples,
                                    const Interface& interface, const std::string& row_axis) {
  constexpr size_t kMaxSampledBuckets = 8;
  std::vector<int64_t> seen;
  for (const AxisSizes& sample : samples) seen.push_back(sample.at(axis));
  seen = CoveringBuckets(std::move(seen), kMaxSampledBuckets);
  if (!seen.empty()) return seen;
  if (IsBatch(axis, interface, row_axis)) return {1};
  return {};
}

std::vector<std::string> CompleteBuckets(std::span<const DeviceStep> steps,
                                         std::span<const AxisSizes> samples,
                                         const Interface& interface, const std::string& row_axis,
                                         Buckets& buckets) {
  AxisSet needed;
  for (const DeviceStep& step : steps) needed.insert(step.axes.begin(), step.axes.end());
  std::vector<std::string> missing;
  for (const std::string& axis : needed) {
    if (buckets.contains(axis)) continue;
    std::vector<int64_t> sizes = DefaultBuckets(axis, samples, interface, row_axis);
    if (sizes.empty()) {
      missing.push_back(axis);
    } else {
      buckets[axis] = std::move(sizes);
    }
  }
  return missing;
}

absl::Status AddVariants(const DeviceStep& step, const Buckets& buckets, ShapeSupport support) {
  constexpr size_t kMaxVariants = 1024;
  const bool ranges = support == ShapeSupport::kRanges && !step.axes.empty();
  std::vector<manifest::Variant> variants(1);
  variants.front().set_up_to(ranges);
  for (const std::string& axis : step.axes) {
    if (variants.size() * buckets.at(axis).size() > kMaxVariants) {
      return InvalidArgument("the buckets combine to more than ", kMaxVariants,
                             " shapes for one segment; give fewer");
    }
    for (const manifest::Variant& partial : std::exchange(variants, {})) {
      for (const int64_t size :
           std::span(buckets.at(axis)).last(ranges ? 1 : buckets.at(axis).size())) {
        manifest::Variant::AxisSize& entry = *variants.emplace_back(partial).add_sizes();
        entry.set_axis(axis);
        entry.set_size(size);
      }
    }
  }
  step.segment->mutable_variants()->Add(variants.begin(), variants.end());
  return absl::OkStatus();
}

AxisSet AxesMostlyOnCpu(std::span<const DeviceStep> steps, const manifest::Batching& batching,
                        const AxisSet& input_axes, const Buckets& buckets) {
  AxisSet axes;
  for (const DeviceStep& step : steps) {
    for (const std::string& axis : step.axes) {
      const bool padded =
          step.segment->variants(0).up_to() || axis == batching.row_axis() ||
          !input_axes.contains(axis) || std::ranges::count(step.segment->padded_axes(), axis) > 0 ||
          std::ranges::count(batching.padded_axes(), axis, &manifest::PaddedAxis::axis) > 0;
      if (!padded && 2 * std::ssize(buckets.at(axis)) < buckets.at(axis).back()) axes.insert(axis);
    }
  }
  return axes;
}

}  // namespace seam
