#include "runtime/graph/partition/steps.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "runtime/base/check.h"
#include "runtime/graph/ir/host_step.h"
#include "runtime/graph/partition/moves.h"
#include "runtime/graph/partition/segment_graph.h"

namespace seam {
namespace {

template <typename T>
using RepeatedOf = google::protobuf::RepeatedPtrField<T>;

absl::Status DescribeValue(const WorkingGraph& working, const Analysis& analysis,
                           const std::string& name, manifest::ValueInfo& info) {
  const InferredType& inferred = analysis.Of(name);
  if (inferred.dtype == DType::kUnknown) {
    return absl::UnimplementedError(
        absl::StrCat("'", working.OriginalValue(name),
                     "' is a map, or has 8-bit float, 4-bit or complex elements. "
                     "Such a value cannot be an input or output of a model or of a step"));
  }
  info.set_name(name);
  if (working.OriginalValue(name) != name) info.set_original_name(working.OriginalValue(name));
  info.set_type(std::string(NameOf(inferred.dtype)));
  info.set_kind(inferred.sequence ? manifest::ValueInfo::SEQUENCE : manifest::ValueInfo::TENSOR);
  info.set_optional(inferred.optional);
  info.set_any_rank(!inferred.shape);
  const Extents shape = inferred.shape.value_or(Extents());
  WriteShape(KnownPart(shape), info);
  // The foldings say how to take the padding out from between the real elements.
  const auto lacks_folding = [](const Extent& extent) {
    return extent.IsInterleaved() && !IsKnown(extent.size);
  };
  info.set_uncroppable((!inferred.from_data && !inferred.IsConstant()) ||
                       working.padding_values.contains(name) ||
                       std::ranges::any_of(shape, lacks_folding));
  return absl::OkStatus();
}

// ONNX counts a negative index from the end.
void LimitToTable(const Lookup& lookup, manifest::ValueInfo& indices) {
  if (indices.has_range() && indices.range().max() < lookup.table_size) return;
  indices.mutable_range()->set_min(-lookup.table_size);
  indices.mutable_range()->set_max(lookup.table_size - 1);
}

class StepWriter {
 public:
  StepWriter(Placement& placement, bool keep_crumbs, Bundle& bundle, report::Plan& plan,
             StepLedger& ledger)
      : placement_(placement),
        working_(placement.working()),
        analysis_(placement.analysis()),
        keep_crumbs_(keep_crumbs),
        bundle_(bundle),
        plan_(plan),
        ledger_(ledger) {
    for (const Hazard& hazard : analysis_.hazards) {
      if (hazard.kind != Hazard::Kind::kPositional) unpaddable_[hazard.node].insert(hazard.axis);
    }
    for (const Lookup& lookup : analysis_.lookups) lookups_[lookup.node] = &lookup;
  }

  absl::StatusOr<std::vector<DeviceStep>> Write() && {
    SEAM_RETURN_IF_ERROR(
        WriteGraph(working_.graph(), *bundle_.manifest().mutable_steps(), *plan_.mutable_steps()));
    for (const auto& output : working_.graph().output())
      SEAM_RETURN_IF_ERROR(OnHost(output.name()).status());
    return std::move(device_steps_);
  }

 private:
  absl::Status Describe(const std::string& name, manifest::ValueInfo& info) const {
    return DescribeValue(working_, analysis_, name, info);
  }

  // The slot that holds a value for the executor. For a constant, one is made.
  absl::StatusOr<std::string> OnHost(const std::string& alias) {
    std::string name = placement_.Resolve(alias);
    const Placed* producer = placement_.ProducerOf(name);
    const bool computed = producer != nullptr && producer->place == Place::kHost;
    if (computed || !(placement_.IsInitializer(name) || placement_.IsRebuilt(name)) ||
        !constants_.insert(name).second)
      return name;
    manifest::Constant& constant = *bundle_.manifest().add_constants();
    SEAM_RETURN_IF_ERROR(Describe(name, *constant.mutable_info()));
    const InferredType& inferred = analysis_.Of(name);
    if (inferred.sizes) {
      for (const DimExpr& size : *inferred.sizes) constant.add_sizes(size.ToString());
    } else {
      constant.set_file(absl::StrCat("constant_", ++ledger_.constants, ".pb"));
      bundle_.AddFile(constant.file(), inferred.constant->SerializeAsString());
    }
    return name;
  }

