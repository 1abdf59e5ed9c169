#include "runtime/graph/partition/placement.h"

#include <algorithm>
#include <utility>

#include "runtime/base/check.h"
#include "runtime/graph/ir/host_step.h"
#include "runtime/graph/partition/exact_nodes.h"
#include "runtime/graph/shapes/control_flow_rules.h"

namespace seam {
namespace {

bool HasKnownTypes(const Node& node, const Analysis& analysis) {
  return std::ranges::all_of(node.output(), [&](const std::string& name) {
    return name.empty() || analysis.Of(name).dtype != DType::kUnknown;
  });
}

}  // namespace

bool RunsWhole(const Node& node, const WorkingGraph& working, const Analysis& analysis,
               const PackOptions& options) {
  return !HasKnownTypes(node, analysis) || std::ranges::count(options.on_cpu, node.op_type()) > 0 ||
         std::ranges::count(options.on_cpu, working.OriginalNode(node.name())) > 0;
}

absl::StatusOr<Placement> Placement::Create(const WorkingGraph& working, const Analysis& analysis,
                                            const PackOptions& options,
                                            std::map<std::string, std::string> rejected) {
  Placement placement(working, analysis, *options.target);
  placement.rejected_ = std::move(rejected);
  placement.exposes_all_ = options.expose_all;
  placement.omits_rewrites_ = options.omitted.operator_rewrites;
  for (const auto& constant : working.graph().initializer())
    placement.initializers_.insert(constant.name());
  SEAM_RETURN_IF_ERROR(placement.ResolveOverrides(options));
  // A model that stays whole keeps its own shape arithmetic, which the runtime's fusions look for.
  placement.rebuilds_sizes_ = !options.target->is_cpu() ||
                              std::ranges::any_of(working.graph().node(), [&](const Node& node) {
                                return IsControlFlow(node, working.opset());
                              });
  // To rebuild a size, a segment might take in a whole cache for its shape alone.
  ForEachNode(working.graph(), [&](const Node& node) {
    if (ReadHostStep(node).value_or(manifest::Step()).has_call()) placement.rebuilds_sizes_ = false;
  });
  if (!options.target->is_cpu())
    placement.exact_nodes_ = NodesThatComputeIndices(working, analysis);
  placement.PlaceGraph(working.graph());
  return placement;
}

absl::Status Placement::ResolveOverrides(const PackOptions& options) {
  std::set<std::string> unmatched_nodes(options.on_cpu.begin(), options.on_cpu.end());
  std::set<std::string> unmatched_cuts(options.cuts.begin(), options.cuts.end());
  ForEachNode(working_.graph(), [&](const Node& node) {
    for (const std::string& name : {node.op_type(), working_.OriginalNode(node.name())}) {
      if (std::ranges::count(options.on_cpu, name) == 0) continue;
      forced_to_cpu_.insert(&node);
      unmatched_nodes.erase(name);
    }
    for (const std::string& output : node.output()) {
      for (const std::string& name : {output, working_.OriginalValue(output)}) {
        if (std::ranges::count(options.cuts, name) == 0) continue;
        cuts_.insert(output);
        unmatched_cuts.erase(name);
      }
    }
  });
  if (!unmatched_nodes.empty()) {
    return InvalidArgument(Setting::kCpuNodes, " ", *unmatched_nodes.begin(),
                           ": the simplified model has no such node or operator");
  }
  if (!unmatched_cuts.empty()) {
    return InvalidArgument(Setting::kCuts, " ", *unmatched_cuts.begin(),
                           ": no node of the simplified model computes such a tensor");
  }
  return absl::OkStatus();
}

void Placement::PlaceGraph(const Graph& graph) {
  for (const Node& node : graph.node()) {
    for (const std::string& output : node.output()) producers_[output] = &node;
    Placed& placed = placed_[&node];
    placed.node = &node;
    PlaceNode(placed, /*nested=*/&graph != &working_.graph());
    if (placed.place != Place::kHost) continue;
    for (const std::string& input : node.input()) NeedOnHost(input);
    for (const Graph* body : Subgraphs(node)) PlaceGraph(*body);
  }
  producers_.erase("");
  for (const auto& output : graph.output()) NeedOnHost(output.name());
}

void Placement::PlaceNode(Placed& placed, bool nested) {
  const Node& node = *placed.node;
  const auto all_outputs = [&](auto holds) {
    return std::ranges::all_of(
        node.output(), [&](const std::string& name) { return name.empty() || holds(name); });
  };
  if (const std::optional<manifest::Step> step = ReadHostStep(node)) {
    placed.place = Place::kHost;
    for (const std::string& axis : step->repad().binds()) axis_carriers_[axis] = node.output(0);
  } else if (nested && IsOp(node, {"Identity"})) {
    placed.place = Place::kAlias;
  } else if (Subgraphs(node).empty() &&
             all_outputs([&](const std::string& name) { return IsRebuilt(name); })) {
    placed.place = Place::kEverywhere;
  } else if (forced_to_cpu_.contains(&node)) {
    placed.reason = absl::StrCat(Setting::kCpuNodes, " asks for it");
  } else if (working_.cpu_nodes.contains(node.name())) {
    placed.reason = working_.cpu_nodes.at(node.name());
  } else if (IsControlFlow(node, working_.opset()) && !HasKnownTypes(node, analysis_)) {
    placed.reason = "it carries a type that only ONNX Runtime has";
  } else if (IsControlFlow(node, working_.opset())) {
    placed.place = Place::kHost;
  } else if (exact_nodes_.contains(&node) || ContinuesIndexOnCpu(node)) {
    placed.reason = "it computes an index or a count, which must be exact";
  } else if (!target_.is_cpu()) {
    absl::StatusOr<Lowered> lowered = LowerForDevice(node);
    if (!lowered.ok()) {
      placed.reason = std::string(lowered.status().message());
      placed.is_refused_by_table = placed.reason.starts_with(target_.name);
      return;
    }
    placed.lowered = *std::move(lowered);
    const bool dataless = all_outputs(
        [&](const std::string& name) { return !analysis_.Of(name).from_data && !IsCut(name); });
    placed.place = dataless ? Place::kEverywhere : Place::kDevice;
  }
}

// Its inputs may lie beyond the 32 bits that a device's port has, as a Cast of infinity does.
bool Placement::ContinuesIndexOnCpu(const Node& node) {
  const InferredType& result = NodeView(node, working_.opset(), analysis_).Out();
  if (target_.is_cpu() || result.from_data || !IsInteger(result.dtype)) return false;
  return std::ranges::any_of(node.input(), [&](const std::string& input) {
    const Placed* producer = ProducerOf(input);
    return producer != nullptr && producer->place == Place::kCpu && !IsRebuilt(input);
  });
}

absl::StatusOr<Lowered> Placement::LowerForDevice(const Node& node) const {
  SEAM_RETURN_IF_ERROR(CheckFitForDevice(node));
  SEAM_ASSIGN_OR_RETURN(Lowered lowered, Lower(node, working_.opset(), analysis_, target_));
  if (omits_rewrites_ && !lowered.rewrite.empty()) {
    return absl::UnimplementedError(
        "the device would need it rewritten, and the rewrites failed the check");
  }
  for (const Node& part : lowered.fragment.nodes) {
    if (rejected_.contains(part.name())) return absl::UnimplementedError(rejected_.at(part.name()));
  }
  return lowered;
}

absl::Status Placement::CheckFitForDevice(const std::string& name, absl::string_view role) const {
  const InferredType& inferred = analysis_.Of(name);
  if (name.empty() || (inferred.IsConstant() && inferred.IsTensor())) return absl::OkStatus();
  if (inferred.sequence || inferred.optional)
    return absl::UnimplementedError("sequences and optionals stay on the host");
  if (!inferred.HasKnownShape())
    return absl::UnimplementedError(
        absl::StrCat("the shape of its ", role, " is known only at run time"));
  if (CountOf(inferred.extents()) == 0)
    return absl::UnimplementedError("empty tensors stay on the host");
  return absl::OkStatus();
}

absl::Status Placement::CheckFitForDevice(const Node& node) const {
  if (IsRandom(node, analysis_)) return absl::UnimplementedError("it is random");
  if (std::cmp_greater(node.input_size(), target_.max_inputs) ||
      std::cmp_greater(node.output_size(), target_.max_outputs)) {
    return absl::UnimplementedError("it has more inputs or outputs than a segment may");
  }
  for (const std::string& name : node.input())
    SEAM_RETURN_IF_ERROR(CheckFitForDevice(name, "input"));
  for (const std::string& name : node.output())
    SEAM_RETURN_IF_ERROR(CheckFitForDevice(name, "result"));
  // A device gives junk for a bad index, and the host can check only lookups in a table of fixed
  // size.
  const NodeView view(node, working_.opset(), analysis_);
  const bool looks_up =
      IsOp(node, {"Gather", "GatherElements"}) && view.StaticSize(0, view.Axis(0)) > 0;
  const auto source = producers_.find(view.In(1).origin);
  const bool is_supplied = source != producers_.end() && IsHostStep(*source->second) &&
                           Present(ReadHostStep(*source->second)).has_supply();
  if (!looks_up && !is_supplied &&
      IsOp(node,
           {"Gather", "GatherElements", "GatherND", "Scatter", "ScatterElements", "ScatterND"}) &&
      view.In(1).from_data) {
    return absl::UnimplementedError("the host could not check its indices");
  }
  return absl::OkStatus();
}

void Placement::NeedOnHost(const std::string& name) {
  const std::string& value = Resolve(name);
  Placed* producer = value.empty() ? nullptr : ProducerOf(value);
  if (producer != nullptr && producer->place == Place::kEverywhere && !IsRebuilt(value)) {
    producer->MoveToCpu("it computes only on shapes and constants");
  }
}

Placed* Placement::ProducerOf(const std::string& name) {
  const auto found = producers_.find(name);
  return found == producers_.end() ? nullptr : &Of(*found->second);
}

const std::string& Placement::Resolve(const std::string& name) {
  const Placed* producer = ProducerOf(name);
  return producer != nullptr && producer->place == Place::kAlias ? Resolve(producer->node->input(0))
                                                                 : name;
}

void Placement::AddSources(const std::string& name, std::set<std::string>& sources) {
  const std::string& value = Resolve(name);
  if (value.empty() || IsInitializer(value)) return;
  if (IsRebuilt(value)) {
    // No input of the model has an inner axis, so its size is read off the value that binds it.
    for (const DimExpr& size : Present(analysis_.Of(value).sizes)) {
      for (const std::string& axis : size.Axes()) {
        if (axis_carriers_.contains(axis)) sources.insert(axis_carriers_.at(axis));
      }
    }
    return;
  }
  const Placed* producer = ProducerOf(value);
  if (producer == nullptr || producer->place != Place::kEverywhere) {
    sources.insert(value);
    return;
  }
  if (!sources_.contains(producer->node)) {
    std::set<std::string> own;
    for (const std::string& input : producer->node->input()) AddSources(input, own);
    sources_[producer->node] = std::move(own);
  }
  sources.insert(sources_[producer->node].begin(), sources_[producer->node].end());
}

}  // namespace seam
