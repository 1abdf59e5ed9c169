#include "runtime/pack/file_difference.h"

#include <algorithm>
#include <map>
#include <utility>

#include "runtime/base/status.h"
#include "runtime/cases/cases.h"
#include "runtime/compare/accuracy.h"
#include "runtime/compare/compare.h"
#include "runtime/graph/batching/generator.h"
#include "runtime/graph/ir/model_file.h"

namespace seam {
namespace {

constexpr size_t kMaxMeasuredRuns = 8;

absl::StatusOr<std::vector<NamedValues>> InputsToMeasureOn(const BatchedModel& model) {
  std::vector<NamedValues> runs;
  for (const Path& path :
       std::span(model.samples).first(std::min(model.samples.size(), kMaxMeasuredRuns))) {
    SEAM_ASSIGN_OR_RETURN(Case sample, ReadCase(path, model.interface));
    SEAM_RETURN_IF_ERROR(model.interface.Admit(sample.inputs).status());
    runs.push_back(std::move(sample.inputs));
  }
  if (!runs.empty()) return runs;
  const AxisSizes sizes = UsualSizes(model.interface, model.manifest.batching());
  InputGenerator generator(model.interface, model.manifest.batching());
  return std::vector{generator.Generate(sizes), generator.Generate(sizes)};
}

}  // namespace

absl::StatusOr<std::vector<report::Plan::Accuracy>> MeasureDifference(Segment& changed,
                                                                      Segment& file,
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
  for (const auto& [output, of_output] : compared)
    differences.push_back(WorstOf(output, of_output));
  return differences;
}

}  // namespace seam
