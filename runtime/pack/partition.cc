#include "runtime/pack/partition.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "runtime/base/process.h"
#include "runtime/base/status.h"
#include "runtime/bundle/checked_manifest.h"
#include "runtime/graph/batching/variants.h"
#include "runtime/graph/partition/placement.h"
#include "runtime/graph/partition/steps.h"
#include "runtime/pack/count_workload.h"

namespace seam {
namespace {

// The remedy for an axis without buckets, as a user would type it.
std::string ExampleBuckets(const std::string& axis) {
  return absl::StrCat(Setting::kBuckets, " ", ShellWord(axis + "=16,32,64"));
}

// The buckets of every axis that a device step needs.
absl::StatusOr<Buckets> ChooseBuckets(const BatchedModel& model, std::span<const DeviceStep> steps,
                                      const PackOptions& options, report::Plan& plan) {
  const manifest::Batching& batching = model.manifest.batching();
  Buckets buckets = model.interface.buckets;
  const std::vector<std::string> missing =
      CompleteBuckets(steps, model.sample_sizes, model.interface, batching.row_axis(), buckets);
  if (!missing.empty()) {
    std::string message = absl::StrCat(
        options.target->name, " needs fixed sizes for ", absl::StrJoin(missing, " and "), ". Give ",
        Setting::kSamples, ", or the sizes that you need:\n  ", Setting::kWholeCommand);
    for (const std::string& axis : missing) {
      absl::StrAppend(&message, " ", ExampleBuckets(axis));
      buckets[axis] = {16, 32, 64};
    }
    if (!options.tolerate_missing_buckets) return InvalidArgument(message);
    plan.add_warnings(message);
  }
  for (const manifest::PaddedAxis& padded : batching.padded_axes()) {
    if (padded.basis() != manifest::PaddedAxis::ACCEPTED || buckets.contains(padded.axis()))
      continue;
    return InvalidArgument(Setting::kAcceptedPadding, " ", padded.axis(),
                           " needs buckets to pad to; add ", ExampleBuckets(padded.axis()));
  }
  return buckets;
}

// The list lets verification tell a tensor that it cannot see from a mistyped name. `inside` has
// the step of each value that a segment computes.
absl::Status WriteHidden(const std::vector<std::string>& original_tensors,
                         const std::map<std::string, std::string>& inside, Bundle& bundle) {
  SEAM_ASSIGN_OR_RETURN(const auto checked, CheckedManifest::Check(bundle.manifest()));
  std::set<std::string> listed = {""};
  for (const ValueSpec& slot : checked->slots()) listed.insert(slot.name);
  manifest::HiddenTensors hidden;
  for (const std::string& name : original_tensors) {
    if (!listed.insert(name).second) continue;
    manifest::HiddenTensors::Tensor& tensor = *hidden.add_tensors();
    tensor.set_name(name);
    if (inside.contains(name)) tensor.set_step(inside.at(name));
  }
  bundle.manifest().set_hidden("hidden.pb");
  bundle.AddFile(bundle.manifest().hidden(), hidden.SerializeAsString());
  return absl::OkStatus();
}

void DescribeBatching(const BatchedModel& model, std::span<const DeviceStep> steps,
                      const Buckets& buckets, report::Plan& plan) {
  const manifest::Batching& batching = model.manifest.batching();
  if (!model.passed_over.empty()) plan.add_inputs(model.passed_over);
  report::Plan::Batching& summary = *plan.mutable_batching();
  summary.set_merges(!batching.row_axis().empty());
  for (const manifest::PaddedAxis& padded : batching.padded_axes()) summary.add_pads(padded.axis());
  *summary.mutable_reasons() = batching.reasons();
  for (const std::string& axis : AxesMostlyOnCpu(steps, batching, model.interface.axes, buckets)) {
    plan.add_warnings(absl::StrCat(
        "Only requests whose ", axis, " is ", absl::StrJoin(buckets.at(axis), " or "),
        " run wholly on the device. At any other size some device steps run on the CPU, because ",
        axis, " is not padded"));
  }
}

std::string DescribeSequences(const Interface& interface) {
  constexpr size_t kMostNames = 6;
  std::vector<std::string> supplied;
  for (const ValueSpec& input : interface.inputs) {
    if (interface.IsSuppliedInSequences(input.name))
      supplied.push_back(absl::StrCat("'", input.name, "'"));
  }
  if (supplied.size() > kMostNames) {
    supplied[kMostNames - 1] = absl::StrCat("and ", supplied.size() - kMostNames + 1, " more");
    supplied.resize(kMostNames);
  }
  return "in a sequence, the server supplies " + absl::StrJoin(supplied, ", ");
}

// Two right runs may round such a tensor to neighbouring values.
void WriteQuantizationSteps(const WorkingGraph& working, const Analysis& analysis,
                            manifest::Manifest& manifest) {
  ForEachNode(working.graph(), [&](const Node& node) {
    const NodeView view(node, working.opset(), analysis);
    if (!view.Out().from_data) return;
    auto& steps = *manifest.mutable_quantization_steps();
    if (IsOp(node, {"DynamicQuantizeLinear", "QLinearConv", "QLinearMatMul", "QuantizeLinear"}))
      steps[node.output(0)] = 1;
    if (!IsOp(node, {"DequantizeLinear"})) return;
    const std::vector<double> scales = view.ConstantNumbers(1).value_or(std::vector<double>());
    if (!scales.empty()) steps[node.output(0)] = std::ranges::max(scales);
  });
}

bool SizesFollowShapes(const Analysis& analysis) {
  return std::ranges::all_of(analysis.inferred, [](const auto& entry) {
    return entry.first.empty() || entry.second.HasKnownShape();
  });
}

// The nodes, operators and tensors that the options may name.
std::set<std::string> NamesIn(const WorkingGraph& working) {
  std::set<std::string> names;
  ForEachNode(working.graph(), [&](const Node& node) {
    names.insert({node.op_type(), working.OriginalNode(node.name())});
    for (const std::string& output : node.output())
      names.insert({output, working.OriginalValue(output)});
  });
  return names;
}

// Keeps of the options' names those that `keeps` is true of.
PackOptions WithOverrides(PackOptions options, absl::FunctionRef<bool(const std::string&)> keeps) {
  std::erase_if(options.on_cpu, std::not_fn(keeps));
  std::erase_if(options.cuts, std::not_fn(keeps));
  return options;
}

absl::StatusOr<PartitionedModel> PartitionProgram(const BatchedModel& model,
                                                  const PackOptions& options,
                                                  const PartitionConstraints& constraints,
                                                  StepLedger& ledger) {
  const Target& target = *options.target;
  PartitionedModel result;
  Packed& packed = result.packed;
  const WorkingGraph& working = model.working;
  const Analysis analysis = Analysis::OfModel(working.model, working.analysis_options);
  manifest::Manifest& manifest = packed.bundle.manifest() = model.manifest;
  manifest.set_sizes_follow_shapes(SizesFollowShapes(analysis));
  WriteQuantizationSteps(working, analysis, manifest);
  packed.plan.mutable_rewrites()->Add(working.rewrites.begin(), working.rewrites.end());

  SEAM_ASSIGN_OR_RETURN(Placement placement,
                        Placement::Create(working, analysis, options, constraints.rejected_nodes));
  SEAM_ASSIGN_OR_RETURN(
      const std::vector<DeviceStep> steps,
      WriteSteps(placement, options.keep_crumbs, packed.bundle, packed.plan, ledger));
  SEAM_ASSIGN_OR_RETURN(const Buckets buckets, ChooseBuckets(model, steps, options, packed.plan));
  WriteAxes(model, buckets, manifest);
  const auto new_positions = buckets.find(AxisOfNewPositions(model.interface).value_or(""));
  if (new_positions != buckets.end() && !options.omitted.pieces)
    manifest.mutable_sequences()->mutable_decoder()->set_piece(new_positions->second.back());
  for (const DeviceStep& step : steps) {
    SEAM_RETURN_IF_ERROR(AddVariants(step, buckets, target.shapes));
    for (const Node* node : step.nodes) {
      const Lowered& lowered = placement.Of(*node).lowered;
      if (!lowered.rewrite.empty()) result.has_operator_rewrites = true;
      for (const Node& part : lowered.fragment.nodes)
        packed.original_nodes[part.name()] = working.OriginalNode(node->name());
    }
  }
  DescribeBatching(model, steps, buckets, packed.plan);
  if (!target.is_cpu()) packed.workload = CountWorkload(model, placement, ledger.inside, buckets);
  return result;
}

// Puts each callee's steps in the place of the call to it.
void ReplaceCalls(const std::map<std::string, report::Plan>& callees,
                  google::protobuf::RepeatedPtrField<report::Plan::Step>& steps) {
  for (report::Plan::Step& step : std::exchange(steps, {})) {
    if (step.kind() != "call") {
      ReplaceCalls(callees, *step.mutable_steps());
      steps.Add(std::move(step));
      continue;
    }
    for (const report::Plan::Step& inner : callees.at(step.name()).steps())
      (*steps.Add() = inner).mutable_notes()->MergeFrom(step.notes());
  }
}

void AddCallee(PartitionedModel callee, PartitionedModel& whole) {
  Packed& packed = whole.packed;
  manifest::Manifest& manifest = callee.packed.bundle.manifest();
  packed.bundle.manifest().mutable_quantization_steps()->insert(
      manifest.quantization_steps().begin(), manifest.quantization_steps().end());
  manifest.clear_quantization_steps();
  *packed.bundle.manifest().add_callees() = manifest;
  packed.bundle.AddFilesOf(callee.packed.bundle);
  packed.original_nodes.merge(callee.packed.original_nodes);
  packed.workload.Add(callee.packed.workload);
  whole.has_operator_rewrites = whole.has_operator_rewrites || callee.has_operator_rewrites;

  report::Plan& plan = callee.packed.plan;
  plan.clear_steps();
  plan.mutable_batching()->clear_reasons();
  const auto drop_repeats = [](auto& more, const auto& known) {
    EraseIf(more, [&](const std::string& text) { return std::ranges::count(known, text) > 0; });
  };
  drop_repeats(*plan.mutable_batching()->mutable_pads(), packed.plan.batching().pads());
  drop_repeats(*plan.mutable_warnings(), packed.plan.warnings());
  packed.plan.MergeFrom(plan);
}

absl::StatusOr<PartitionedModel> PartitionWithCallees(const BatchedModel& model,
                                                      const PackOptions& options,
                                                      const PartitionConstraints& constraints,
                                                      StepLedger& ledger) {
  std::vector<PartitionedModel> callees;
  std::map<std::string, report::Plan> plans;
  std::set<std::string> in_callees;
  for (const BatchedModel& callee : model.callees) {
    std::set<std::string> names = NamesIn(callee.working);
    const PackOptions own =
        WithOverrides(options, [&](const std::string& name) { return names.contains(name); });
    SEAM_ASSIGN_OR_RETURN(callees.emplace_back(),
                          PartitionProgram(callee, own, constraints, ledger));
    plans[callee.manifest.name()] = callees.back().packed.plan;
    in_callees.merge(names);
  }
  // A name that no program has stays, and is then refused.
  PackOptions own =
      WithOverrides(options, [&](const std::string& name) { return !in_callees.contains(name); });
  const Target cpu{.name = "cpu", .device = "cpu"};
  own.target = &cpu;
  SEAM_ASSIGN_OR_RETURN(PartitionedModel whole, PartitionProgram(model, own, constraints, ledger));
  ReplaceCalls(plans, *whole.packed.plan.mutable_steps());
  whole.packed.plan.mutable_batching()->set_merges(false);
  for (PartitionedModel& callee : callees) AddCallee(std::move(callee), whole);
  whole.packed.workload.basis = "at the largest buckets, for one run of each callee";
  return whole;
}

}  // namespace

absl::StatusOr<PartitionedModel> Partition(const BatchedModel& model, PackOptions options,
                                           const PartitionConstraints& constraints) {
  Target target = *options.target;
  target.max_opset = constraints.newest_opset.value_or(target.max_opset);
  target.min_opset = std::min(target.min_opset, target.max_opset);
  options.target = &target;

  StepLedger ledger;
  SEAM_ASSIGN_OR_RETURN(PartitionedModel result,
                        model.callees.empty()
                            ? PartitionProgram(model, options, constraints, ledger)
                            : PartitionWithCallees(model, options, constraints, ledger));
  Packed& packed = result.packed;
  SEAM_RETURN_IF_ERROR(WriteHidden(model.original_tensors, ledger.inside, packed.bundle));
  packed.plan.set_target(target.name);
  if (!model.made_float.empty()) packed.plan.add_notes(model.made_float);
  if (model.interface.has_state()) packed.plan.add_inputs(DescribeSequences(model.interface));
  if (model.callees.empty() && !model.axes.carried_buckets().empty()) {
    packed.plan.add_warnings(
        absl::StrCat("The buckets of ", model.axes.carried_buckets().begin()->first,
                     " are not used, because its loop is not run iteration by iteration"));
  }
  if (target.is_cpu()) {
    packed.plan.set_device_share(0);
  } else {
    packed.workload.WriteShares(packed.plan);
  }
  return result;
}

}  // namespace seam
