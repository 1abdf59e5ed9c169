#include "runtime/verify/verifier.h"

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "runtime/base/check.h"
#include "runtime/base/files.h"
#include "runtime/base/status.h"
#include "runtime/base/text.h"
#include "runtime/bundle/image_inputs.h"
#include "runtime/bundle/value_names.h"
#include "runtime/capture/capture.h"
#include "runtime/capture/steps.h"
#include "runtime/kernels/copy.h"
#include "runtime/tensor/tensor.h"
#include "runtime/verify/batch_company.h"
#include "runtime/verify/case_comparator.h"
#include "runtime/verify/diagnosis.h"

namespace seam {
namespace {

std::string DescribeOrigin(const reference::Label& label) {
  std::string origin = "float values";
  if (label.origin() == reference::Label::SNAPSHOT)
    origin = "a device's snapshot, which need not be right";
  if (label.origin() == reference::Label::COMPILED) origin = "the compiled model's golden outputs";
  if (!label.source().empty()) absl::StrAppend(&origin, ", from ", label.source());
  return origin;
}

// Every name that a reference or a tolerance could mean, without trips.
struct KnownNames {
  explicit KnownNames(const Model& model) {
    for (SlotId slot = 0; slot < model.checked()->slots().size(); ++slot) {
      const std::vector<std::string>& names = model.checked()->NamesOf(slot);
      exposed.insert(names.begin(), names.end());
    }
    all.assign(exposed.begin(), exposed.end());
    for (const auto& tensor : model.hidden().tensors()) all.push_back(tensor.name());
  }

  std::set<std::string> exposed;
  std::vector<std::string> all;  // The hidden ones too.
};

// Verifies one case. It is used once.
class Verifier {
 public:
  Verifier(Model& model, Case to_verify, const report::Criteria& criteria, const Request& caller)
      : model_(model),
        manifest_(*model.checked()),
        known_names_(model),
        case_(std::move(to_verify)),
        criteria_(criteria),
        caller_(caller) {}

  report::Case Run() && {
    result_.set_device(model_.device().name);
    result_.set_runtime(model_.device().description);
    result_.set_bundle_sha256(model_.checksum());
    const absl::Status status = CatchOutOfMemory([&] { return Examine(); });
    if (!status.ok()) result_.set_failure(std::string(status.message()));
    const report::Tensor* failed = FirstFailure();
    if (failed != nullptr) result_.set_first_failure(failed->name());
    result_.set_passed(status.ok() && failed == nullptr);
    return std::move(result_);
  }

 private:
  static constexpr int kMaxExplained = 8;  // Later failures mostly follow from the first.

  // A value of the plain run, and its entry in the report.
  struct Row {
    const CapturedValue* captured;
    report::Tensor* tensor;
  };

  // The values that a run took from the references, each with its trips.
  using ForcedValues = std::set<std::pair<SlotId, std::vector<int64_t>>>;

  const report::Tensor* FirstFailure() const {
    const auto failed = std::ranges::find(result_.tensors(), false, &report::Tensor::passed);
    return failed == result_.tensors().end() ? nullptr : &*failed;
  }

  absl::StatusOr<CapturedRun> Capture(CaptureOptions options) {
    return RunAndCapture(model_, caller_.WithInputs(case_.inputs), std::move(options));
  }

  absl::StatusOr<Response> RunWith(RunOverrides overrides) {
    Request request = caller_.WithInputs(case_.inputs);
    request.overrides = std::make_shared<const RunOverrides>(std::move(overrides));
    return RunSteps(model_, std::move(request));
  }

