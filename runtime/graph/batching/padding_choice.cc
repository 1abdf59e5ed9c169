#include "runtime/graph/batching/padding_choice.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "runtime/base/check.h"
#include "runtime/graph/batching/variants.h"
#include "runtime/graph/batching/verdict.h"
#include "runtime/graph/padding/rewrite.h"
#include "runtime/graph/partition/arithmetic.h"

namespace seam {
namespace {

AxisSizes LargestOf(const Buckets& buckets, const Buckets& inner, const Interface& interface) {
  // An axis without buckets is taken to have a usual length.
  constexpr int64_t kUsualLength = 128;
  AxisSizes sizes;
  for (const std::string& axis : interface.axes) sizes[axis] = kUsualLength;
  for (const Buckets* some : {&buckets, &inner}) {
    for (const auto& [axis, own] : *some) sizes[axis] = own.back();
  }
  return sizes;
}

class PaddingChooser {
 public:
  PaddingChooser(WorkingGraph& working, const Buckets& buckets, const Buckets& inner_axes,
                 const Interface& interface, const PackOptions& options,
                 manifest::Batching& batching)
      : working_(working),
        target_(*working.target),
        buckets_(buckets),
        inner_axes_(inner_axes),
        interface_(interface),
        options_(options),
        batching_(batching),
        analysis_(working.Analyze()),
        largest_sizes_(LargestOf(buckets, inner_axes, interface)),
        has_fixed_shapes_(!target_.is_cpu() && target_.shapes != ShapeSupport::kRanges) {
    if (!batching.row_axis().empty()) largest_sizes_[batching.row_axis()] = 1;
  }

  PaddingChoice Run(const std::vector<std::string>& input_axes) && {
    ChooseCandidates(input_axes);
    PaddingChoice choice{.inner_axes = inner_axes_};
    std::optional<MaskedModel> model;
    if (!axes_.all.empty() || target_.precision != Precision::kFloat32) {
      const PaddingRewriter rewriter(working_, analysis_, options_, largest_sizes_);
      do {
        model = rewriter.Rewrite(axes_);
      } while (Retreat(*model));
      choice.has_padding_masks = !MaskedAxes(model->demands).empty();
      choice.has_attention_masks = !model->rewrites.empty();
    }
    for (const std::string& axis : input_axes) Report(axis, model ? model->demands : MaskDemands());
    for (const auto& [axis, buckets] : inner_axes_) {
      batching_.add_reasons(absl::StrCat("pads ", axis, ", which arises during a run, to ",
                                         absl::StrJoin(buckets, " or ")));
    }
    WriteLimits();
    if (model) {
      batching_.mutable_input_bounds()->Add(model->input_bounds.begin(), model->input_bounds.end());
      std::move(*model).ApplyTo(working_);
    }
    return choice;
  }

 private:
  static AxisSet MaskedAxes(const MaskDemands& demands) {
    AxisSet axes = demands.masked;
    axes.insert(demands.relies_on_zeros.begin(), demands.relies_on_zeros.end());
    return axes;
  }

  std::optional<std::string> Obstacle(const std::string& axis) const {
    for (const Hazard& hazard : analysis_.hazards) {
      if (hazard.axis == axis && hazard.kind == Hazard::Kind::kFixes)
        return Explain(hazard, working_);
    }
    for (const ValueSpec& input : interface_.inputs) {
      if (input.dtype == DType::kString && !input.PositionsOf(axis).empty())
        return absl::StrCat("'", input.name, "' holds strings");
    }
    const auto buckets = buckets_.find(axis);
    if (buckets != buckets_.end() && buckets->second.back() == std::ssize(buckets->second) &&
        !working_.growing_axes.contains(axis))
      return absl::StrCat("every size up to its largest, ", buckets->second.back(),
                          ", is a bucket");
    if (batching_.row_axis().empty() && !has_fixed_shapes_)
      return "each request runs alone, at its true size";
    return std::nullopt;
  }

  void ChooseCandidates(const std::vector<std::string>& input_axes) {
    axes_.row_axis = batching_.row_axis();
    axes_.full_shape_masks = target_.mask_costs.has_value();
    for (const auto& [axis, buckets] : inner_axes_) axes_.all.insert(axis);
    if (ObstacleToBatching(interface_)) return;
    for (const std::string& axis : input_axes) {
      const bool is_accepted =
          std::ranges::count(batching_.padded_axes(), axis, &manifest::PaddedAxis::axis) > 0;
      if (axis == axes_.row_axis || is_accepted) continue;
      if (const std::optional<std::string> obstacle = Obstacle(axis)) {
        obstacles_[axis] = *obstacle;
        continue;
      }
      axes_.all.insert(axis);
      if (!axes_.row_axis.empty()) axes_.per_row.insert(axis);
    }
    // A request is checked against its own bucket only. That covers a larger bucket too, unless
    // some extent could shrink as the axis grows.
    for (const auto& [text, extent] : PaddedExtents()) {
      if (extent.IsMonotonic()) continue;
      for (const std::string& axis : extent.Axes())
        NeedOneLength(axis, absl::StrCat("the size ", text, " may shrink as ", axis, " grows"));
    }
  }

