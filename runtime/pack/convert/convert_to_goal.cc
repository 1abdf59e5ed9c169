#include "runtime/pack/convert/convert_to_goal.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "runtime/base/check.h"
#include "runtime/base/status.h"
#include "runtime/capture/capture.h"
#include "runtime/compare/accuracy.h"
#include "runtime/io/image_tensor.h"
#include "runtime/pack/convert/emulation.h"
#include "runtime/pack/convert/nv12_input.h"
#include "runtime/pack/precision/precision_search.h"

namespace seam {
namespace {

constexpr int kMaxConversions = 4;

std::map<std::string, double> MultiplyAddsByNode(const Workload& workload) {
  constexpr double kUncounted = 1e7;  // Every layer is then taken to be as large as any other.
  std::map<std::string, double> work;
  for (const Workload::Layer& layer : workload.layers) {
    const double sum = std::accumulate(layer.counts.begin(), layer.counts.end(), 0.0);
    const double mean =
        layer.counts.empty() ? kUncounted : sum / static_cast<double>(layer.counts.size());
    for (const std::string& part : layer.parts)
      work[part] = mean / static_cast<double>(layer.parts.size());
  }
  return work;
}

double EstimatedMicroseconds(const report::Plan& plan) {
  double total = 0;
  for (const report::Plan::Variant& variant : plan.variants())
    total += variant.estimated_microseconds();
  return total;
}

// One call of ConvertToGoal.
class GoalSeeker {
 public:
  GoalSeeker(const Packed& packed, const BatchedModel& model, ConversionContext context,
             const AccuracyGoal& goal, const SampleSplit& samples, TestSet& tests)
      : packed_(packed),
        model_(model),
        context_(std::move(context)),
        goal_(goal),
        samples_(samples),
        tests_(tests),
        search_({packed.bundle, context_.target, context_.options.settings, goal_, context_.samples,
                 tests, MultiplyAddsByNode(packed.workload), context_.cpu, context_.progress}) {}

  absl::StatusOr<ConversionOutcome> Run() {
    SEAM_RETURN_IF_ERROR(ChooseNv12());
    SEAM_ASSIGN_OR_RETURN(context_.widened, search_.FirstTry());
    SEAM_ASSIGN_OR_RETURN(Attempt best, Try());
    if (!best.outcome.converted) return std::move(best.outcome);
    const double first_microseconds = EstimatedMicroseconds(best.outcome.converted->plan);
    Attempt latest = best;
    while (ShouldGoOn(latest)) {
      SEAM_ASSIGN_OR_RETURN(
          const Precisions next,
          search_.NextTry(context_.widened, *latest.evaluation, latest.outcome.narrowed_nodes));
      const bool gives_up_nv12 = GiveUpCostlyNv12();
      if (next == context_.widened && !gives_up_nv12) break;
      context_.widened = next;
      context_.progress(absl::StrCat(
          absl::StrFormat("the error is %.3g times the goal's; widening ", ShortfallOf(latest)),
          next.size(), " nodes"));
      SEAM_ASSIGN_OR_RETURN(latest, Try());
      for (const conversion::Result& refusal : latest.outcome.refusals)
        Present(best.outcome.converted)
            .plan.add_conversion("the converter refuses more widened layers: " +
                                 refusal.rejection());
      if (latest.evaluation.ok() && ShortfallOf(latest) < ShortfallOf(best)) best = latest;
    }
    Packed& packed = Present(best.outcome.converted);
    ReportWidened(best.outcome.precisions, first_microseconds, packed.plan);
    Record(best, packed);
    return std::move(best.outcome);
  }

 private:
  struct Attempt {
    ConversionOutcome outcome;
    absl::StatusOr<Evaluation> evaluation;
    std::string source;  // Of the evaluation.
    std::string nv12_note;
  };

  bool HasSamples() const { return !samples_.test.empty(); }
  double ShortfallOf(const Attempt& attempt) const {
    return attempt.evaluation->ShortfallOf(goal_);
  }

  bool ShouldGoOn(const Attempt& attempt) const {
    const double enough = conversions_ == 1 ? 1 : PrecisionSearch::kAimedShortfall;
    return goal_.is_sought && HasSamples() && !model_.is_random && attempt.evaluation.ok() &&
           ShortfallOf(attempt) > enough && conversions_ < kMaxConversions;
  }

