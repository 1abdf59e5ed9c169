#include "runtime/pack/outline.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "runtime/base/status.h"
#include "runtime/graph/outline/cache_rewrites.h"
#include "runtime/graph/outline/node_roles.h"
#include "runtime/graph/outline/region.h"
#include "runtime/graph/outline/split_region.h"
#include "runtime/graph/partition/placement.h"
#include "runtime/graph/passes/passes.h"
#include "runtime/graph/shapes/control_flow_rules.h"
#include "runtime/graph/shapes/multiply_adds.h"

namespace seam {
namespace {

using Nodes = std::vector<const Node*>;

// The CPU needs no buckets, but a cache that is padded keeps its layout from one trip to the next.
std::vector<int64_t> CacheBucketsForCpu() {
  std::vector<int64_t> buckets;
  for (int64_t size = 16; size <= (1 << 16); size *= 2)
    buckets.insert(buckets.end(), {size, size * 3 / 2});
  return buckets;
}

// Whether or not the whole model keeps its rows apart.
std::string LikelyRowAxis(const BatchedModel& model) {
  if (!model.manifest.batching().row_axis().empty()) return model.manifest.batching().row_axis();
  const auto named = std::ranges::find_if(model.axes.names(), IsNamedLikeBatch);
  if (named != model.axes.names().end()) return *named;
  for (const ValueSpec& input : model.interface.inputs) {
    if (input.shape.size() > 1) return input.shape.front().value_or(0).AsAxis().value_or("");
  }
  return "";
}

RegionCutter::KnownAxes KnownAxesOf(const BatchedModel& model, const PackOptions& options) {
  RegionCutter::KnownAxes axes{.buckets = LikelyBuckets(model, *options.target),
                               .other_buckets = model.axes.carried_buckets()};
  axes.other_buckets.insert(model.axes.inner_buckets().begin(), model.axes.inner_buckets().end());
  // Each layer's cache would otherwise have a length of its own.
  if (!model.working.growing_axes.empty()) axes.renamed = model.axes.namesakes();
  return axes;
}

// A region that has become a callee, and what takes its place.
struct OutlinedRegion {
  BatchedModel callee;
  Fragment caller;
};

class Outliner {
 public:
  Outliner(const PackOptions& options, BatchedModel& model)
      : options_(options),
        model_(model),
        whole_(model.working),
        analysis_(model.working.Analyze()),
        row_axis_(LikelyRowAxis(model)),
        cutter_(whole_, analysis_, KnownAxesOf(model, options)),
        outer_(EmptyLike(whole_)) {}

  // Returns false if the model is better left whole.
  absl::StatusOr<bool> Run() {
    std::map<const Node*, Node> rewritten;
    for (const Node& node : whole_.graph().node()) {
      SEAM_ASSIGN_OR_RETURN(std::optional<Node> outlined, OutlineBodies(node));
      if (outlined) rewritten[&node] = *std::move(outlined);
    }
    if (rewritten.empty() && whole_.growing_axes.empty()) return false;
    Nodes stretch;
    for (const Node& node : whole_.graph().node()) {
      if (!rewritten.contains(&node)) {
        stretch.push_back(&node);
        continue;
      }
      SEAM_ASSIGN_OR_RETURN(
          const bool is_done,
          AddRegion(std::exchange(stretch, {}), whole_.graph(), "before", outer_.graph()));
      if (!is_done) return false;
      *outer_.graph().add_node() = std::move(rewritten.at(&node));
    }
    SEAM_ASSIGN_OR_RETURN(
        const bool is_done,
        AddRegion(stretch, whole_.graph(), rewritten.empty() ? "step" : "after", outer_.graph()));
    return is_done && !callees_.empty();
  }

  // For after Run has returned true.
  void ReplaceModel() && {
    Graph& graph = outer_.graph();
    *graph.mutable_input() = whole_.graph().input();
    *graph.mutable_output() = whole_.graph().output();
    for (onnx::TensorProto& constant : *model_.working.graph().mutable_initializer())
      AddConstant(std::move(constant));
    outer_.analysis_options.derived_sizes = whole_.analysis_options.derived_sizes;
    outer_.growing_axes = whole_.growing_axes;
    outer_.rewrites = whole_.rewrites;
    SortNodes(outer_);
    DropDead(outer_);

    manifest::Batching batching;
    batching.set_row_axis(row_axis_);
    batching.set_never_split(whole_.limits_relied_on.contains(row_axis_));
    batching.set_oversize_on_cpu(options_.oversize_on_cpu);
    for (const BatchedModel& callee : callees_) {
      for (const std::string& reason : callee.manifest.batching().reasons())
        batching.add_reasons(absl::StrCat(callee.manifest.name(), ": ", reason));
      model_.has_expansions = model_.has_expansions || callee.has_expansions;
      model_.padding.has_padding_masks |= callee.padding.has_padding_masks;
      model_.padding.has_attention_masks |= callee.padding.has_attention_masks;
    }
    model_.interface.buckets = LikelyBuckets(model_, *options_.target);
    *model_.manifest.mutable_batching() = std::move(batching);
    model_.working = std::move(outer_);
    model_.callees = std::move(callees_);
  }

