#include "runtime/pack/count_workload.h"

#include <algorithm>
#include <utility>

#include "runtime/base/status.h"
#include "runtime/cases/cases.h"
#include "runtime/graph/ir/host_step.h"
#include "runtime/graph/partition/causes.h"
#include "runtime/graph/partition/schedule.h"
#include "runtime/graph/partition/work_probe.h"
#include "runtime/graph/shapes/multiply_adds.h"
#include "runtime/serve/model.h"

namespace seam {
namespace {

using CountsByNode = std::map<std::string, std::vector<double>>;

// Masks and expansions may have made several nodes of one. They share its count as their shapes do.
CountsByNode SpreadMeasuredWork(const BatchedModel& model, const WorkCounts& estimates) {
  std::map<std::string, double> sums;
  for (const auto& [node, estimate] : estimates)
    sums[model.working.OriginalNode(node)] += 1 + estimate.value_or(0);
  CountsByNode counts;
  for (const auto& [node, estimate] : estimates) {
    const std::string& original = model.working.OriginalNode(node);
    const double part = (1 + estimate.value_or(0)) / sums[original];
    for (const MeasuredWork& work : model.sample_work)
      counts[node].push_back(work.contains(original) ? part * work.at(original) : 0);
  }
  return counts;
}

CountsByNode CountEachNode(const BatchedModel& model, const Analysis& analysis,
                           const Buckets& buckets) {
  const AxisSizes largest = LargestSizes(buckets);
  if (!model.sample_work.empty())
    return SpreadMeasuredWork(model, CountWork(model.working, analysis, largest));
  CountsByNode counts;
  for (const AxisSizes& sizes : model.samples.empty() ? std::vector{largest} : model.sample_sizes) {
    for (const auto& [node, count] : CountWork(model.working, analysis, sizes)) {
      std::vector<double>& own = counts[node];
      if (count) own.push_back(*count);
    }
  }
  return counts;
}

// For a model without multiply-adds, each layer that computes counts as one.
CountsByNode CountLayers(const BatchedModel& model, const Analysis& analysis) {
  CountsByNode counts;
  ForEachNode(model.working.graph(), [&](const Node& node) {
    const bool computes = !IsHostStep(node) && !OnlyMovesData(node) && Subgraphs(node).empty();
    if (computes && NodeView(node, model.working.opset(), analysis).Out().from_data)
      counts[node.name()].assign(std::max<size_t>(model.samples.size(), 1), 1);
  });
  return counts;
}

}  // namespace

Workload CountWorkload(const BatchedModel& model, Placement& placement,
                       const std::map<std::string, std::string>& inside, const Buckets& buckets) {
  Workload workload;
  CountsByNode counts = CountEachNode(model, placement.analysis(), buckets);
  workload.basis = model.samples.empty() ? "at the largest buckets"
                                         : absl::StrCat("over ", model.samples.size(), " samples");
  const bool by_layers = counts.empty();
  if (by_layers) {
    counts = CountLayers(model, placement.analysis());
    workload.basis = "by layers instead, since the model has none";
  }
  ForEachNode(model.working.graph(), [&](const Node& node) {
    if (!counts.contains(node.name())) return;
    Workload::Layer& layer = workload.layers.emplace_back(node.name());
    layer.counts = counts.at(node.name());
    const auto output = std::ranges::find_if(node.output(), [&](const std::string& name) {
      return !name.empty() && inside.contains(name);
    });
    if (output == node.output().end() || placement.Of(node).place != Place::kDevice) return;
    const Lowered& lowered = placement.Of(node).lowered;
    layer.step = inside.at(*output);
    layer.on_vendor_cpu = by_layers ? !lowered.accelerated : lowered.multiplies_on_vendor_cpu();
    for (const Node& part : lowered.fragment.nodes) {
      if (by_layers || SumsProducts(part.op_type())) layer.parts.push_back(part.name());
    }
  });
  for (const Cause& cause : FindCauses(placement, model.lost_shapes, inside)) {
    for (const std::string& node : cause.nodes)
      workload.cause_of_node[node] = workload.causes.size();
    report::Plan::Cause& entry = workload.causes.emplace_back();
    entry.set_what(cause.what);
    entry.set_remedy(cause.remedy);
    entry.set_layers(cause.nodes.size());
  }
  return workload;
}

absl::StatusOr<std::vector<std::set<std::string>>> FindFallbacks(const Bundle& bundle,
                                                                 std::span<const Path> samples,
                                                                 Device& cpu) {
  WorkQueue thread(1);
  SEAM_ASSIGN_OR_RETURN(const auto model,
                        Model::Load(bundle, {.cpu = &cpu, .cpu_threads = &thread}));
  std::map<const StepTimes*, int64_t> calls;
  std::vector<std::set<std::string>> fallbacks;
  for (const Path& path : samples) {
    SEAM_ASSIGN_OR_RETURN(Case sample, ReadCase(path, model->interface()));
    const bool is_refused = !model->SubmitAndWait({.inputs = std::move(sample.inputs)}).ok();
    std::set<std::string>& steps = fallbacks.emplace_back();
    for (const StepTimes* times : model->step_times()) {
      const bool was_called = std::exchange(calls[times], times->calls) != times->calls;
      if (times->is_fallback && (was_called || is_refused)) steps.insert(times->name);
    }
  }
  return fallbacks;
}

}  // namespace seam