  static std::string KindOf(const NodeGroup& stage) {
    if (stage.place == Place::kDevice) return "device";
    if (stage.place == Place::kCpu) return "cpu";
    return absl::AsciiStrToLower(stage.nodes.front()->node->op_type());
  }

  absl::Status WriteGraph(const Graph& graph, RepeatedOf<manifest::Step>& steps,
                          RepeatedOf<report::Plan::Step>& planned) {
    for (const NodeGroup& stage : Schedule(graph, placement_, keep_crumbs_)) {
      const Node& first = *stage.nodes.front()->node;
      manifest::Step& step = *steps.Add();
      if (IsHostStep(first)) {
        SEAM_RETURN_IF_ERROR(WriteHostStep(first, step, planned));
        continue;
      }
      report::Plan::Step& entry = *planned.Add();
      entry.set_kind(KindOf(stage));
      step.set_name(absl::StrCat(entry.kind(), "_", ledger_.steps++));
      entry.set_name(step.name());
      SEAM_RETURN_IF_ERROR(stage.place == Place::kHost ? WriteControlFlow(first, step, entry)
                                                       : WriteSegment(stage, step, entry));
    }
    return absl::OkStatus();
  }

  // The plan leaves out supplied values, as it does constants. Their steps are numbered apart.
  absl::Status WriteHostStep(const Node& node, manifest::Step& step,
                             RepeatedOf<report::Plan::Step>& planned) {
    step = Present(ReadHostStep(node));
    if (step.has_supply()) {
      step.set_name(absl::StrCat("supply_", ledger_.unlisted_steps++));
      step.mutable_supply()->clear_output();
      return Describe(node.output(0), *step.mutable_supply()->mutable_output());
    }
    if (!step.has_unpad() && !step.has_repad()) return WriteStepOfCaller(node, step, planned);
    step.set_name(absl::StrCat(absl::AsciiStrToLower(node.op_type()), "_", ledger_.steps++));
    report::Plan::Step& entry = *planned.Add();
    entry.set_kind("cpu");
    entry.set_name(step.name());
    entry.add_ops(node.op_type());
    entry.add_inputs(working_.OriginalValue(node.input(0)));
    entry.add_outputs(working_.OriginalValue(node.output(0)));
    manifest::Reframe& reframe = step.has_unpad() ? *step.mutable_unpad() : *step.mutable_repad();
    SEAM_ASSIGN_OR_RETURN(*reframe.mutable_input(), OnHost(node.input(0)));
    reframe.clear_output();
    return Describe(node.output(0), *reframe.mutable_output());
  }

  absl::Status WriteStepOfCaller(const Node& node, manifest::Step& step,
                                 RepeatedOf<report::Plan::Step>& planned) {
    step.set_name(
        absl::StrCat(absl::AsciiStrToLower(node.op_type()), "_", ledger_.unlisted_steps++));
    std::vector<std::string> inputs;
    for (const std::string& input : node.input()) {
      SEAM_ASSIGN_OR_RETURN(inputs.emplace_back(), OnHost(input));
    }
    RepeatedOf<manifest::ValueInfo> outputs;
    for (const std::string& output : node.output())
      SEAM_RETURN_IF_ERROR(Describe(output, *outputs.Add()));
    if (step.has_append()) {
      step.mutable_append()->set_input(inputs[0]);
      step.mutable_append()->set_addition(inputs[1]);
      *step.mutable_append()->mutable_output() = outputs[0];
    } else if (step.has_shape_of()) {
      step.mutable_shape_of()->set_input(inputs[0]);
      *step.mutable_shape_of()->mutable_output() = outputs[0];
    } else {
      step.mutable_call()->mutable_inputs()->Add(inputs.begin(), inputs.end());
      *step.mutable_call()->mutable_outputs() = outputs;
      report::Plan::Step& entry = *planned.Add();
      entry.set_kind("call");
      entry.set_name(step.call().callee());
    }
    return absl::OkStatus();
  }