 private:
  bool IsHeavyNode(const Node* node) const { return IsHeavy(*node, whole_.opset(), analysis_); }

  void AddConstant(onnx::TensorProto constant) {
    if (constants_.insert(constant.name()).second)
      *outer_.graph().add_initializer() = std::move(constant);
  }

  // The same Loop or If with calls in its bodies, if it is one to outline.
  absl::StatusOr<std::optional<Node>> OutlineBodies(const Node& node) {
    if (!IsOp(node, {"If", "Loop"}) || !IsHeavyNode(&node) ||
        RunsWhole(node, whole_, analysis_, options_))
      return std::nullopt;
    if (IsOp(node, {"Loop"})) return OutlineLoop(node);
    if (analysis_.Of(node.input(0)).origin != model_.sequences.decoder().has_past())
      return std::nullopt;
    Node outlined = node;
    for (onnx::AttributeProto& attribute : *outlined.mutable_attribute()) {
      const Graph& branch = FindAttribute(node, attribute.name())->g();
      attribute.mutable_g()->clear_node();
      const char* name = attribute.name() == "then_branch" ? "step" : "first";
      SEAM_ASSIGN_OR_RETURN(const bool is_done, AddRegion(Nodes(branch.node().pointer_begin(),
                                                                branch.node().pointer_end()),
                                                          branch, name, *attribute.mutable_g()));
      if (!is_done) return std::nullopt;
    }
    return outlined;
  }

  absl::StatusOr<std::optional<Node>> OutlineLoop(const Node& loop) {
    const bool may_grow = !FindAppendedPositions(loop, whole_.opset(), analysis_).empty();
    const bool is_counted =
        CertainTrips(NodeView(loop, whole_.opset(), analysis_), analysis_).has_value();
    if (!may_grow && (is_counted || !CouldMerge())) return std::nullopt;
    SEAM_ASSIGN_OR_RETURN(std::optional<OutlinedRegion> body,
                          MakeCallee(cutter_.CutBody(loop), "step", /*is_in_loop=*/true));
    if (!body) return std::nullopt;
    const BatchedModel& step = body->callee;
    const bool merges = CouldMerge() && step.manifest.batching().row_axis() == row_axis_;
    const bool grows = !step.working.growing_axes.empty();
    const bool gains = options_.target->is_cpu()
                           ? merges && (grows || (!is_counted && IsWorthACall(step)))
                           : grows || (merges && !is_counted);
    if (!gains && !options_.outlines_any_loop) return std::nullopt;
    Node outlined = loop;
    Graph& graph = *Subgraphs(outlined).front();
    graph.clear_node();
    Adopt(*std::move(body), graph);
    return outlined;
  }

  bool CouldMerge() const {
    if (row_axis_.empty()) return false;
    const Buckets buckets = LikelyBuckets(model_, *options_.target);
    return !buckets.contains(row_axis_) || buckets.at(row_axis_).back() > 1;
  }

  // A call takes some tens of microseconds, which a trip on the CPU must outweigh.
  static bool IsWorthACall(const BatchedModel& step) {
    constexpr double kFewestMultiplyAdds = 1e5;
    AxisSizes one_row;
    for (const std::string& axis : step.axes.names()) one_row[axis] = 1;
    const Analysis analysis = Analysis::OfModel(step.working.model, step.working.analysis_options);
    double total = 0;
    ForEachNode(step.working.graph(), [&](const Node& node) {
      total += CountMultiplyAdds(NodeView(node, step.working.opset(), analysis), analysis, one_row)
                   .value_or(0);
    });
    return total >= kFewestMultiplyAdds;
  }

  // The values of the nodes that the rest of their graph reads or returns.
  static std::vector<std::string> OutputsOf(const Nodes& nodes, const Graph& graph) {
    const std::set<const Node*> inside(nodes.begin(), nodes.end());
    std::set<std::string> read;
    for (const auto& output : graph.output()) read.insert(output.name());
    for (const Node& node : graph.node()) {
      if (inside.contains(&node)) continue;
      for (const std::string& name : ReadsOf(node)) read.insert(name);
    }
    std::vector<std::string> outputs;
    for (const Node* node : nodes) {
      for (const std::string& name : node->output()) {
        if (!name.empty() && read.contains(name)) outputs.push_back(name);
      }
    }
    return outputs;
  }

  // Adds some nodes of `source` to `graph`, as a call if they have heavy work. Returns false if
  // that cannot be made one.
  absl::StatusOr<bool> AddRegion(const Nodes& nodes, const Graph& source, const std::string& name,
                                 Graph& graph) {
    if (std::ranges::none_of(nodes, [&](const Node* node) { return IsHeavyNode(node); })) {
      for (const Node* node : nodes) *graph.add_node() = *node;
      return true;
    }
    SEAM_ASSIGN_OR_RETURN(
        std::optional<OutlinedRegion> region,
        MakeCallee(cutter_.Cut(nodes, OutputsOf(nodes, source)), name, /*is_in_loop=*/false));
    if (!region) return false;
    Adopt(*std::move(region), graph);
    return true;
  }