  // Returns whether that changes anything.
  bool NeedOneLength(const std::string& axis, const std::string& cause) {
    if (axes_.per_row.erase(axis) == 0) return false;
    one_length_causes_[axis] = cause;
    if (!has_fixed_shapes_) GiveUp(axis, cause + ", so only requests of one length share a run");
    return true;
  }

  bool GiveUp(const std::string& axis, const std::string& why) {
    if (inner_axes_.contains(axis) || axes_.all.erase(axis) == 0) return false;
    axes_.per_row.erase(axis);
    obstacles_[axis] = why;
    return true;
  }

  // Asks less of the axes for which the rewrite has shown that it must. False if there are none.
  bool Retreat(const MaskedModel& model) {
    bool changed = false;
    for (const auto& [axis, cause] : model.one_length_causes) changed |= NeedOneLength(axis, cause);
    if (changed) return true;
    std::optional<std::string> objection = WeighMasks(model.demands);
    if (options_.omitted.padding_masks) objection = "its masks failed the check";
    if (!objection) return false;
    for (const std::string& axis : MaskedAxes(model.demands)) changed |= GiveUp(axis, *objection);
    return changed;
  }

  // Why masks are not worth their cost on this chip, if they are not.
  std::optional<std::string> WeighMasks(const MaskDemands& demands) {
    estimate_.clear();
    if (!target_.mask_costs || demands.masked_elements == 0) return std::nullopt;
    const double mask_seconds = demands.masked_elements * target_.mask_costs->seconds_per_element;
    const double cpu_seconds = TotalOperations(working_, analysis_, largest_sizes_) *
                               target_.mask_costs->cpu_seconds_per_operation;
    estimate_ = absl::StrFormat(
        "by estimate, masks add %.3g ms to a row of the largest bucket, and the CPU takes %.3g ms",
        1e3 * mask_seconds, 1e3 * cpu_seconds);
    return mask_seconds < cpu_seconds ? std::nullopt : std::optional(estimate_);
  }

  void Report(const std::string& axis, const MaskDemands& demands) {
    if (obstacles_.contains(axis))
      batching_.add_reasons(absl::StrCat("does not pad ", axis, ": ", obstacles_.at(axis)));
    if (!axes_.all.contains(axis)) return;
    const bool is_masked = MaskedAxes(demands).contains(axis);
    manifest::PaddedAxis& padded = *batching_.add_padded_axes();
    padded.set_axis(axis);
    padded.set_basis(is_masked ? manifest::PaddedAxis::MASKS : manifest::PaddedAxis::STRUCTURE);
    padded.set_one_length(one_length_causes_.contains(axis));
    std::string reason = absl::StrCat("pads ", axis, ": ");
    reason +=
        is_masked ? "the padding is kept out of every result" : "no operator looks ahead along it";
    if (is_masked && !estimate_.empty()) absl::StrAppend(&reason, "; ", estimate_);
    if (padded.one_length()) {
      absl::StrAppend(&reason, ". Only requests of one length share a run, because ",
                      one_length_causes_.at(axis));
    }
    batching_.add_reasons(reason);
  }

  // Each size that some tensor has along a padded axis, by its text.
  std::map<std::string, DimExpr> PaddedExtents() const {
    std::map<std::string, DimExpr> extents;
    const auto is_padded = [&](const std::string& axis) { return axes_.all.contains(axis); };
    for (const auto& [name, inferred] : analysis_.inferred) {
      for (const Extent& extent : inferred.shape.value_or(Extents())) {
        for (const DimExpr& part : extent.Parts()) {
          if (IsKnown(part) && std::ranges::any_of(part.Axes(), is_padded))
            extents.try_emplace(part.ToString(), part);
        }
      }
    }
    return extents;
  }

  void WriteLimits() {
    // An empty request is never padded. An empty selection inside the model is, unless it is mixed.
    AxisSet mixed_inner_axes;
    for (const Hazard& hazard : analysis_.hazards) {
      if (hazard.kind == Hazard::Kind::kMixes && inner_axes_.contains(hazard.axis))
        mixed_inner_axes.insert(hazard.axis);
    }
    for (const auto& [text, extent] : PaddedExtents()) {
      if (!extent.AsAxis() || mixed_inner_axes.contains(Present(extent.AsAxis())))
        batching_.add_extents(text);
    }
    for (const DimExpr& condition : analysis_.conditions)
      batching_.add_conditions(condition.ToString());
  }

  WorkingGraph& working_;
  const Target& target_;
  const Buckets& buckets_;
  const Buckets& inner_axes_;
  const Interface& interface_;
  const PackOptions& options_;
  manifest::Batching& batching_;
  const Analysis analysis_;
  AxisSizes largest_sizes_;
  const bool has_fixed_shapes_;

  PaddedAxes axes_;
  std::map<std::string, std::string> obstacles_;          // Why an axis is not padded.
  std::map<std::string, std::string> one_length_causes_;  // Why its rows may not differ.
  std::string estimate_;
};

}  // namespace

PaddingChoice ChoosePadding(WorkingGraph& working, const Axes& axes, const Buckets& buckets,
                            const Buckets& inner_axes, const Interface& interface,
                            const PackOptions& options, manifest::Batching& batching) {
  return PaddingChooser(working, buckets, inner_axes, interface, options, batching)
      .Run(axes.names());
}

}  // namespace seam