  absl::Status ChooseNv12() {
    const Converter& converter = *context_.target.converter;
    if (!context_.options.allows_nv12 || model_.sample_sequences != nullptr ||
        converter.TakesPixels(context_.options.settings))
      return absl::OkStatus();
    absl::StatusOr<std::string> input = FindNv12Input(*tests_.float_model().checked(), converter);
    if (absl::IsNotFound(input.status())) return absl::OkStatus();
    if (input.ok() && HasSamples() && goal_.is_sought) {
      SEAM_ASSIGN_OR_RETURN(const Evaluation loss, EvaluateNv12(*input, tests_));
      nv12_shortfall_ = loss.ShortfallOf(goal_);
      if (nv12_shortfall_ > 1)
        input = absl::OutOfRangeError("its coarser colours alone would miss the accuracy goal");
    }
    context_.nv12_input = input.value_or("");
    nv12_note_ = input.ok()
                     ? absl::StrCat("the device takes '", *input, "' as NV12, and normalises it")
                     : absl::StrCat("the device does not take NV12: ", input.status().message());
    return absl::OkStatus();
  }

  // No widening makes up for the colours, so after a miss they may leave too little room.
  bool GiveUpCostlyNv12() {
    constexpr double kLargestShortfall = 0.5;
    if (context_.nv12_input.empty() || nv12_shortfall_ <= kLargestShortfall) return false;
    context_.nv12_input.clear();
    nv12_note_ =
        "the device does not take NV12: its coarser colours cost over half of what the accuracy "
        "goal allows, and the goal was missed";
    return true;
  }

  absl::StatusOr<Attempt> Try() {
    ++conversions_;
    Attempt attempt;
    attempt.nv12_note = nv12_note_;
    SEAM_ASSIGN_OR_RETURN(attempt.outcome, ConvertBundle(packed_, context_));
    if (!attempt.outcome.converted) return attempt;
    context_.progress("measuring the accuracy");
    const bool is_emulated = attempt.outcome.emulated.has_value();
    attempt.source = is_emulated ? "the converter's quantised model" : "simulated rounding";
    attempt.evaluation = is_emulated ? EvaluateEmulation(attempt.outcome)
                                     : EvaluateSimulation(attempt.outcome.precisions);
    attempt.outcome.emulated.reset();
    return attempt;
  }

  absl::StatusOr<Evaluation> EvaluateEmulation(ConversionOutcome& outcome) const {
    SEAM_ASSIGN_OR_RETURN(const TemporaryFolder scratch, MakeScratchFolder());
    SEAM_ASSIGN_OR_RETURN(const auto emulator, context_.target.converter->OpenEmulator(
                                                   context_.options.settings, scratch.path()));
    return Emulate(Present(outcome.emulated), *emulator, context_.cpu, tests_,
                   Present(outcome.converted).bundle);
  }

  absl::StatusOr<Evaluation> EvaluateSimulation(const Precisions& precisions) {
    SEAM_ASSIGN_OR_RETURN(RoundingSimulator * simulator, search_.Simulator());
    simulator->SetPrecisions(precisions);
    Model& model = simulator->model();
    return tests_.Evaluate([&](NamedValues inputs) {
      for (const ValueSpec& spec : model.interface().inputs) {
        if (spec.name != context_.nv12_input || !HasSamples()) continue;
        Value& image = std::ranges::find(inputs, spec.name, &NamedValue::name)->value;
        image = ThroughNv12(std::get<Tensor>(image), Present(spec.image));
      }
      return RecordValues(model, {.inputs = std::move(inputs)});
    });
  }

  void ReportWidened(const Precisions& precisions, double first_microseconds,
                     report::Plan& plan) const {
    std::map<std::string, NodePrecision> originals;
    for (const auto& [node, precision] : precisions) {
      const auto original = packed_.original_nodes.find(node);
      if (original != packed_.original_nodes.end())
        originals[original->second] = std::max(originals[original->second], precision);
    }
    std::map<std::string, int> counts;
    for (const auto& [node, precision] : originals) {
      report::Plan::Layer& layer = *plan.add_widened();
      layer.set_name(node);
      layer.set_reason(std::string(NameOf(precision)));
      ++counts[layer.reason()];
    }
    plan.set_precision_attempts(conversions_);
    if (originals.empty()) return;
    std::string line =
        absl::StrCat("layers that are widened: ",
                     absl::StrJoin(counts, ", ", [](std::string* out, const auto& entry) {
                       absl::StrAppend(out, entry.second, " to ", entry.first);
                     }));
    if (conversions_ > 1) absl::StrAppend(&line, ", found in ", conversions_, " conversions");
    if (conversions_ > 1 && first_microseconds > 0) {
      absl::StrAppendFormat(
          &line,
          "; the estimated time is %.2f times the first conversion's, without what runs on the CPU",
          EstimatedMicroseconds(plan) / first_microseconds);
    }
    plan.add_conversion(line);
  }