  absl::Status Examine() {
    SEAM_RETURN_IF_ERROR(CheckTolerancesAreOfTensors());
    SEAM_RETURN_IF_ERROR(PrepareCase());
    SEAM_ASSIGN_OR_RETURN(plain_, Capture({.names = reference_names_}));
    result_.set_steps(CountSteps(model_.interface(), case_.inputs));
    result_.set_device_steps(plain_.response.usage.device_steps);
    result_.set_fallback_steps(plain_.response.usage.fallback_steps);
    const bool compared = CompareAll();
    SEAM_RETURN_IF_ERROR(MeasureOwnErrors());
    if (result_.blamed_step().empty()) SEAM_RETURN_IF_ERROR(BlameWhatDoesNotRepeat());
    if (result_.cause().empty()) SEAM_RETURN_IF_ERROR(BlameInputs());
    if (FirstFailure() != nullptr) BlamePreparation();
    ReportUnseen();
    ReportUnchecked();
    if (criteria_.in_batch()) SEAM_RETURN_IF_ERROR(Annotate(CheckInBatch(), "in a batch"));
    if (criteria_.timed()) SEAM_RETURN_IF_ERROR(Time());
    if (compared || FirstFailure() != nullptr) return absl::OkStatus();
    return InvalidArgument(
        "the case has no reference for anything that the model computes and exposes");
  }

  // A mistyped tolerance would leave its tensor to the default, which may be looser.
  absl::Status CheckTolerancesAreOfTensors() const {
    for (const report::Criteria::Tolerance& tolerance : criteria_.tolerances()) {
      const std::string& name = tolerance.tensor();
      const std::string plain(WithoutTrips(name));
      const bool is_known =
          known_names_.exposed.contains(name) || std::ranges::count(known_names_.all, plain) > 0;
      if (name == "*" || is_known) continue;
      return InvalidArgument(Setting::kTolerance, " ", name,
                             ": the model has no tensor of this name",
                             Suggestion(plain, known_names_.all));
    }
    for (const auto& [name, kind] : criteria_.output_kinds()) {
      if (!known_names_.exposed.contains(name))
        return InvalidArgument(Setting::kOutputKinds, " ", name, ": the model gives ",
                               QuotedNames(model_.interface().outputs));
    }
    return absl::OkStatus();
  }

  absl::Status PrepareCase() {
    SEAM_RETURN_IF_ERROR(CheckLabel(case_.label));
    SEAM_RETURN_IF_ERROR(DecodeImageInputs(model_.interface(), case_.inputs).status());
    if (criteria_.against_cpu() && model_.device().name == "cpu")
      return InvalidArgument("the model runs on the CPU, so it would be compared with itself");
    if (criteria_.against_cpu()) {
      const Request on_cpu = OnCpuOnly(caller_.WithInputs(case_.inputs));
      SEAM_ASSIGN_OR_RETURN(case_.references, Annotate(RecordValues(model_, on_cpu), "on the CPU"));
      case_.label.Clear();
      case_.label.set_source("the bundle's own ONNX graphs");
    }
    result_.set_references(DescribeOrigin(case_.label));
    for (report::Case::Hidden& hidden : SetHiddenAside(model_.hidden(), case_.references))
      *result_.add_hidden() = std::move(hidden);
    for (const NamedValue& reference : case_.references) {
      if (!reference_names_.insert(reference.name).second)
        return InvalidArgument("two references have the same name");
    }
    comparator_ = std::make_unique<CaseComparator>(model_, case_, criteria_);
    result_.set_limits(comparator_->DescribeLimits());
    return absl::OkStatus();
  }

  bool IsOutput(const std::string& name) const {
    return FindValue(plain_.response.outputs, name) != nullptr;
  }

  // Returns whether anything that the model computes was among the values.
  bool CompareAll() {
    bool compared = false;
    int explained = 0;
    for (const CapturedValue& captured : plain_.values) {
      if (!seen_.insert(captured.name).second) continue;
      if (!captured.value) {
        result_.add_hidden()->set_name(captured.name);
        continue;
      }
      report::Tensor& tensor = *result_.add_tensors();
      tensor = comparator_->Compare(captured, ErrorKind::kAccumulated);
      rows_[captured.name] = {&captured, &tensor};
      if (!tensor.step().empty() || IsOutput(captured.name)) compared = true;
      if (tensor.passed() || explained == kMaxExplained) continue;
      comparator_->Explain(captured, ErrorKind::kAccumulated, tensor);
      ++explained;
    }
    return compared;
  }

