#include "runtime/pack/precision/test_set.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>
#include <utility>

#include "runtime/base/status.h"
#include "runtime/bundle/value_names.h"
#include "runtime/capture/capture.h"
#include "runtime/capture/steps.h"
#include "runtime/cases/cases.h"
#include "runtime/compare/accuracy.h"
#include "runtime/compare/decisions.h"
#include "runtime/compare/metrics.h"
#include "runtime/graph/batching/generator.h"
#include "runtime/kernels/convert.h"

namespace seam {
namespace {

// Such an output may hold just one decision for each sample.
bool DecidesByRows(const manifest::OutputKind& kind) {
  return kind.kind() == manifest::OutputKind::CLASSES || kind.kind() == manifest::OutputKind::TEXT;
}

// One output over several runs.
struct OutputTally {
  void Add(const std::string& name, const Tensor& actual, const Tensor& expected,
           const manifest::OutputKind& kind, double clear_margin) {
    runs.push_back(Compare(name, actual, expected, {}));
    AddOnlyDecisions(actual, expected, kind, clear_margin);
    if (runs.back().measured() && IsFloat(expected.dtype()))
      overall.Add(Metrics::MeasureWithoutHugeValues(actual, expected, {}));
  }

  void AddOnlyDecisions(const Tensor& actual, const Tensor& expected,
                        const manifest::OutputKind& kind, double clear_margin) {
    if (const auto more = CompareDecisions(kind, actual, expected, {.relative = clear_margin}))
      AddDecisions(*more, decisions);
  }

  report::Plan::Accuracy Result(const std::string& name) const {
    report::Plan::Accuracy accuracy = WorstOf(name, runs);
    accuracy.set_overall_relative_l2(overall.RelativeL2());
    if (decisions.kind() != manifest::OutputKind::NONE) *accuracy.mutable_decisions() = decisions;
    return accuracy;
  }

