#include "runtime/pack/plan_batching.h"

#include <algorithm>
#include <bit>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/str_join.h"
#include "runtime/base/status.h"
#include "runtime/cases/cases.h"
#include "runtime/graph/batching/states.h"
#include "runtime/graph/batching/variants.h"
#include "runtime/graph/batching/verdict.h"
#include "runtime/graph/padding/inner_axes.h"
#include "runtime/graph/partition/steps.h"
#include "runtime/graph/partition/work_probe.h"
#include "runtime/pack/merge_exports.h"

namespace seam {
namespace {

// The pad values by the axes' own names.
absl::StatusOr<std::map<std::string, double>> ResolveAcceptedPadding(const Axes& axes,
                                                                     const PackOptions& options) {
  std::map<std::string, double> accepted;
  for (const auto& [spelling, value] : options.accepted_padding) {
    SEAM_ASSIGN_OR_RETURN(const AxisSet named,
                          Annotate(axes.Find(spelling), Setting::kAcceptedPadding, " ", spelling));
    for (const std::string& axis : named) accepted[axis] = value;
  }
  return accepted;
}

absl::Status DecideOnMerging(const PackOptions& options, BatchedModel& model) {
  const Analysis analysis = model.working.Analyze();
  if (options.check && !options.expose_all)
    SEAM_RETURN_IF_ERROR(CheckAxesAreReal(model.working, analysis, model.axes.buckets()));
  model.is_random = analysis.random;
  model.rounding = OwnRounding::Of(model.working.graph(), analysis);
  SEAM_RETURN_IF_ERROR(CheckStates(model.sequences, analysis, model.working));
  if (!model.sequences.states().empty()) *model.manifest.mutable_sequences() = model.sequences;
  WriteAxes(model, model.axes.buckets(), model.manifest);
  SEAM_RETURN_IF_ERROR(WriteInterface(model.working, analysis, model.manifest));
  for (manifest::ValueInfo& input : *model.manifest.mutable_inputs()) {
    const auto fixed = model.fixed_inputs.find(input.name());
    if (fixed != model.fixed_inputs.end())
      input.mutable_fixed()->Add(fixed->second.begin(), fixed->second.end());
  }
  SEAM_RETURN_IF_ERROR(DeclareImage(options.image, model.manifest));
  model.manifest.mutable_output_kinds()->insert(options.output_kinds.begin(),
                                                options.output_kinds.end());
  SEAM_ASSIGN_OR_RETURN(model.interface, Interface::Parse(model.manifest));
  SEAM_ASSIGN_OR_RETURN(const auto accepted, ResolveAcceptedPadding(model.axes, options));
  SEAM_ASSIGN_OR_RETURN(
      *model.manifest.mutable_batching(),
      DecideMerging(model.working, analysis, model.interface, model.axes.names(), accepted));
  model.manifest.mutable_batching()->set_oversize_on_cpu(options.oversize_on_cpu);
  return absl::OkStatus();
}

absl::Status CheckOpenedBatchMerges(const BatchedModel& model) {
  if (!model.opened_batch) return absl::OkStatus();
  const manifest::Batching& batching = model.manifest.batching();
  SEAM_ASSIGN_OR_RETURN(const AxisSet opened, model.axes.Find(*model.opened_batch));
  if (opened.contains(batching.row_axis())) return absl::OkStatus();
  return InvalidArgument(Setting::kBuckets, " ", *model.opened_batch,
                         ": the model was exported for one row, and its graph does not prove it "
                         "right for more (",
                         absl::StrJoin(batching.reasons(), "; "),
                         "). Export it with a variable batch");
}

absl::Status ReadSampleSizes(const Path& samples, BatchedModel& model) {
  if (samples.empty()) return absl::OkStatus();
  SEAM_ASSIGN_OR_RETURN(const FoundCases found, FindCases(samples, model.interface));
  model.samples = found.paths;
  model.passed_over = found.DescribePassedOver();
  for (const Path& path : model.samples) {
    SEAM_ASSIGN_OR_RETURN(Case sample, ReadCase(path, model.interface));
    SEAM_ASSIGN_OR_RETURN(model.sample_sizes.emplace_back(),
                          Annotate(model.interface.Admit(sample.inputs), path.string()));
  }
  return absl::OkStatus();
}

// Powers of two for an inner size that had these values in the samples. They reach as far as it
// would if it grew in step with the inputs, up to their largest buckets, and a quarter beyond.
std::vector<int64_t> BucketsForInnerSize(const std::vector<int64_t>& seen,
                                         const BatchedModel& model, const Buckets& buckets) {
  constexpr double kMargin = 1.25;
  constexpr double kMostGrowth = 8;
  constexpr size_t kMaxBuckets = 5;
  constexpr int64_t kSmallestBucket = 16;
  double largest = 0;
  for (size_t i = 0; i < seen.size(); ++i) {
    double growth = 1;
    for (const auto& [axis, size] : model.sample_sizes[i]) {
      if (axis != model.manifest.batching().row_axis() && buckets.contains(axis) && size > 0)
        growth *= static_cast<double>(buckets.at(axis).back()) / static_cast<double>(size);
    }
    largest =
        std::max(largest, static_cast<double>(seen[i]) * std::clamp(growth, 1.0, kMostGrowth));
  }
  std::vector<int64_t> sizes = {
      static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(kMargin * largest)))};
  const int64_t smallest = std::max(std::ranges::min(seen), kSmallestBucket);
  while (sizes.size() < kMaxBuckets && sizes.front() / 2 >= smallest)
    sizes.insert(sizes.begin(), sizes.front() / 2);
  return sizes;
}