  void Adopt(OutlinedRegion region, Graph& graph) {
    for (Node& node : region.caller.nodes) *graph.add_node() = std::move(node);
    for (onnx::TensorProto& constant : region.caller.constants) AddConstant(std::move(constant));
    outer_.original_nodes.insert(region.callee.working.original_nodes.begin(),
                                 region.callee.working.original_nodes.end());
    callees_.push_back(std::move(region.callee));
  }

  std::string UnusedName(const std::string& wanted) const {
    const auto is_taken = [&](const BatchedModel& callee) {
      return callee.manifest.name() == wanted;
    };
    return std::ranges::any_of(callees_, is_taken) ? absl::StrCat(wanted, "_", callees_.size())
                                                   : wanted;
  }

  // The whole model has had all that concerns its inputs and outputs.
  PackOptions OptionsForPart(bool oversize_on_cpu) const {
    return {.target = options_.target,
            .oversize_on_cpu = oversize_on_cpu,
            .on_cpu = options_.on_cpu,
            .check = false,
            .omitted = options_.omitted};
  }

  std::optional<SplitRegion> Split(Region& region, const SplitOptions& how) {
    region.working.replacements = outer_.replacements;
    // The caller takes any size, so nothing may be decided by the buckets yet.
    WorkingGraph working =
        SimplifyPart(std::move(region.working), {}, OptionsForPart(true)).working;
    for (const auto rewrite : {DropIdleSlices, ScatterBySelecting, MultiplyCachesInParts}) {
      rewrite(working);
      RunPasses(kSimplifyingPasses, working);
    }
    return SplitOffCore(working, how);
  }

  absl::StatusOr<std::optional<OutlinedRegion>> MakeCallee(std::optional<Region> region,
                                                           const std::string& name,
                                                           bool is_in_loop) {
    if (!region) return std::nullopt;
    const auto& positions = model_.sequences.decoder().positions();
    const SplitOptions how{.callee = UnusedName(name),
                           .row_axis = HasAxis(region->working.graph(), row_axis_) ? row_axis_ : "",
                           .exact_inputs = {positions.begin(), positions.end()},
                           .repeats = name == "step"};
    std::optional<SplitRegion> split = Split(*region, how);
    if (!split) return std::nullopt;
    const bool is_for_cpu = options_.target->is_cpu();
    if (is_for_cpu) {
      for (const std::string& axis : split->core.growing_axes)
        region->buckets.try_emplace(axis, CacheBucketsForCpu());
    }
    const PackOptions options =
        OptionsForPart(options_.oversize_on_cpu || is_in_loop || is_for_cpu);
    SimplifiedModel core = SimplifyPart(std::move(split->core), region->buckets, options);
    outer_.replacements = core.working.replacements;
    const auto lacks_buckets = [&](const std::string& axis) {
      return region->own_axes.contains(axis) && !region->buckets.contains(axis);
    };
    if (!is_for_cpu && std::ranges::any_of(core.axes.names(), lacks_buckets)) return std::nullopt;
    SEAM_ASSIGN_OR_RETURN(BatchedModel callee, PlanMerging(std::move(core), options));
    SEAM_RETURN_IF_ERROR(PlanPadding(options, callee));
    callee.manifest.set_name(how.callee);
    return OutlinedRegion{std::move(callee), std::move(split->caller)};
  }

  static bool HasAxis(const Graph& graph, const std::string& axis) {
    const std::string text = DimExpr::Axis(axis).ToString();
    return std::ranges::any_of(graph.input(), [&](const onnx::ValueInfoProto& input) {
      return std::ranges::count(input.type().tensor_type().shape().dim(), text,
                                &onnx::TensorShapeProto::Dimension::dim_param) > 0;
    });
  }

  const PackOptions& options_;
  BatchedModel& model_;
  const WorkingGraph& whole_;
  const Analysis analysis_;
  const std::string row_axis_;
  const RegionCutter cutter_;
  WorkingGraph outer_;
  std::set<std::string> constants_;  // Those that `outer_` has.
  std::vector<BatchedModel> callees_;
};

}  // namespace

absl::StatusOr<bool> OutlineCalls(const PackOptions& options, BatchedModel& model) {
  constexpr int kFirstOpset = 11;
  const auto is_loop = [](const Node& node) { return IsOp(node, {"Loop"}); };
  const bool may_gain = !model.working.growing_axes.empty() ||
                        std::ranges::any_of(model.working.graph().node(), is_loop);
  if (!may_gain || options.omitted.outlining || options.expose_all ||
      !options.accepted_padding.empty() || model.working.opset() < kFirstOpset)
    return false;
  Outliner outliner(options, model);
  SEAM_ASSIGN_OR_RETURN(const bool is_outlined, outliner.Run());
  if (is_outlined) std::move(outliner).ReplaceModel();
  return is_outlined;
}

}  // namespace seam