  std::vector<report::Tensor> runs;
  Metrics overall;
  report::Decisions decisions;
};

NamedValues ScaledBy(double factor, NamedValues inputs) {
  for (NamedValue& input : inputs) {
    const auto* tensor = std::get_if<Tensor>(&input.value);
    if (tensor == nullptr || !IsFloat(tensor->dtype())) continue;
    std::vector<double> numbers = ToNumbers(*tensor);
    // Whole numbers may be masks or counts.
    for (double& number : numbers) number *= number == std::floor(number) ? 1 : factor;
    input.value = FromNumbers(tensor->dtype(), tensor->shape(), numbers);
  }
  return inputs;
}

}  // namespace

double Evaluation::ShortfallOf(const AccuracyGoal& goal) const {
  double largest = 0;
  for (const report::Plan::Accuracy& output : outputs)
    largest = std::max(largest, goal.ShortfallOf(output));
  return largest;
}

absl::StatusOr<std::unique_ptr<TestSet>> TestSet::Create(const Bundle& bundle,
                                                         const SampleSplit& samples,
                                                         const AccuracyGoal& goal, Device& cpu) {
  std::unique_ptr<TestSet> set(new TestSet);
  set->clear_margin_ = goal.ClearMargin();
  SEAM_ASSIGN_OR_RETURN(set->model_,
                        Model::Load(bundle, {.cpu = &cpu, .cpu_threads = &set->thread_}));
  if (!samples.test.empty()) {
    SEAM_RETURN_IF_ERROR(set->ReadSamples(samples));
    return set;
  }
  const Interface& interface = set->model_->interface();
  InputGenerator generator(interface, bundle.manifest().batching());
  // A model may well reject inputs that are made up.
  set->Add(generator.Generate(UsualSizes(interface, bundle.manifest().batching()))).IgnoreError();
  return set;
}

bool TestSet::RaisePeaks(const NamedValues& values, std::map<std::string, double>& peaks) const {
  constexpr double kClearRise = 1.25;
  bool is_louder = false;
  for (const auto& [name, value] : values) {
    const auto* tensor = std::get_if<Tensor>(&value);
    const std::optional<std::string> output = JudgedOutput(name);
    if (!output || tensor == nullptr || !IsFloat(tensor->dtype())) continue;
    const double peak = Metrics::MeasureWithoutHugeValues(*tensor, *tensor, {}).peak;
    if (peak <= kClearRise * peaks[*output]) continue;
    peaks[*output] = peak;
    is_louder = true;
  }
  return is_louder;
}

// Among a dozen decisions, two clear changes are often mere chance, and would cost a sound model
// most of its speed.
bool TestSet::NeedsMoreDecisions(const NamedValues& values) const {
  constexpr double kEnoughDecisions = 48;
  const auto runs = static_cast<double>(inputs_.size());
  return std::ranges::any_of(values, [&](const NamedValue& output) {
    const auto* tensor = std::get_if<Tensor>(&output.value);
    if (tensor == nullptr || model_->interface().FindOutput(output.name) == nullptr) return false;
    const manifest::OutputKind kind = KindOf(output.name, *tensor);
    if (!DecidesByRows(kind)) return false;
    const auto decisions = CompareDecisions(kind, *tensor, *tensor, {});
    return decisions && decisions->count() * runs <= kEnoughDecisions;
  });
}

absl::Status TestSet::ReadSamples(const SampleSplit& samples) {
  constexpr size_t kMaxSamplesForRanges = 100;
  constexpr size_t kMaxSamplesForNoise = 16;
  size_t loud_samples = 0;
  std::map<std::string, double> peaks;
  std::vector<Path> paths = samples.test;
  if (samples.holds_back)
    paths.insert(paths.end(), samples.calibration.begin(), samples.calibration.end());
  paths.resize(std::min(paths.size(), kMaxSamplesForRanges));
  for (size_t i = 0; i < paths.size(); ++i) {
    SEAM_ASSIGN_OR_RETURN(Case sample, ReadCase(paths[i], model_->interface()));
    const bool is_sequence = CountSteps(model_->interface(), sample.inputs) > 0;
    // It may be longer than the buckets.
    if (!is_sequence && !model_->rules().Admit(sample.inputs).ok()) continue;
    const absl::Status added = Add(std::move(sample.inputs));
    if (absl::IsOutOfRange(added)) continue;
    SEAM_RETURN_IF_ERROR(Annotate(added, paths[i].string()));
    for (const auto& [name, value] : references_.back())
      ranges_.AddReference(std::string(WithoutTrips(name)), value);
    const bool is_louder = RaisePeaks(references_.back(), peaks);
    if (i < samples.test.size()) continue;
    const bool adds_noise = is_louder && loud_samples < kMaxSamplesForNoise;
    if (adds_noise) ++loud_samples;
    if (adds_noise || NeedsMoreDecisions(references_.back())) {
      roles_.back() = Role::kCalibrated;
      continue;
    }
    roles_.pop_back();
    inputs_.pop_back();
    references_.pop_back();
  }
  return absl::OkStatus();
}

absl::Status TestSet::Add(NamedValues inputs) {
  SEAM_ASSIGN_OR_RETURN(NamedValues values, RecordValues(*model_, {.inputs = inputs}));
  inputs_.push_back(std::move(inputs));
  references_.push_back(std::move(values));
  roles_.push_back(Role::kTest);
  return absl::OkStatus();
}

void TestSet::Vary(size_t count) {
  const size_t given = inputs_.size();
  for (size_t i = given; given > 0 && i < count; ++i)
    Add(ScaledBy(1 - 0.0013 * static_cast<double>(i), inputs_[i % given])).IgnoreError();
  std::ranges::fill(std::span(roles_).subspan(given), Role::kCopy);
}

manifest::OutputKind TestSet::KindOf(const std::string& output, const Tensor& expected) const {
  const auto& declared = model_->manifest().output_kinds();
  return declared.contains(output) ? declared.at(output) : RecognizeKind(expected);
}

// In a sequence, a state counts only by what it does to the other outputs.
std::optional<std::string> TestSet::JudgedOutput(const std::string& value) const {
  const Interface& interface = model_->interface();
  if (interface.FindOutput(value) != nullptr) return value;
  const absl::string_view output = WithoutTrips(value);
  if (interface.FindOutput(output) == nullptr || interface.IsStateOutput(output))
    return std::nullopt;
  return std::string(output);
}

absl::StatusOr<Evaluation> TestSet::Evaluate(Run run) const {
  NoiseMeter meter = ranges_;
  std::map<std::string, OutputTally> tallies;
  std::set<size_t> calibration_samples;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    SEAM_ASSIGN_OR_RETURN(const NamedValues values, run(inputs_[i]));
    std::map<absl::string_view, const Value*> by_name;
    for (const NamedValue& value : values) by_name[value.name] = &value.value;
    for (const auto& [name, reference] : references_[i]) {
      const auto* actual = by_name.contains(name) ? std::get_if<Tensor>(by_name.at(name)) : nullptr;
      const auto* expected = std::get_if<Tensor>(&reference);
      if (actual == nullptr || expected == nullptr) continue;
      meter.AddError(std::string(WithoutTrips(name)), *actual, *expected);
      const std::optional<std::string> output = JudgedOutput(name);
      if (!output) continue;
      const manifest::OutputKind kind = KindOf(*output, *expected);
      if (roles_[i] == Role::kTest)
        tallies[*output].Add(name, *actual, *expected, kind, clear_margin_);
      if (roles_[i] == Role::kCalibrated && DecidesByRows(kind) && tallies.contains(*output)) {
        tallies[*output].AddOnlyDecisions(*actual, *expected, kind, clear_margin_);
        calibration_samples.insert(i);
      }
    }
  }
  Evaluation evaluation{.calibration_samples = static_cast<int>(calibration_samples.size())};
  for (const auto& [name, tally] : tallies) evaluation.outputs.push_back(tally.Result(name));
  evaluation.noise = meter.Errors();
  return evaluation;
}

absl::StatusOr<std::map<std::string, double>> TestSet::RelativeErrors(Model& model,
                                                                      size_t count) const {
  std::map<std::string, Metrics> sums;
  for (size_t i = 0; i < std::min(count, inputs_.size()); ++i) {
    SEAM_ASSIGN_OR_RETURN(const Response response, RunSteps(model, {.inputs = inputs_[i]}));
    for (const auto& [name, value] : response.outputs) {
      const auto* actual = std::get_if<Tensor>(&value);
      const auto* expected = std::get_if<Tensor>(FindValue(references_[i], name));
      const std::optional<std::string> output = JudgedOutput(name);
      if (output && actual != nullptr && expected != nullptr && IsFloat(actual->dtype()) &&
          actual->shape() == expected->shape())
        sums[*output].Add(Metrics::MeasureWithoutHugeValues(*actual, *expected, {}));
    }
  }
  std::map<std::string, double> errors;
  for (const auto& [name, sum] : sums) errors[name] = sum.RelativeL2();
  return errors;
}

}  // namespace seam