absl::StatusOr<Buckets> ChooseInnerAxes(const PackOptions& options, const Buckets& buckets,
                                        BatchedModel& model) {
  if (options.target->is_cpu() || options.omitted.padding_masks) return Buckets();
  BucketSampler sampler;
  if (!model.samples.empty()) {
    sampler = [&](const TensorPosition& place) -> absl::StatusOr<std::vector<int64_t>> {
      SampleRunner runner(model.working, model.interface, model.samples);
      SEAM_ASSIGN_OR_RETURN(const std::vector<int64_t> seen, runner.SizesAt(place));
      return BucketsForInnerSize(seen, model, buckets);
    };
  }
  return NameInnerAxes(model.working, model.axes.inner_buckets(), sampler);
}

absl::Status MeasureWorkOfSamples(BatchedModel& model) {
  constexpr int kFirstProbeOpset = 11;
  WorkingGraph& working = model.working;
  if (working.target->is_cpu() || model.samples.empty() || working.opset() < kFirstProbeOpset)
    return absl::OkStatus();
  const WorkCounts counts = CountWork(working, working.Analyze(), model.sample_sizes.front());
  if (std::ranges::all_of(counts, [](const auto& entry) { return entry.second.has_value(); }))
    return absl::OkStatus();
  SEAM_ASSIGN_OR_RETURN(model.sample_work,
                        SampleRunner(working, model.interface, model.samples).MeasureWork());
  return absl::OkStatus();
}

}  // namespace

Buckets LikelyBuckets(const BatchedModel& model, const Target& target) {
  Buckets buckets = model.interface.buckets;
  if (target.is_cpu()) return buckets;
  for (const std::string& axis : model.axes.names()) {
    std::vector<int64_t> sizes = DefaultBuckets(axis, model.sample_sizes, model.interface,
                                                model.manifest.batching().row_axis());
    if (!sizes.empty()) buckets.try_emplace(axis, std::move(sizes));
  }
  return buckets;
}

std::optional<std::string> AxisOfNewPositions(const Interface& interface) {
  const ValueSpec* tokens = interface.FindInput(interface.sequences.decoder().tokens());
  return tokens == nullptr ? std::nullopt : tokens->shape[1].value_or(0).AsAxis();
}

absl::StatusOr<BatchedModel> PlanMerging(SimplifiedModel model, const PackOptions& options) {
  BatchedModel batched{std::move(model)};
  batched.never_empty_axes = options.never_empty_axes;
  batched.manifest.set_format_version(kBundleFormatVersion);
  batched.manifest.set_target(options.target->name);
  SEAM_RETURN_IF_ERROR(DecideOnMerging(options, batched));
  SEAM_RETURN_IF_ERROR(CheckOpenedBatchMerges(batched));
  SEAM_RETURN_IF_ERROR(ReadSampleSizes(options.samples, batched));
  // Nearly all of a decoder's requests have one new position.
  const auto buckets =
      batched.interface.buckets.find(AxisOfNewPositions(batched.interface).value_or(""));
  if (buckets != batched.interface.buckets.end() && buckets->second.front() > 1)
    buckets->second.insert(buckets->second.begin(), 1);
  return batched;
}

absl::Status PlanPadding(const PackOptions& options, BatchedModel& model) {
  SEAM_RETURN_IF_ERROR(MeasureWorkOfSamples(model));
  const Buckets buckets = LikelyBuckets(model, *options.target);
  SEAM_ASSIGN_OR_RETURN(const Buckets inner_axes, ChooseInnerAxes(options, buckets, model));
  if (!options.target->is_cpu())
    model.lost_shapes = FindLostShapes(model.working, model.working.Analyze());
  model.padding = ChoosePadding(model.working, model.axes, buckets, inner_axes, model.interface,
                                options, *model.manifest.mutable_batching());
  model.interface.buckets.insert(inner_axes.begin(), inner_axes.end());
  return absl::OkStatus();
}

void WriteAxes(const BatchedModel& model, const Buckets& buckets, manifest::Manifest& manifest) {
  const std::map<std::string, std::string>& namesakes = model.axes.namesakes();
  std::vector<std::string> names = model.axes.names();
  for (const auto& [name, sizes] : model.padding.inner_axes) names.push_back(name);
  manifest.clear_axes();
  for (const std::string& name : names) {
    manifest::Axis& axis = *manifest.add_axes();
    axis.set_name(name);
    axis.set_inner(model.padding.inner_axes.contains(name));
    axis.set_grows(model.working.growing_axes.contains(name));
    axis.set_never_empty(model.never_empty_axes.contains(name));
    if (namesakes.contains(name)) axis.set_namesake(namesakes.at(name));
    if (buckets.contains(name))
      axis.mutable_buckets()->Add(buckets.at(name).begin(), buckets.at(name).end());
  }
}

}  // namespace seam
