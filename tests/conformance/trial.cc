#include "tests/conformance/trial.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <latch>
#include <optional>
#include <set>
#include <utility>

#include "absl/time/clock.h"
#include "re2/re2.h"
#include "runtime/base/sha256.h"
#include "runtime/cases/cases.h"
#include "runtime/compare/compare.h"
#include "tests/support/models.h"

namespace seam {
namespace {

constexpr char kPlanFile[] = "plan.pb";

// Of an output's largest magnitude. Every model here is a few operators deep, so this allows some
// twenty of the type's roundings, and little else.
double BoundFor(Precision precision) {
  switch (precision) {
    case Precision::kFloat32:
      return 1e-4;
    case Precision::kFloat16:
      return 0.01;
    case Precision::kInt8:
      return 0.08;
  }
}

// Horizon's compilers log a time for each part of a file that the BPU runs.
std::optional<double> EstimatedMicroseconds(const std::string& log) {
  std::optional<double> total;
  re2::StringPiece rest(log);
  double time = 0;
  std::string unit;
  while (RE2::FindAndConsume(&rest, R"(latency = ([\d.]+) (us|ms))", &time, &unit))
    total = total.value_or(0) + (unit == "ms" ? 1000 * time : time);
  return total;
}

}  // namespace

conformance::Check CheckOf(const std::string& name, const absl::Status& status) {
  conformance::Check check;
  check.set_name(name);
  check.set_detail(std::string(status.message()));
  if (status.ok()) check.set_outcome(conformance::Check::PASSED);
  if (absl::IsCancelled(status)) check.set_outcome(conformance::Check::SKIPPED);
  return check;
}

absl::Status Trial::WriteBundle(const Subject& subject, const Path& folder) const {
  SEAM_ASSIGN_OR_RETURN(const TemporaryFolder scratch, MakeScratchFolder());
  const Path samples = scratch.path() / "samples";
  for (size_t i = 0; i < subject.requests.size(); ++i)
    SEAM_RETURN_IF_ERROR(WriteCase(samples / absl::StrCat(i), {subject.requests[i]}));
  Target lenient = target();
  if (!subject.tried_op.empty())
    lenient.operators.insert(lenient.operators.begin(),
                             {.ops = subject.tried_op, .any_attributes = true});
  const PackOptions packing{
      .target = &lenient, .buckets = subject.buckets, .samples = samples, .keep_crumbs = true};

  ConvertOptions conversion = options_.conversion;
  conversion.settings.tool_options = subject.converter_options;
  // Starting the converter's Python takes longer than these conversions.
  if (target().precision == Precision::kInt8 && !subject.stores_answers)
    conversion.settings.python = "false";
  if (!subject.aipp.empty()) conversion.settings.driver_options["aipp"] = subject.aipp;
  SEAM_ASSIGN_OR_RETURN(Packed packed, target().is_cpu() ? Pack(subject.graph, packing, TestCpu())
                                                         : PackAndConvert(subject.graph, packing,
                                                                          conversion, TestCpu()));
  packed.bundle.AddFile(kPlanFile, packed.plan.SerializeAsString());
  return packed.bundle.Write(folder);
}

absl::Status Trial::ListFiles(Bundle bundle) {
  std::map<std::string, manifest::Variant> files;
  ForEachStep(bundle.manifest(), [&](const manifest::Step& step) {
    for (const manifest::Variant& variant : step.device().variants())
      files[variant.file()] = variant;
  });
  for (const auto& [name, variant] : files) {
    conformance::Model::File& file = *entry_->add_files();
    file.set_name(name);
    file.set_accelerated_nodes(variant.accelerated_nodes());
    *file.mutable_vendor_cpu_ops() = variant.vendor_cpu_ops();
    SEAM_ASSIGN_OR_RETURN(const auto log, bundle.Read(variant.log()));
    if (const auto estimate = EstimatedMicroseconds(*log))
      file.set_estimated_microseconds(*estimate);
  }
  return absl::OkStatus();
}

absl::StatusOr<Path> Trial::Convert(const Subject& subject) {
  const std::string name = absl::StrCat(subject.name, "-", Sha256(subject.source).substr(0, 8));
  Path folder = options_.bundles / name;
  if (!Bundle::IsBundle(folder)) SEAM_RETURN_IF_ERROR(WriteBundle(subject, folder));
  SEAM_ASSIGN_OR_RETURN(Bundle bundle, Bundle::Open(folder));
  if (bundle.manifest().target() != target().name) {
    return InvalidArgument(folder.string(), " is for ", bundle.manifest().target(),
                           "; give each target a folder of its own");
  }
  SEAM_ASSIGN_OR_RETURN(const auto plan, bundle.Read(kPlanFile));
  if (!plan_.ParseFromString(*plan)) return absl::DataLossError("its plan is damaged");
  report_.set_converter(bundle.manifest().toolchain());
  entry_ = report_.add_models();
  entry_->set_name(name);
  SEAM_RETURN_IF_ERROR(ListFiles(std::move(bundle)));
  return folder;
}

absl::StatusOr<std::unique_ptr<Model>> Trial::Load(const Path& path, absl::Duration timeout) {
  // Converting may take any time, but from here on a process that hangs is ended.
  constexpr unsigned kSecondsOnTheDevice = 600;
  alarm(kSecondsOnTheDevice);
  std::unique_ptr<Engine>& engine = engines_[timeout];
  if (engine == nullptr) {
    SEAM_ASSIGN_OR_RETURN(engine, Engine::Create({.threads = 2, .device_timeout = timeout}));
  }
  absl::StatusOr<std::unique_ptr<Model>> model = engine->Load(path);
  const bool device_opened = engine->devices().size() > 1;
  if (absl::IsUnavailable(model.status()) && !device_opened)
    return Skip(absl::StrCat("it is converted, but not run: ", model.status().message()));
  if (model.ok()) report_.set_device((*model)->device().description);
  return model;
}

void Trial::AddDeviation(const Value& actual, const NamedValue& expected,
                         Deviations& deviations) const {
  const report::Tensor compared =
      Compare(expected.name, actual, expected.value, {.of_peak = BoundFor(target().precision)});
  double peak = 1e-30;
  for (const double number : ToNumbers(std::get<Tensor>(expected.value)))
    peak = std::max(peak, std::abs(number));
  Deviation& deviation = deviations[expected.name];
  deviation.error = std::max(deviation.error, compared.max_abs() / peak);
  if (!compared.passed()) deviation.failure = absl::StrCat(expected.name, ": ", compared.failure());
}

absl::StatusOr<Deviations> Trial::Measure(const Subject& subject, std::span<Model* const> models,
                                          int rounds) const {
  const size_t requests = subject.requests.size();
  std::vector<absl::StatusOr<Response>> responses(rounds * models.size() * requests);
  std::latch unanswered(std::ssize(responses));
  for (size_t i = 0; i < responses.size(); ++i) {
    Model& model = *models[i / requests % models.size()];
    model.Submit({.inputs = subject.requests[i % requests]},
                 [&, i](absl::StatusOr<Response> response) {
                   responses[i] = std::move(response);
                   unanswered.count_down();
                 });
  }
  unanswered.wait();

  Deviations deviations;
  for (size_t request = 0; request < requests; ++request) {
    const NamedValues references = RunUncut(subject.graph, subject.requests[request]);
    for (size_t i = request; i < responses.size(); i += requests) {
      SEAM_RETURN_IF_ERROR(responses[i].status());
      const Usage& usage = responses[i]->usage;
      if (!target().is_cpu() && (usage.device_steps == 0 || usage.fallback_steps > 0))
        return absl::InternalError("a request ran on the CPU in place of the device");
      for (const NamedValue& reference : references)
        AddDeviation(*FindValue(responses[i]->outputs, reference.name), reference, deviations);
    }
  }
  return deviations;
}

absl::Status Trial::Time(Model& model, const NamedValues& inputs) {
  if (target().is_cpu()) return absl::OkStatus();
  constexpr size_t kMaxRuns = 21;
  const absl::Time enough = absl::Now() + absl::Milliseconds(200);
  std::vector<absl::Duration> times;
  do {
    SEAM_ASSIGN_OR_RETURN(const Response response, model.SubmitAndWait({.inputs = inputs}));
    times.push_back(response.usage.on_accelerator);
  } while (times.size() < kMaxRuns && absl::Now() < enough);
  std::ranges::sort(times);
  entry_->set_measured_microseconds(absl::ToDoubleMicroseconds(times[times.size() / 2]));
  entry_->set_timed_runs(times.size());
  return absl::OkStatus();
}

conformance::Check& Trial::Conclude(const std::string& name, const Deviations& deviations) {
  absl::Status status;
  if (deviations.empty()) status = absl::InternalError("no output was compared");
  double error = 0;
  for (const auto& [output, deviation] : deviations) {
    error = std::max(error, deviation.error);
    if (!deviation.failure.empty()) status.Update(absl::InternalError(deviation.failure));
  }
  conformance::Check& check = *report_.add_checks() = CheckOf(name, status);
  check.set_error(error);
  check.set_model(entry_->name());
  return check;
}

}  // namespace seam
