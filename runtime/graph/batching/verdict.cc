#include "runtime/graph/batching/verdict.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "runtime/base/check.h"
#include "runtime/graph/partition/schedule.h"

namespace seam {
namespace {

// An output that holds sizes would report the batch's and not the request's.
std::optional<std::string> OutputObstacle(const Analysis& analysis, const Interface& interface,
                                          const std::string& axis) {
  for (const ValueSpec& output : interface.outputs) {
    const InferredType& inferred = analysis.Of(output.name);
    if (inferred.sizes && std::ranges::any_of(*inferred.sizes, [&](const DimExpr& size) {
          return size.Axes().contains(axis);
        })) {
      return absl::StrCat("the output '", output.name, "' holds the size of ", axis);
    }
  }
  return std::nullopt;
}

std::optional<std::string> RowObstacle(const WorkingGraph& working, const Analysis& analysis,
                                       const Interface& interface, const std::string& axis) {
  if (analysis.random) return "the model draws random numbers";
  for (const Hazard& hazard : analysis.hazards) {
    if (hazard.axis == axis && hazard.forbids_merging()) return Explain(hazard, working);
  }
  for (const auto* specs : {&interface.inputs, &interface.outputs}) {
    for (const ValueSpec& spec : *specs) {
      const auto uses = std::ranges::count_if(
          spec.shape, [&](const auto& size) { return size && size->Axes().contains(axis); });
      if (uses > 1 || uses != std::ssize(spec.PositionsOf(axis))) {
        return absl::StrCat("'", spec.name, "' is ", spec.ToString(),
                            ", which does not divide into rows along ", axis);
      }
    }
  }
  return OutputObstacle(analysis, interface, axis);
}

void ChooseRowAxis(const WorkingGraph& working, const Analysis& analysis,
                   const Interface& interface, std::vector<std::string> candidates,
                   manifest::Batching& batching) {
  // Inputs without the axis must be identical for requests to merge, so the fewer the better.
  std::ranges::stable_sort(candidates, {}, [&](const std::string& axis) {
    return std::ranges::count_if(
        interface.inputs, [&](const ValueSpec& input) { return input.PositionsOf(axis).empty(); });
  });
  const auto obstacle_to = [&](const std::string& axis) {
    return RowObstacle(working, analysis, interface, axis);
  };
  const auto safe = std::ranges::find_if_not(
      candidates, [&](const std::string& axis) { return obstacle_to(axis).has_value(); });
  if (safe == candidates.end()) {
    const std::string why =
        candidates.empty() ? "no axis is left for rows" : Present(obstacle_to(candidates.front()));
    batching.add_reasons("no merging: " + why);
    return;
  }
  batching.set_row_axis(*safe);
  batching.set_never_split(working.limits_relied_on.contains(*safe));
  batching.add_reasons(absl::StrCat("merges along ", *safe, ": no operator mixes its rows"));
}

// The extents in which padding has moved real elements to other places, as it does when a new key
// is appended to a padded cache. Each is given with the hazard that moved them.
using Displaced = std::vector<std::pair<DimExpr, const Hazard*>>;

// The hazard, if any, of an operator that moves elements: the node itself, or one in its bodies.
const Hazard* MoveWithin(const Node& node, const std::map<std::string, const Hazard*>& hazards) {
  const Hazard* found = nullptr;
  const auto look_at = [&](const Node& part) {
    if (OnlyMovesData(part) && !IsOp(part, {"Pad"}) && hazards.contains(part.name()))
      found = hazards.at(part.name());
  };
  look_at(node);
  for (const Graph* body : Subgraphs(node)) ForEachNode(*body, look_at);
  return found;
}

// For each value that has such extents along `axis`.
std::map<std::string, Displaced> DisplacedValues(const WorkingGraph& working,
                                                 const Analysis& analysis,
                                                 const std::string& axis) {
  std::map<std::string, const Hazard*> hazards;
  for (const Hazard& hazard : analysis.hazards) {
    const bool moves = hazard.kind == Hazard::Kind::kMixes || hazard.kind == Hazard::Kind::kLeaks;
    if (hazard.axis == axis && moves) hazards.try_emplace(hazard.node, &hazard);
  }
  const auto extents_along_axis = [&](const std::string& name) {
    std::vector<DimExpr> sizes;
    for (const Extent& extent : analysis.Of(name).shape.value_or(Extents())) {
      if (extent.size.Axes().contains(axis)) sizes.push_back(extent.size);
    }
    return sizes;
  };
  std::map<std::string, Displaced> values;
  for (const Node& node : working.graph().node()) {
    const Hazard* moved_here = MoveWithin(node, hazards);
    Displaced inherited;
    std::vector<DimExpr> read_extents;
    for (const std::string& read : ReadsOf(node)) {
      std::ranges::copy(values[read], std::back_inserter(inherited));
      std::ranges::copy(extents_along_axis(read), std::back_inserter(read_extents));
    }
    for (const std::string& output : node.output()) {
      for (const DimExpr& size : extents_along_axis(output)) {
        const auto same = std::ranges::find(inherited, size, &Displaced::value_type::first);
        const bool is_derived = std::ranges::count(read_extents, size) == 0;
        if (moved_here != nullptr) {
          values[output].emplace_back(size, moved_here);
        } else if (same != inherited.end()) {
          values[output].push_back(*same);
        } else if (is_derived && !inherited.empty()) {
          values[output].emplace_back(size, inherited.front().second);
        }
      }
    }
  }
  return values;
}

absl::Status Accept(const WorkingGraph& working, const Analysis& analysis,
                    const Interface& interface, const std::string& axis, double value,
                    manifest::Batching& batching) {
  std::map<std::string, Displaced> displaced = DisplacedValues(working, analysis, axis);
  for (const ValueSpec& output : interface.outputs) {
    if (displaced[output.name].empty()) continue;
    return InvalidArgument(Setting::kAcceptedPadding, " ", axis, ": the output '", output.name,
                           "' could not be cropped rightly, because ",
                           Explain(*displaced[output.name].front().second, working), ". Without ",
                           Setting::kAcceptedPadding, ", Seam pads this axis exactly");
  }
  batching.add_reasons(absl::StrCat("pads ", axis, ": with ", value, ", accepted by ",
                                    Setting::kAcceptedPadding,
                                    " although it may change the answers"));
  manifest::PaddedAxis& padded = *batching.add_padded_axes();
  padded.set_axis(axis);
  padded.set_basis(manifest::PaddedAxis::ACCEPTED);
  for (const ValueSpec& input : interface.inputs) {
    if (input.PositionsOf(axis).empty()) continue;
    manifest::Fill& fill = *padded.add_fills();
    fill.set_input(input.name);
    fill.set_value(value);
  }
  return absl::OkStatus();
}

}  // namespace

std::optional<std::string> ObstacleToBatching(const Interface& interface) {
  if (interface.axes.empty()) return "the inputs have no variable axis";
  for (const auto* specs : {&interface.inputs, &interface.outputs}) {
    for (const ValueSpec& spec : *specs) {
      if (spec.sequence || spec.optional)
        return absl::StrCat("'", spec.name, "' is not a plain tensor");
    }
  }
  return std::nullopt;
}

absl::StatusOr<manifest::Batching> DecideMerging(const WorkingGraph& working,
                                                 const Analysis& analysis,
                                                 const Interface& interface,
                                                 const std::vector<std::string>& axes,
                                                 const std::map<std::string, double>& accepted) {
  manifest::Batching batching;
  if (const std::optional<std::string> obstacle = ObstacleToBatching(interface)) {
    batching.add_reasons("no merging or padding: " + *obstacle);
    return batching;
  }
  std::vector<std::string> candidates = axes;
  if (working.only_row_axis) {
    std::erase_if(candidates,
                  [&](const std::string& axis) { return axis != working.only_row_axis; });
  } else if (std::ranges::any_of(candidates, IsNamedLikeBatch)) {
    std::erase_if(candidates, std::not_fn(IsNamedLikeBatch));
  }
  std::erase_if(candidates, [&](const std::string& axis) { return accepted.contains(axis); });
  ChooseRowAxis(working, analysis, interface, std::move(candidates), batching);
  for (const auto& [axis, value] : accepted)
    SEAM_RETURN_IF_ERROR(Accept(working, analysis, interface, axis, value, batching));
  return batching;
}

std::string Explain(const Hazard& hazard, const WorkingGraph& working) {
  std::string op;
  ForEachNode(working.graph(), [&](const Node& node) {
    if (node.name() == hazard.node) op = node.op_type();
  });
  return absl::StrCat(op, " '", working.OriginalNode(hazard.node), "' ", hazard.why, " ",
                      hazard.axis);
}

}  // namespace seam
