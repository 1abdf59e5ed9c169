#include "runtime/graph/outline/node_roles.h"

#include <algorithm>
#include <ranges>
#include <vector>

#include "runtime/graph/outline/cache_rewrites.h"
#include "runtime/graph/shapes/multiply_adds.h"

namespace seam {

bool IsHeavy(const Node& node, int opset, const Analysis& analysis) {
  for (const Graph* body : Subgraphs(node)) {
    const auto is_heavy = [&](const Node& inner) { return IsHeavy(inner, opset, analysis); };
    if (std::ranges::any_of(body->node(), is_heavy)) return true;
  }
  const NodeView view(node, opset, analysis);
  // Rotary embeddings multiply positions by frequencies so.
  const bool is_outer_product = IsOp(node, {"MatMul"}) && !view.In(0).from_data &&
                                view.Rank(0) > 0 && view.StaticSize(0, -1) == 1;
  return SumsProducts(node.op_type()) && view.Out().from_data && !is_outer_product;
}

NodeRoles::NodeRoles(const WorkingGraph& region, const Analysis& analysis,
                     const std::string& row_axis, const std::set<std::string>& exact_inputs)
    : region_(region), analysis_(analysis), row_axis_(row_axis) {
  for (const Hazard& hazard : analysis.hazards) {
    if (hazard.axis == row_axis && hazard.forbids_merging()) mixing_nodes_.insert(hazard.node);
  }
  FindHead(exact_inputs);
  FindCore();
}

bool NodeRoles::GivesOnlySizes(const Node& node) const {
  return std::ranges::all_of(node.output(), [&](const std::string& name) {
    return name.empty() || analysis_.Of(name).HasKnownSizes();
  });
}

bool NodeRoles::HasRows(const std::string& value) const {
  return analysis_.Of(value).ShapeAxes().contains(row_axis_);
}

bool NodeRoles::DependsOnGrowth(const std::string& value) const {
  const InferredType& inferred = analysis_.Of(value);
  AxisSet axes = inferred.ShapeAxes();
  for (const DimExpr& size : inferred.sizes.value_or(std::vector<DimExpr>()))
    axes.merge(size.Axes());
  return std::ranges::any_of(
      axes, [&](const std::string& axis) { return region_.growing_axes.contains(axis); });
}

// Where(mask, 0, -inf) stays beside its softmax, where the padding rules know it for a mask.
bool NodeRoles::IsConstantOfMask(const Node& node) const {
  if (!IsOp(node, {"Where"}) || !HasRows(node.output(0)) ||
      !analysis_.Of(node.input(1)).IsConstant() || !analysis_.Of(node.input(2)).IsConstant())
    return false;
  return std::ranges::none_of(region_.graph().node(), [&](const Node& reader) {
    return std::ranges::count(reader.input(), node.output(0)) > 0 && !GivesOnlySizes(reader) &&
           (reader.output().empty() || IsOfHead(reader.output(0)));
  });
}

void NodeRoles::FindHead(const std::set<std::string>& exact_inputs) {
  for (const auto& input : region_.graph().input()) {
    const std::string& name = input.name();
    const bool has_derived_size = std::ranges::any_of(
        analysis_.Of(name).extents(),
        [](const Extent& extent) { return !extent.size.constant() && !extent.size.AsAxis(); });
    const bool is_mask = has_derived_size && DependsOnGrowth(name);
    const bool lacks_rows = !row_axis_.empty() && !HasRows(name);
    const bool starts_head = lacks_rows || is_mask || exact_inputs.contains(name);
    (starts_head ? head_values_ : data_values_).insert(name);
  }
  for (const Node& node : region_.graph().node()) {
    if (GivesOnlySizes(node)) continue;
    const std::vector<std::string> reads = ReadsOf(node);
    const auto is_data = [&](const std::string& name) { return data_values_.contains(name); };
    const auto differs = [&](const std::string& name) {
      return IsOfHead(name) || DependsOnGrowth(name);
    };
    if (std::ranges::any_of(reads, is_data) || IsHeavy(node, region_.opset(), analysis_)) {
      data_values_.insert(node.output().begin(), node.output().end());
    } else if (std::ranges::any_of(reads, differs) || IsRandom(node, analysis_)) {
      head_values_.insert(node.output().begin(), node.output().end());
    }
    data_values_.erase("");
    head_values_.erase("");
  }
  for (const Node& node : region_.graph().node()) {
    if (!IsConstantOfMask(node) || head_values_.erase(node.output(0)) == 0) continue;
    data_values_.insert(node.output(0));
  }
}

bool NodeRoles::CanFollowCore(const Node& node, const std::set<std::string>& core_values) const {
  const NodeView view(node, region_.opset(), analysis_);
  if (!Subgraphs(node).empty() || mixing_nodes_.contains(node.name()) || GivesOnlySizes(node) ||
      AxisOfAppending(view, region_) || IsRandom(node, analysis_))
    return false;
  bool reads_core = false;
  for (const std::string& input : node.input()) {
    if (core_values.contains(input)) {
      reads_core = true;
    } else if (IsOfHead(input) || data_values_.contains(input) || DependsOnGrowth(input)) {
      return false;
    }
  }
  return reads_core && std::ranges::all_of(node.output(), [&](const std::string& name) {
           return name.empty() ||
                  (analysis_.Of(name).IsTensor() && analysis_.Of(name).HasKnownShape());
         });
}

void NodeRoles::FindCore() {
  std::set<std::string> read_by_core;
  for (const Node& node : std::views::reverse(region_.graph().node())) {
    const auto is_needed = [&](const std::string& name) {
      return data_values_.contains(name) && read_by_core.contains(name);
    };
    if (!IsHeavy(node, region_.opset(), analysis_) &&
        std::ranges::none_of(node.output(), is_needed))
      continue;
    core_.insert(&node);
    for (const std::string& name : ReadsOf(node)) read_by_core.insert(name);
  }
  std::set<std::string> core_values;
  for (const Node& node : region_.graph().node()) {
    if (!IsInCore(node) && !CanFollowCore(node, core_values)) continue;
    core_.insert(&node);
    core_values.insert(node.output().begin(), node.output().end());
    core_values.erase("");
  }
}

}  // namespace seam