  // Runs again with each value replaced by its reference as soon as it is written, so that every
  // step gets right inputs.
  absl::Status MeasureOwnErrors() {
    CaptureOptions options{.names = reference_names_};
    ForcedValues forced;
    bool only_outputs = true;
    for (const auto& [name, row] : rows_) {
      const auto* reference = std::get_if<Tensor>(comparator_->ReferenceOf(name));
      if (reference == nullptr || row.tensor->step().empty()) continue;
      options.forced.emplace(name, *reference);
      forced.emplace(row.captured->slot, row.captured->trips);
      only_outputs = only_outputs && IsOutput(name);
    }
    // With nothing inside the model to replace, the plain run has shown all that there is to see.
    if (only_outputs) {
      for (const CapturedValue& captured : plain_.values)
        JudgeOwnError(captured, {}, /*is_plain_run=*/true);
      return absl::OkStatus();
    }
    const absl::StatusOr<CapturedRun> run = Capture(std::move(options));
    // References that disagree with one another may make a step fail. The plain run has said so.
    if (absl::IsInvalidArgument(run.status())) return absl::OkStatus();
    SEAM_RETURN_IF_ERROR(run.status());
    for (const CapturedValue& captured : run->values)
      JudgeOwnError(captured, forced, /*is_plain_run=*/false);
    return absl::OkStatus();
  }

  void JudgeOwnError(const CapturedValue& captured, const ForcedValues& forced, bool is_plain_run) {
    const auto row = rows_.find(captured.name);
    const Provenance& provenance = manifest_.ProvenanceOf(captured.slot);
    if (row == rows_.end() || !captured.value || !provenance.computed) return;
    if (!AreRight(provenance.reads, captured.trips, forced)) return;
    report::Tensor& tensor = *row->second.tensor;
    const bool is_measured =
        is_plain_run && tensor.passed() && comparator_->JudgesOwnErrorAlike(captured);
    report::Tensor own = is_measured ? tensor : comparator_->Compare(captured, ErrorKind::kOwn);
    if (!own.passed()) {
      if (result_.blamed_step().empty()) {
        comparator_->Explain(captured, ErrorKind::kOwn, own);
        Blame(own, own.cause());
      }
      if (tensor.passed()) tensor.set_failure("on reference inputs, " + own.failure());
      tensor.set_passed(false);
    }
    *tensor.mutable_own() = std::move(own);
  }

  // Whether each of these values, as read on these trips, was a reference or is beyond doubt.
  bool AreRight(const Slots& reads, std::span<const int64_t> trips,
                const ForcedValues& forced) const {
    return std::ranges::all_of(reads, [&](SlotId read) {
      for (size_t depth = 0; depth <= trips.size(); ++depth) {
        const std::span<const int64_t> outer = trips.first(depth);
        if (forced.contains({read, {outer.begin(), outer.end()}})) return true;
      }
      const Provenance& source = manifest_.ProvenanceOf(read);
      if (source.computed) return false;
      // A value that one program hands to another is as right as what feeds it.
      if (source.step.empty()) return AreRight(source.reads, trips, forced);
      return source.reads.empty();
    });
  }

  void Blame(const report::Tensor& tensor, const std::string& cause) {
    result_.set_blamed_step(tensor.step());
    result_.set_blamed_tensor(tensor.name());
    result_.set_cause(cause);
  }

  // A stale buffer looks right on a second run, since it then holds the first one's answer.
  absl::Status BlameWhatDoesNotRepeat() {
    const report::Tensor* failed = FirstFailure();
    if (failed == nullptr) return absl::OkStatus();
    SEAM_ASSIGN_OR_RETURN(const CapturedRun again, Capture({.names = {failed->name()}}));
    const Value& first = Present(rows_.at(failed->name()).captured->value);
    const Value second = again.values.empty() ? first : again.values.front().value.value_or(first);
    if (!std::ranges::equal(TensorsOf(first), TensorsOf(second), Identical)) {
      Blame(*failed,
            "it gives other values on a second run: a stale buffer, or a missing cache flush");
    } else if (failed->has_own()) {
      result_.set_cause("no step is wrong by itself, but their errors add up");
    } else {
      result_.set_cause(failed->cause());
    }
    return absl::OkStatus();
  }