  absl::Status WriteSegment(const NodeGroup& stage, manifest::Step& step,
                            report::Plan::Step& entry) {
    const bool on_device = stage.place == Place::kDevice;
    manifest::Segment& segment = on_device ? *step.mutable_device() : *step.mutable_cpu();
    const SegmentGraph graph = BuildSegmentGraph(stage, step.name(), placement_);
    for (const std::string& input : graph.inputs) {
      segment.add_inputs()->set_name(input);
      entry.add_inputs(working_.OriginalValue(input));
    }
    for (const std::string& output : stage.outputs) {
      SEAM_RETURN_IF_ERROR(Describe(output, *segment.add_outputs()));
      entry.add_outputs(working_.OriginalValue(output));
    }
    if (!on_device && !placement_.target().is_cpu())
      SEAM_RETURN_IF_ERROR(WriteMoves(stage, segment));
    if (segment.moves().empty()) {
      segment.set_onnx(step.name() + ".onnx");
      bundle_.AddFile(segment.onnx(), graph.model.SerializeAsString());
    }
    for (const Placed* placed : stage.nodes) {
      Report(*placed, entry);
      for (const std::string& output : placed->node->output()) ledger_.inside[output] = step.name();
    }
    if (on_device) {
      GuardIndices(graph, segment);
      for (const std::string& axis : graph.axes) {
        if (CanPad(graph, stage, axis)) segment.add_padded_axes(axis);
      }
      device_steps_.push_back({&segment, graph.axes, graph.originals});
    }
    return absl::OkStatus();
  }

  // Writes none unless the stage has nothing else.
  absl::Status WriteMoves(const NodeGroup& stage, manifest::Segment& segment) const {
    RepeatedOf<manifest::Move> moves;
    for (const Placed* placed : stage.nodes) {
      std::optional<manifest::Move> move =
          AsMove(NodeView(*placed->node, working_.opset(), analysis_));
      if (!move) return absl::OkStatus();
      SEAM_RETURN_IF_ERROR(Describe(placed->node->output(0), *move->mutable_output()));
      moves.Add(*std::move(move));
    }
    *segment.mutable_moves() = std::move(moves);
    return absl::OkStatus();
  }

  void Report(const Placed& placed, report::Plan::Step& entry) {
    if (placed.place != Place::kDevice) {
      entry.add_ops(placed.node->op_type());
      if (!placed.reason.empty())
        *plan_.add_fallbacks() = working_.Describe(*placed.node, placed.reason);
      return;
    }
    for (const Node& node : placed.lowered.fragment.nodes) entry.add_ops(node.op_type());
    for (const std::string& op : placed.lowered.vendor_cpu_ops) plan_.add_vendor_cpu_ops(op);
    if (!placed.lowered.rewrite.empty())
      *plan_.add_rewrites() = working_.Describe(*placed.node, placed.lowered.rewrite);
  }

  void GuardIndices(const SegmentGraph& graph, manifest::Segment& segment) {
    for (const Node* node : graph.originals) {
      const auto lookup = lookups_.find(node->name());
      if (lookup == lookups_.end()) continue;
      for (manifest::ValueInfo& input : *segment.mutable_inputs()) {
        if (analysis_.Of(input.name()).origin == lookup->second->origin)
          LimitToTable(*lookup->second, input);
      }
    }
  }

  bool CanPad(const SegmentGraph& graph, const NodeGroup& stage, const std::string& axis) {
    const auto croppable = [&](const std::string& name) {
      return std::ranges::all_of(*analysis_.Of(name).shape,
                                 [&](const Extent& extent) { return extent.GrowsAtEnd(axis); });
    };
    return std::ranges::none_of(
               graph.originals,
               [&](const Node* node) { return unpaddable_[node->name()].contains(axis); }) &&
           std::ranges::all_of(graph.inputs, croppable) &&
           std::ranges::all_of(stage.outputs, croppable);
  }

  absl::Status WriteBody(const Node& node, absl::string_view attribute, manifest::Body& body,
                         report::Plan::Step& entry) {
    const Graph& graph = FindAttribute(node, attribute)->g();
    for (const auto& input : graph.input())
      SEAM_RETURN_IF_ERROR(Describe(input.name(), *body.add_inputs()));
    const int first = entry.steps_size();
    SEAM_RETURN_IF_ERROR(WriteGraph(graph, *body.mutable_steps(), *entry.mutable_steps()));
    if (IsOp(node, {"If"})) {
      const std::string branch(absl::StripSuffix(attribute, "_branch"));
      for (int i = first; i < entry.steps_size(); ++i) entry.mutable_steps(i)->add_notes(branch);
    }
    for (const auto& output : graph.output()) {
      SEAM_ASSIGN_OR_RETURN(*body.add_outputs(), OnHost(output.name()));
    }
    return absl::OkStatus();
  }

