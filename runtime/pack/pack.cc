#include "runtime/pack/pack.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "runtime/base/status.h"
#include "runtime/compare/accuracy.h"
#include "runtime/graph/batching/states.h"
#include "runtime/graph/ir/model_file.h"
#include "runtime/pack/count_workload.h"
#include "runtime/pack/file_difference.h"
#include "runtime/pack/outline.h"
#include "runtime/pack/self_check.h"
#include "runtime/pack/simplify.h"

namespace seam {
namespace {

// One try at packing, and what its check found.
struct PackAttempt {
  Packing packing;
  absl::Status difference;
  OmittedRewrites omissible;  // The kinds of rewrite that the bundle has.
};

absl::StatusOr<CheckResult> Check(const BatchedModel& model, const Bundle& bundle,
                                  Segment& original, Device& cpu) {
  if (model.is_random) return CheckResult{.unchecked = "the model draws random numbers"};
  return CheckBundle(bundle, original, model.rounding, model.samples, cpu);
}

// The runtime's own words for an operator that it lacks do not say what to do.
absl::StatusOr<std::unique_ptr<Segment>> LoadOriginal(const onnx::ModelProto& model, Device& cpu) {
  absl::StatusOr<std::unique_ptr<Segment>> loaded = LoadOnCpu(cpu, model);
  const Node* unknown = nullptr;
  ForEachNode(model.graph(), [&](const Node& node) {
    const absl::string_view message = loaded.status().message();
    if (absl::StrContains(message, absl::StrCat(":", node.op_type(), "(-1) is not a registered")) ||
        absl::StrContains(message, absl::StrCat("No Op registered for ", node.op_type(), " ")))
      unknown = &node;
  });
  if (unknown == nullptr) return loaded;
  return InvalidArgument(
      "the operator ", unknown->op_type(), unknown->domain().empty() ? "" : " of the domain ",
      unknown->domain(), " is unknown to ONNX Runtime at opset ", OpsetOf(model),
      ", so it could not even run on the CPU. Export the model with standard operators in its "
      "place, define it as a function in the file, or cut the model before it");
}

// A float model that lies this far from its quantised file is another model.
absl::Status CompareWithFile(Segment& changed, Segment& file, Packing& packing) {
  constexpr double kLargestRelativeL2 = 0.8;
  SEAM_ASSIGN_OR_RETURN(const auto differences, MeasureDifference(changed, file, packing.model));
  const char* inputs = packing.model.samples.empty() ? ", which were made up" : "";
  for (const report::Plan::Accuracy& difference : differences) {
    const std::string text =
        absl::StrCat("beside the file's own answers, ", Describe(difference), inputs);
    if (difference.relative_l2() > kLargestRelativeL2) return absl::InternalError(text);
    *packing.findings.add_difference_from_file() = difference;
    packing.findings.add_notes("In float32 " + text);
  }
  return absl::OkStatus();
}

// An error means that a sample is at fault.
absl::Status CheckAgainstFile(Segment& file, Device& cpu, PackAttempt& attempt) {
  Packing& packing = attempt.packing;
  std::unique_ptr<Segment> changed;
  if (packing.model.reference != nullptr) {
    absl::StatusOr<std::unique_ptr<Segment>> loaded = LoadOnCpu(cpu, *packing.model.reference);
    attempt.difference = loaded.status();
    if (!loaded.ok()) return absl::OkStatus();
    changed = *std::move(loaded);
  }
  SEAM_ASSIGN_OR_RETURN(const CheckResult result, Check(packing.model, packing.packed.bundle,
                                                        changed != nullptr ? *changed : file, cpu));
  packing.packed.bundle.manifest().set_unchecked(result.unchecked);
  if (!result.unchecked.empty())
    packing.findings.add_warnings("The bundle is unchecked: " + result.unchecked);
  attempt.difference = result.difference;
  if (result.difference.ok() && !packing.model.made_float.empty() && !packing.model.is_random)
    attempt.difference = CompareWithFile(*changed, file, packing);
  return absl::OkStatus();
}

// Completes the plan with what the check found, and with how the samples fare.
absl::Status FinishPlan(const Packing& packing, Packed& packed) {
  packed.plan.MergeFrom(packing.findings);
  if (packing.model.samples.empty() || packed.original_nodes.empty()) return absl::OkStatus();
  SEAM_ASSIGN_OR_RETURN(packed.workload.fallbacks,
                        FindFallbacks(packed.bundle, packing.model.samples,
                                      *packing.model.working.analysis_options.cpu));
  packed.workload.WriteShares(packed.plan);
  return absl::OkStatus();
}

// `original` is null if there is to be no check.
absl::StatusOr<PackAttempt> RunStages(onnx::ModelProto model, const PackOptions& options,
                                      Segment* original, Device& cpu) {
  options.progress("simplifying");
  SEAM_ASSIGN_OR_RETURN(SimplifiedModel simplified, Simplify(std::move(model), options, cpu));
  options.progress("deciding on batching");
  SEAM_ASSIGN_OR_RETURN(BatchedModel batched, PlanMerging(std::move(simplified), options));
  SEAM_ASSIGN_OR_RETURN(const bool is_outlined, OutlineCalls(options, batched));
  if (!is_outlined) SEAM_RETURN_IF_ERROR(PlanPadding(options, batched));
  options.progress("partitioning");
  SEAM_ASSIGN_OR_RETURN(PartitionedModel partitioned, Partition(batched, options));

  const OmittedRewrites omissible{
      .attention_masks = batched.padding.has_attention_masks,
      .padding_masks = batched.padding.has_padding_masks,
      .operator_rewrites = partitioned.has_operator_rewrites,
      .expansions = batched.has_expansions,
      .float_weights = !batched.made_float.empty(),
      .outlining = is_outlined,
      .pieces = partitioned.packed.bundle.manifest().sequences().decoder().piece() > 0};
  PackAttempt attempt{.packing = {.model = std::move(batched),
                                  .options = options,
                                  .packed = std::move(partitioned.packed)},
                      .omissible = omissible};
  if (original == nullptr) return attempt;

  options.progress("checking against the original");
  SEAM_RETURN_IF_ERROR(CheckAgainstFile(*original, cpu, attempt));
  return attempt;
}

std::string Describe(const OmittedRewrites& omitted) {
  std::vector<std::string> kinds;
  if (omitted.attention_masks) kinds.emplace_back("the rewrites of attention masks");
  if (omitted.padding_masks) kinds.emplace_back("the masks for padding");
  if (omitted.operator_rewrites) kinds.emplace_back("the rewrites of operators for the device");
  if (omitted.expansions)
    kinds.emplace_back("the expansions of fused operators, sizes and indices");
  if (omitted.float_weights) kinds.emplace_back("the conversion to float32");
  if (omitted.outlining) kinds.emplace_back("the batching of single iterations and steps");
  if (omitted.pieces) kinds.emplace_back("the running of long prompts in pieces");
  return absl::StrJoin(kinds, " and ");
}

// Each kind by itself, and then all together.
std::vector<OmittedRewrites> WaysToOmit(const OmittedRewrites& omissible) {
  std::vector<OmittedRewrites> ways;
  if (omissible.pieces) ways.push_back({.pieces = true});
  if (omissible.attention_masks) ways.push_back({.attention_masks = true});
  if (omissible.padding_masks) ways.push_back({.padding_masks = true});
  if (omissible.operator_rewrites) ways.push_back({.operator_rewrites = true});
  if (omissible.expansions) ways.push_back({.expansions = true});
  if (omissible.float_weights) ways.push_back({.float_weights = true});
  if (omissible.outlining) ways.push_back({.outlining = true});
  if (ways.size() > 1) ways.push_back(omissible);
  return ways;
}

// Null unless the samples leave the state to the server.
absl::StatusOr<std::shared_ptr<const SampleSequences>> RunSampleSequences(
    const onnx::ModelProto& model, const PackOptions& options, Device& cpu) {
  SEAM_ASSIGN_OR_RETURN(const manifest::Sequences sequences, FindStates(model.graph(), options));
  if (options.samples.empty() || sequences.states().empty()) return nullptr;
  SEAM_RETURN_IF_ERROR(LoadOriginal(model, cpu).status());
  const Target target{.name = "cpu", .device = "cpu"};
  const PackOptions in_float{.target = &target,
                             .fixed = options.fixed,
                             .states = options.states,
                             .image = options.image,
                             .check = false,
                             .omitted = {.outlining = true}};
  SEAM_ASSIGN_OR_RETURN(const PackAttempt plain, RunStages(model, in_float, nullptr, cpu));
  options.progress("carrying the state through the samples");
  return SampleSequences::Run(plain.packing.packed.bundle, options.samples, cpu);
}

absl::StatusOr<Packing> PackUntilChecked(onnx::ModelProto model, const PackOptions& options,
                                         Device& cpu) {
  // Once the runtime has loaded it, the stages may take the graph to be well formed.
  options.progress("loading");
  SEAM_ASSIGN_OR_RETURN(std::unique_ptr<Segment> original, LoadOriginal(model, cpu));
  if (!options.check) {
    original.reset();
    SEAM_ASSIGN_OR_RETURN(PackAttempt only, RunStages(std::move(model), options, nullptr, cpu));
    return std::move(only.packing);
  }
  SEAM_ASSIGN_OR_RETURN(PackAttempt first, RunStages(model, options, original.get(), cpu));
  if (first.difference.ok()) return std::move(first.packing);
  first.packing = {};
  PackOptions plainer = options;
  for (const OmittedRewrites& omitted : WaysToOmit(first.omissible)) {
    plainer.omitted = omitted;
    plainer.omitted.outlining = omitted.outlining || options.omitted.outlining;
    options.progress("trying without " + Describe(omitted));
    absl::StatusOr<PackAttempt> next = RunStages(model, plainer, original.get(), cpu);
    if (!next.ok() || !next->difference.ok()) continue;
    next->packing.findings.add_warnings(absl::StrCat(
        "Seam left out ", Describe(omitted), ", because with them ", first.difference.message()));
    return std::move(next->packing);
  }
  return first.difference;
}

}  // namespace

absl::StatusOr<Packing> PackInStages(onnx::ModelProto model, const PackOptions& options,
                                     Device& cpu) {
  SEAM_ASSIGN_OR_RETURN(auto sequences, RunSampleSequences(model, options, cpu));
  PackOptions with_state = options;
  if (sequences != nullptr) with_state.samples = sequences->steps;
  SEAM_ASSIGN_OR_RETURN(Packing packing, PackUntilChecked(std::move(model), with_state, cpu));
  packing.model.sample_sequences = std::move(sequences);
  SEAM_RETURN_IF_ERROR(FinishPlan(packing, packing.packed));
  return packing;
}

absl::StatusOr<Packed> Pack(onnx::ModelProto model, const PackOptions& options, Device& cpu) {
  SEAM_ASSIGN_OR_RETURN(Packing packing, PackInStages(std::move(model), options, cpu));
  return std::move(packing.packed);
}

absl::StatusOr<Packed> Repartition(const Packing& packing,
                                   const PartitionConstraints& constraints) {
  SEAM_ASSIGN_OR_RETURN(PartitionedModel partitioned,
                        Partition(packing.model, packing.options, constraints));
  Packed& packed = partitioned.packed;
  packed.bundle.manifest().set_unchecked(packing.packed.bundle.manifest().unchecked());
  SEAM_RETURN_IF_ERROR(FinishPlan(packing, packed));
  return std::move(packed);
}

absl::Status CheckAgain(const onnx::ModelProto& original, const Packing& packing,
                        const Bundle& bundle, Device& cpu) {
  if (!packing.options.check) return absl::OkStatus();
  const auto& changed = packing.model.reference;
  SEAM_ASSIGN_OR_RETURN(const std::unique_ptr<Segment> loaded,
                        LoadOnCpu(cpu, changed != nullptr ? *changed : original));
  SEAM_ASSIGN_OR_RETURN(const CheckResult result, Check(packing.model, bundle, *loaded, cpu));
  return result.difference;
}

}  // namespace seam