  // An entry for each of a run's outputs that has a reference.
  std::vector<report::Tensor> CompareOutputs(const NamedValues& outputs) const {
    std::vector<report::Tensor> compared;
    for (size_t i = 0; i < outputs.size(); ++i) {
      // A sequence has all of them once for each step.
      const size_t n = i % model_.interface().outputs.size();
      if (comparator_->ReferenceOf(outputs[i].name) != nullptr)
        compared.push_back(comparator_->CompareOutput(n, outputs[i]));
    }
    return compared;
  }

  bool OutputsPass(const NamedValues& outputs) const {
    return std::ranges::all_of(CompareOutputs(outputs), &report::Tensor::passed);
  }

  // The commonest fault of all is a picture that was prepared in another way than the references'.
  absl::Status BlameInputs() {
    if (FirstFailure() == nullptr || OutputsPass(plain_.response.outputs)) return absl::OkStatus();
    for (size_t i = 0; i < case_.inputs.size(); ++i) {
      const auto* image = std::get_if<Tensor>(&case_.inputs[i].value);
      if (image == nullptr || image->rank() != 4) continue;
      for (const LayoutFault& fault : LayoutFaultsOf(*image)) {
        NamedValues inputs = case_.inputs;
        inputs[i].value = fault.tensor;
        const absl::StatusOr<Response> response = RunSteps(model_, caller_.WithInputs(inputs));
        if (!response.ok() || !OutputsPass(response->outputs)) continue;
        result_.set_cause(absl::StrCat("input '", inputs[i].name, "' has ", fault.cause));
        return absl::OkStatus();
      }
    }
    return caller_.CheckWanted(model_.clock());
  }

  // What is done to a request before it reaches the device is done to it in float too.
  void BlamePreparation() {
    const auto is_unproven = [](const manifest::PaddedAxis& padded) {
      return padded.basis() == manifest::PaddedAxis::ACCEPTED;
    };
    const bool pads = std::ranges::any_of(model_.rules().padded_axes(), is_unproven);
    if (!pads &&
        std::ranges::none_of(model_.rules().interface().inputs, &ValueSpec::IsNv12ForDevice))
      return;
    if (OutputsPass(plain_.response.outputs)) return;
    const absl::StatusOr<Response> in_float =
        RunSteps(model_, OnCpuOnly(caller_.WithInputs(case_.inputs)));
    if (!in_float.ok() || OutputsPass(in_float->outputs)) return;
    const auto agrees = [&](const NamedValue& output) {
      const Tolerance tolerance = Tolerance::For(model_.device().precision, DTypeOf(output.value));
      return Compare("", *FindValue(plain_.response.outputs, output.name), output.value, tolerance)
          .passed();
    };
    if (!std::ranges::all_of(in_float->outputs, agrees)) return;
    result_.set_cause(absl::StrCat(
        "the bundle differs from the references in float too: suspect ",
        pads
            ? absl::StrCat("the padding that ", Setting::kAcceptedPadding, " allows")
            : "references that were not made from NV12's pixels, and record them from the bundle"));
  }

  void ReportUnchecked() {
    std::set<std::string> unchecked;
    for (const NamedValue& output : plain_.response.outputs) {
      const std::string name(result_.steps() > 0 ? WithoutTrips(output.name) : output.name);
      // A sequence's state shows in its other outputs.
      const bool is_carried = result_.steps() > 0 && model_.interface().IsStateOutput(name);
      if (comparator_->ReferenceOf(output.name) == nullptr && !is_carried) unchecked.insert(name);
    }
    for (const std::string& name : unchecked)
      result_.add_not_checked(absl::StrCat("output '", name, "', which has no reference"));
    if (result_.device() != "cpu" && result_.device_steps() == 0)
      result_.add_not_checked("on the device, because every step ran on the CPU");
  }

