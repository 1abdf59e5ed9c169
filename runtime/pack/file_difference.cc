#include "runtime/pack/file_difference.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_format.h"
#include "runtime/base/status.h"
#include "runtime/cases/cases.h"
#include "runtime/compare/compare.h"
#include "runtime/graph/batching/generator.h"
#include "runtime/graph/ir/model_file.h"

namespace seam {
namespace {

constexpr size_t kMaxMeasuredRuns = 8;

absl::StatusOr<std::vector<NamedValues>> InputsToMeasureOn(const BatchedModel& model) {
  std::vector<NamedValues> runs;
  for (const Path& path : std::span(model.samples).first(std::min(model.samples.size(), kMaxMeasuredRuns))) {
    SEAM_ASSIGN_OR_RETURN(Case sample, ReadCase(path, model.interface));
    SEAM_RETURN_IF_ERROR(model.interface.Admit(sample.inputs).status());
    runs.push_back(std::move(sample.inputs));
  }
  if (!runs.empty()) return runs;
  constexpr int64_t kUsualLength = 32;
  AxisSizes sizes;
  for (const std::string& axis : model.interface.axes) {
    const auto buckets = model.interface.buckets.find(axis);
    sizes[axis] = buckets == model.interface.buckets.end() ? kUsualLength : buckets->second.front();
    if (axis == model.manifest.batching().row_axis()) sizes[axis] = 1;
  }
  InputGenerator generator(model.interface, model.manifest.batching());
  return std::vector{generator.Generate(sizes), generator.Generate(sizes)};
}

}  // namespace

report::Plan::Accuracy WorstOf(const std::string& output, const std::vector<report::Tensor>& runs) {
  report::Plan::Accuracy accuracy;
  accuracy.set_output(output);
  accuracy.set_samples(runs.size());
  accuracy.set_changes_shape(!std::ranges::all_of(runs, &report::Tensor::measured));
  if (accuracy.changes_shape()) return accuracy;
  accuracy.set_cosine(std::ranges::min(runs, {}, &report::Tensor::cosine).cosine());
  accuracy.set_relative_l2(std::ranges::max(runs, {}, &report::Tensor::relative_l2).relative_l2());
  accuracy.set_max_abs(std::ranges::max(runs, {}, &report::Tensor::max_abs).max_abs());
  return accuracy;
}

std::string Describe(const report::Plan::Accuracy& accuracy) {
  const std::string subject = absl::StrCat("'", accuracy.output(), "' ");
  if (accuracy.changes_shape()) return subject + "changes its shape on some samples";
  return absl::StrFormat(
      "%shas at worst cosine %.4f, relative L2 %.3g and an error of %.3g over %d samples", subject,
      accuracy.cosine(), accuracy.relative_l2(), accuracy.max_abs(), accuracy.samples());
}

absl::StatusOr<std::vector<report::Plan::Accuracy>> MeasureDifference(Segment& changed, Segment& file,
                                                                      const BatchedModel& model) {
  SEAM_ASSIGN_OR_RETURN(const std::vector<NamedValues> runs, InputsToMeasureOn(model));
  std::map<std::string, std::vector<report::Tensor>> compared;
  for (const NamedValues& inputs : runs) {
    const absl::StatusOr<NamedValues> expected = RunByName(file, inputs);
    if (!expected.ok()) continue;
    SEAM_ASSIGN_OR_RETURN(const NamedValues actual, RunByName(changed, inputs));
    for (const auto& [name, value] : *expected) {
      if (IsFloat(DTypeOf(value)))
        compared[name].push_back(Compare(name, *FindValue(actual, name), value, {}));
    }
  }
  std::vector<report::Plan::Accuracy> differences;
  differences.reserve(compared.size());
  for (const auto& [output, of_output] : compared) differences.push_back(WorstOf(output, of_output));
  return differences;
}

}  // namespace seam
