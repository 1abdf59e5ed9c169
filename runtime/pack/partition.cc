#include "runtime/pack/partition.h"

#include <algorithm>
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

}  // namespace

absl::StatusOr<PartitionedModel> Partition(const BatchedModel& model, PackOptions options,
                                           const PartitionConstraints& constraints) {
  Target target = *options.target;
  target.max_opset = constraints.newest_opset.value_or(target.max_opset);
  target.min_opset = std::min(target.min_opset, target.max_opset);
  options.target = &target;

  PartitionedModel result;
  Packed& packed = result.packed;
  const WorkingGraph& working = model.working;
  const Analysis analysis = Analysis::OfModel(working.model, working.analysis_options);
  packed.bundle.manifest() = model.manifest;
  packed.bundle.manifest().set_sizes_follow_shapes(SizesFollowShapes(analysis));
  WriteQuantizationSteps(working, analysis, packed.bundle.manifest());
  packed.plan.set_target(target.name);
  packed.plan.mutable_rewrites()->Add(working.rewrites.begin(), working.rewrites.end());

  SEAM_ASSIGN_OR_RETURN(Placement placement,
                        Placement::Create(working, analysis, options, constraints.rejected_nodes));
  std::map<std::string, std::string> inside;
  SEAM_ASSIGN_OR_RETURN(
      const std::vector<DeviceStep> steps,
      WriteSteps(placement, options.keep_crumbs, packed.bundle, packed.plan, inside));
  SEAM_ASSIGN_OR_RETURN(const Buckets buckets, ChooseBuckets(model, steps, options, packed.plan));
  WriteAxes(model, buckets, packed.bundle.manifest());
  for (const DeviceStep& step : steps) {
    SEAM_RETURN_IF_ERROR(AddVariants(step, buckets, target.shapes));
    for (const Node* node : step.nodes) {
      const Lowered& lowered = placement.Of(*node).lowered;
      if (!lowered.rewrite.empty()) result.has_operator_rewrites = true;
      for (const Node& part : lowered.fragment.nodes)
        packed.original_nodes[part.name()] = working.OriginalNode(node->name());
    }
  }
  SEAM_RETURN_IF_ERROR(WriteHidden(model.original_tensors, inside, packed.bundle));
  DescribeBatching(model, steps, buckets, packed.plan);
  if (!model.made_float.empty()) packed.plan.add_notes(model.made_float);
  if (target.is_cpu()) {
    packed.plan.set_device_share(0);
    return result;
  }
  packed.workload = CountWorkload(model, placement, inside, buckets);
  packed.workload.WriteShares(packed.plan);
  return result;
}

}  // namespace seam