  absl::Status WriteControlFlow(const Node& node, manifest::Step& step, report::Plan::Step& entry) {
    entry.add_ops(node.op_type());
    for (const std::string& name : ReadsOf(node)) {
      if (!placement_.IsInitializer(name)) entry.add_inputs(working_.OriginalValue(name));
    }
    std::vector<std::string> inputs;
    for (const std::string& input : node.input()) {
      SEAM_ASSIGN_OR_RETURN(inputs.emplace_back(), OnHost(input));
    }
    RepeatedOf<manifest::ValueInfo> outputs;
    for (const std::string& output : node.output()) {
      SEAM_RETURN_IF_ERROR(Describe(output, *outputs.Add()));
      entry.add_outputs(working_.OriginalValue(output));
    }
    if (IsOp(node, {"If"})) {
      manifest::If& choice = *step.mutable_if_();
      choice.set_condition(inputs[0]);
      *choice.mutable_outputs() = outputs;
      SEAM_RETURN_IF_ERROR(WriteBody(node, "then_branch", *choice.mutable_then(), entry));
      return WriteBody(node, "else_branch", *choice.mutable_else_(), entry);
    }
    if (IsOp(node, {"Scan"})) {
      WriteScanHead(NodeView(node, working_.opset(), analysis_), inputs, *step.mutable_scan());
      *step.mutable_scan()->mutable_outputs() = outputs;
      return WriteBody(node, "body", *step.mutable_scan()->mutable_body(), entry);
    }
    manifest::Loop& loop = *step.mutable_loop();
    inputs.resize(std::max<size_t>(inputs.size(), 2));
    loop.set_trip_count(inputs[0]);
    loop.set_condition(inputs[1]);
    loop.mutable_carried()->Add(inputs.begin() + 2, inputs.end());
    *loop.mutable_outputs() = outputs;
    return WriteBody(node, "body", *loop.mutable_body(), entry);
  }

  static void WriteScanHead(const NodeView& node, const std::vector<std::string>& inputs,
                            manifest::Scan& scan) {
    const auto first_sliced = inputs.end() - node.Int("num_scan_inputs", 0);
    scan.mutable_carried()->Add(inputs.begin(), first_sliced);
    scan.mutable_sliced()->Add(first_sliced, inputs.end());
    const auto write_walks = [&](const std::string& prefix,
                                 RepeatedOf<manifest::Scan::Walk>& walks) {
      const std::vector<int64_t> axes = node.Ints(prefix + "axes");
      const std::vector<int64_t> directions = node.Ints(prefix + "directions");
      for (size_t i = 0; i < std::max(axes.size(), directions.size()); ++i) {
        manifest::Scan::Walk& walk = *walks.Add();
        walk.set_axis(i < axes.size() ? axes[i] : 0);
        walk.set_reverse(i < directions.size() && directions[i] != 0);
      }
    };
    write_walks("scan_input_", *scan.mutable_sliced_walks());
    write_walks("scan_output_", *scan.mutable_scanned_walks());
  }

  Placement& placement_;
  const WorkingGraph& working_;
  const Analysis& analysis_;
  const bool keep_crumbs_;
  Bundle& bundle_;
  report::Plan& plan_;
  StepLedger& ledger_;
  std::map<std::string, AxisSet> unpaddable_;  // Both by node.
  std::map<std::string, const Lookup*> lookups_;
  std::set<std::string> constants_;
  std::vector<DeviceStep> device_steps_;
};

}  // namespace

absl::StatusOr<std::vector<DeviceStep>> WriteSteps(Placement& placement, bool keep_crumbs,
                                                   Bundle& bundle, report::Plan& plan,
                                                   StepLedger& ledger) {
  return StepWriter(placement, keep_crumbs, bundle, plan, ledger).Write();
}

absl::Status WriteInterface(const WorkingGraph& working, const Analysis& analysis,
                            manifest::Manifest& manifest) {
  for (const auto& input : working.graph().input()) {
    manifest::ValueInfo& info = *manifest.add_inputs();
    SEAM_RETURN_IF_ERROR(DescribeValue(working, analysis, input.name(), info));
    info.set_resident(working.resident_inputs.contains(input.name()));
    // A body may never run, so its lookups are no reason to refuse a request.
    for (const Lookup& lookup : analysis.lookups) {
      if (lookup.origin == input.name() && !lookup.nested) LimitToTable(lookup, info);
    }
  }
  for (const auto& output : working.graph().output())
    SEAM_RETURN_IF_ERROR(DescribeValue(working, analysis, output.name(), *manifest.add_outputs()));
  return absl::OkStatus();
}

}  // namespace seam