  void Record(const Attempt& attempt, Packed& packed) const {
    if (!attempt.nv12_note.empty()) packed.plan.add_conversion(attempt.nv12_note);
    if (!attempt.evaluation.ok()) {
      if (HasSamples())
        packed.plan.add_warnings(absl::StrCat("What quantisation cost is not measured: ",
                                              attempt.evaluation.status().message()));
      return;
    }
    const char* inputs =
        samples_.holds_back ? "samples that were held back" : "the samples that calibrated it";
    if (context_.target.precision != Precision::kInt8)
      inputs = HasSamples() ? "the samples" : "made-up inputs";
    const std::string source = absl::StrCat(attempt.source, ", on ", inputs);
    RecordNoise(attempt.evaluation->noise, source, packed.bundle.manifest());
    if (!HasSamples()) return;
    std::string heading = "accuracy by " + source;
    if (const int more = attempt.evaluation->calibration_samples; more > 0)
      absl::StrAppend(&heading, ", with the decisions on ", more, " that calibrated it");
    packed.plan.add_conversion(heading + ":");
    for (const report::Plan::Accuracy& output : attempt.evaluation->outputs) {
      *packed.plan.add_accuracy() = output;
      packed.plan.add_conversion("  " + Describe(output));
      if (!goal_.is_sought || model_.is_random || goal_.ShortfallOf(output) <= 1) continue;
      packed.plan.add_warnings(absl::StrFormat(
          "The accuracy goal is missed: '%s' has %.3g times the error that it allows. Check that "
          "the samples "
          "are real inputs, or change the goal with %s",
          output.output(), goal_.ShortfallOf(output), SpellingOf(Setting::kAccuracy)));
    }
  }

  void RecordNoise(std::span<const manifest::Noise> measured, const std::string& source,
                   manifest::Manifest& manifest) const {
    // References will come from the file, whose own rounding these measurements lack.
    if (!model_.made_float.empty() || model_.is_random) return;
    SlotId slot = 0;
    std::set<std::string> is_worth_keeping;
    const CheckedManifest& checked = *tests_.float_model().checked();
    for (const ValueSpec& spec : checked.slots()) {
      // Made-up inputs say little, but more than do a few elements of their own size.
      constexpr int64_t kFewElements = 16;
      const bool is_small = std::abs(ElementCount(spec.StaticShape())) <= kFewElements;
      if (checked.ProvenanceOf(slot++).reduced && (HasSamples() || is_small))
        is_worth_keeping.insert(spec.name);
    }
    for (const manifest::Noise& noise : measured) {
      if (is_worth_keeping.contains(noise.tensor())) *manifest.add_noise() = noise;
    }
    if (!manifest.noise().empty()) manifest.set_noise_source(source);
  }

  const Packed& packed_;
  const BatchedModel& model_;
  ConversionContext context_;
  const AccuracyGoal& goal_;
  const SampleSplit& samples_;
  TestSet& tests_;
  PrecisionSearch search_;
  int conversions_ = 0;
  double nv12_shortfall_ = 0;  // Of the model in float, with only its colours changed.
  std::string nv12_note_;
};

}  // namespace

absl::StatusOr<ConversionOutcome> ConvertToGoal(const Packed& packed, const BatchedModel& model,
                                                ConversionContext context) {
  constexpr size_t kFewestRunsInHalfFloats = 8;
  if (packed.original_nodes.empty()) return ConvertBundle(packed, context);
  SampleSplit samples = SampleSplit::Of(model.samples);
  if (const auto& sequences = model.sample_sequences)
    samples = {model.samples, sequences->tests, sequences->holds_back};
  const bool is_int8 = context.target.precision == Precision::kInt8;
  AccuracyGoal goal = context.options.goal;
  const bool is_stream = model.sample_sequences != nullptr && !model.sequences.has_decoder();
  if (is_stream && !goal.has_own_l2) goal.relative_l2 = AccuracyGoal::kRelativeL2OfStreams;
  SEAM_ASSIGN_OR_RETURN(const auto tests,
                        TestSet::Create(packed.bundle, samples, goal, context.cpu));
  if (!is_int8) tests->Vary(kFewestRunsInHalfFloats);
  context.samples = is_int8 ? samples.calibration : model.samples;
  return GoalSeeker(packed, model, std::move(context), goal, samples, *tests).Run();
}

}  // namespace seam