  void ReportUnseen() {
    // Another trip count or branch follows from a decision that was allowed to change.
    const bool diverged = std::ranges::any_of(result_.tensors(), [](const report::Tensor& tensor) {
      return tensor.passed() && tensor.changed_decisions() > 0;
    });
    int suggestions = 0;
    for (const std::string& name : reference_names_) {
      const std::string plain(WithoutTrips(name));
      const bool exists = known_names_.exposed.contains(plain);
      if (seen_.contains(name) || (exists && diverged)) continue;
      std::string failure = "the model has no tensor of this name";
      if (exists) {
        failure =
            "the run did not write it: it is of another branch or iteration, or needs its "
            "iteration, as in "
            "NAME@0";
      } else if (suggestions < kMaxExplained) {
        failure += Suggestion(plain, known_names_.all);
        ++suggestions;
      }
      report::Tensor& tensor = *result_.add_tensors();
      tensor.set_name(name);
      tensor.set_failure(failure);
    }
  }

  absl::Status CheckInBatch() {
    SEAM_ASSIGN_OR_RETURN(const Response response, RunWith({.choose_company = WorstCompanyFor}));
    const BatchUsage& alone = plain_.response.usage;
    if (response.usage.rows == alone.rows && response.usage.volume == alone.volume) {
      result_.add_not_checked("in a batch, because this case would always run alone as it is");
      return absl::OkStatus();
    }
    std::vector<report::Tensor> compared = CompareOutputs(response.outputs);
    if (compared.empty())
      result_.add_not_checked("in a batch, because the case has no reference for an output");
    for (report::Tensor& tensor : compared) {
      tensor.set_name(tensor.name() + " in a batch");
      *result_.add_tensors() = std::move(tensor);
    }
    return absl::OkStatus();
  }

  absl::Status Time() {
    std::array<double, 5> times;
    for (double& time : times) {
      // Even empty overrides keep other requests out of the run.
      SEAM_ASSIGN_OR_RETURN(const Response response, RunWith({}));
      time = absl::ToDoubleMilliseconds(response.usage.busy);
    }
    std::ranges::sort(times);
    result_.set_milliseconds(times[times.size() / 2]);
    return absl::OkStatus();
  }

  Model& model_;
  const CheckedManifest& manifest_;
  const KnownNames known_names_;
  Case case_;
  const report::Criteria& criteria_;
  const Request& caller_;
  std::set<std::string> reference_names_;
  std::unique_ptr<CaseComparator> comparator_;
  CapturedRun plain_;
  std::set<std::string> seen_;
  std::map<std::string, Row> rows_;
  report::Case result_;
};

}  // namespace

report::Case VerifyCase(Model& model, Case to_verify, const report::Criteria& criteria,
                        const Request& caller) {
  return Verifier(model, std::move(to_verify), criteria, caller).Run();
}

absl::StatusOr<Case> ReadStoredCase(const Model& model, int index) {
  if (index < 0 || index >= model.manifest().answers_size())
    return InvalidArgument("the bundle holds no golden outputs number ", index);
  SEAM_ASSIGN_OR_RETURN(const Path folder,
                        PathWithin(model.folder(), model.manifest().answers(index)));
  return ReadCase(folder, model.interface());
}

std::vector<report::Case::Hidden> SetHiddenAside(const manifest::HiddenTensors& hidden,
                                                 NamedValues& references) {
  std::map<absl::string_view, const std::string*> steps;
  for (const auto& tensor : hidden.tensors()) steps[tensor.name()] = &tensor.step();
  std::vector<report::Case::Hidden> found;
  std::set<std::string> listed;
  std::erase_if(references, [&](const NamedValue& reference) {
    const auto step = steps.find(WithoutTrips(reference.name));
    if (step != steps.end() && listed.emplace(step->first).second) {
      found.emplace_back().set_name(std::string(step->first));
      found.back().set_step(*step->second);
    }
    return step != steps.end();
  });
  return found;
}

}  // namespace seam
