#include "runtime/pack/convert/quantization_cost.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "proto/reference.pb.h"
#include "runtime/base/status.h"
#include "runtime/base/work_queue.h"
#include "runtime/capture/capture.h"
#include "runtime/compare/compare.h"
#include "runtime/device/device_queue.h"
#include "runtime/pack/file_difference.h"
#include "runtime/serve/model.h"

namespace seam {
namespace {

constexpr size_t kMaxMeasuredSamples = 8;
constexpr size_t kMaxStoredAnswers = 3;

// The outputs, and as many other values as are worth their room. A long loop's would swamp a
// bundle.
NamedValues WorthStoring(NamedValues values, const Interface& interface) {
  constexpr int64_t kMaxBytes = 8 << 20;
  int64_t bytes = 0;
  std::erase_if(values, [&](const NamedValue& named) {
    bytes += BytesOf(named.value);
    const bool is_output = std::ranges::count(interface.outputs, named.name, &ValueSpec::name) > 0;
    return bytes > kMaxBytes && !is_output;
  });
  return values;
}

absl::Status StoreAnswers(const Case& answers, Bundle& bundle) {
  SEAM_ASSIGN_OR_RETURN(const TemporaryFolder scratch, MakeScratchFolder());
  SEAM_RETURN_IF_ERROR(WriteCase(scratch.path(), answers));
  SEAM_ASSIGN_OR_RETURN(const std::vector<Path> files, ListFolder(scratch.path()));
  const std::string folder = absl::StrCat("answers/", bundle.manifest().answers_size());
  for (const Path& file : files) {
    SEAM_ASSIGN_OR_RETURN(std::string content, ReadFile(file));
    bundle.AddFile(folder / file.filename(), std::move(content));
  }
  bundle.manifest().add_answers(folder);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<QuantizationCost> MeasureQuantization(const Bundle& emulated, Device& emulator,
                                                     Device& cpu, std::span<const Path> samples) {
  SEAM_ASSIGN_OR_RETURN(const TemporaryFolder scratch, MakeScratchFolder());
  SEAM_RETURN_IF_ERROR(emulated.Write(scratch.path() / "bundle"));
  SEAM_ASSIGN_OR_RETURN(const Bundle bundle, Bundle::Open(scratch.path() / "bundle"));
  WorkQueue cpu_thread(1);
  // An emulator may take any time.
  DeviceQueue emulator_queue(emulator, absl::InfiniteDuration());
  SEAM_ASSIGN_OR_RETURN(const auto model,
                        Model::Load(bundle, {&cpu, &cpu_thread, &emulator_queue}));

  QuantizationCost cost;
  std::map<std::string, std::vector<report::Tensor>> runs;
  for (const Path& path : samples.first(std::min(samples.size(), kMaxMeasuredSamples))) {
    SEAM_ASSIGN_OR_RETURN(Case sample, ReadCase(path, model->interface()));
    if (!model->rules().Admit(sample.inputs).ok()) continue;  // It is longer than the buckets.
    const Request request{.inputs = sample.inputs};
    SEAM_ASSIGN_OR_RETURN(const Response exact, model->SubmitAndWait(OnCpuOnly(request)));
    SEAM_ASSIGN_OR_RETURN(NamedValues quantized, RecordValues(*model, request));
    for (const auto& [name, expected] : exact.outputs) {
      if (const Value* actual = FindValue(quantized, name))
        runs[name].push_back(Compare(name, *actual, expected, {}));
    }
    // Random numbers have no right answer.
    if (cost.answers.size() == kMaxStoredAnswers || !bundle.manifest().unchecked().empty())
      continue;
    Case answers{std::move(sample.inputs), WorthStoring(std::move(quantized), model->interface())};
    answers.label.set_origin(reference::Label::COMPILED);
    answers.label.set_source(emulator.info().description);
    cost.answers.push_back(std::move(answers));
  }
  for (const auto& [output, of_output] : runs) cost.outputs.push_back(WorstOf(output, of_output));
  return cost;
}

absl::Status RecordQuantizationCost(const QuantizationCost& cost, Packed& packed) {
  for (const Case& answers : cost.answers)
    SEAM_RETURN_IF_ERROR(StoreAnswers(answers, packed.bundle));
  for (const report::Plan::Accuracy& accuracy : cost.outputs) {
    *packed.plan.add_accuracy() = accuracy;
    packed.plan.add_conversion("quantised, " + Describe(accuracy));
  }
  return absl::OkStatus();
}

}  // namespace seam
