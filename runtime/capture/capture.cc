#include "runtime/capture/capture.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "runtime/base/status.h"
#include "runtime/bundle/value_names.h"
#include "runtime/capture/spool.h"
#include "runtime/capture/steps.h"
#include "runtime/kernels/convert.h"
#include "runtime/serve/merge.h"

namespace seam {
namespace {

class CaptureObserver : public Observer {
 public:
  CaptureObserver(std::shared_ptr<const CheckedManifest> manifest, CaptureOptions options)
      : manifest_(std::move(manifest)), options_(std::move(options)) {
    for (const std::string& name : options_.names) {
      names_without_trips_.insert(name);
      names_without_trips_.emplace(WithoutTrips(name));
    }
  }

  bool Wants(SlotId slot) const override {
    // All of a cache on every trip would take room in proportion to the square of its length.
    if (options_.everything) return !IsShadowedInput(slot) && !manifest_->GrowsInLoop(slot);
    return std::ranges::any_of(manifest_->NamesOf(slot), [&](const std::string& name) {
      return names_without_trips_.contains(name);
    });
  }

  absl::StatusOr<std::optional<Tensor>> OnValue(Observation observation) override {
    std::optional<Tensor> replacement;
    for (const std::string& plain_name : manifest_->NamesOf(observation.slot)) {
      std::string name = NameOnTrip(plain_name, observation.trips);
      if (!options_.everything && !options_.names.contains(name)) continue;
      if (!replacement) replacement = ForcedValue(name, observation);
      SEAM_RETURN_IF_ERROR(Keep(std::move(name), observation));
      if (options_.everything) break;
    }
    return replacement;
  }

  // For after the reply.
  absl::StatusOr<std::vector<CapturedValue>> TakeValues() {
    std::vector<CapturedValue> values;
    values.reserve(entries_.size());
    for (Entry& entry : entries_) {
      const SlotId slot = entry.captured.slot;
      const ValueSpec& spec = manifest_->slots()[slot];
      if (!entry.in_parts && !entry.parts.empty()) {
        entry.captured.value = std::move(entry.parts.front());
      } else if (entry.in_parts && entry.missing_rows == 0 && !spec.uncroppable) {
        SEAM_ASSIGN_OR_RETURN(entry.captured.value,
                              JoinRows(spec, manifest_->RowPosition(slot), entry.parts));
      }
      values.push_back(std::move(entry.captured));
    }
    return values;
  }

 private:
  struct Entry {
    CapturedValue captured;
    std::vector<Value> parts;
    bool in_parts = false;
    int64_t missing_rows = 0;  // Parts may take different branches, or different numbers of trips.
  };

  // An input of a later program that has the name of its source only repeats that.
  bool IsShadowedInput(SlotId slot) const {
    const Provenance& provenance = manifest_->ProvenanceOf(slot);
    const bool is_fed = provenance.step.empty() && !provenance.reads.empty();
    return is_fed && manifest_->NamesOf(slot).front() != manifest_->slots()[slot].name;
  }

  absl::Status Keep(std::string name, const Observation& observation) {
    size_t index = entries_.size();
    if (observation.rows)
      index = split_entries_.try_emplace({observation.slot, name}, index).first->second;
    if (index == entries_.size()) {
      const std::vector<int64_t> trips(observation.trips.begin(), observation.trips.end());
      entries_.push_back({.captured = {std::move(name), observation.slot, trips},
                          .in_parts = observation.rows.has_value(),
                          .missing_rows = observation.rows.value_or(RowRange()).total});
    }
    if (!observation.value) return absl::OkStatus();
    SEAM_ASSIGN_OR_RETURN(Value kept, spool_.Keep(*observation.value));
    entries_[index].parts.push_back(std::move(kept));
    entries_[index].missing_rows -= observation.rows.value_or(RowRange()).count;
    return absl::OkStatus();
  }

  // Empty if nothing is forced, or what is does not fit.
  std::optional<Tensor> ForcedValue(const std::string& name, const Observation& observation) const {
    const auto found = options_.forced.find(name);
    if (found == options_.forced.end() || !observation.value) return std::nullopt;
    Tensor forced = found->second;
    const std::optional<int> position = manifest_->RowPosition(observation.slot);
    if (observation.rows && position && *position < forced.rank() &&
        forced.shape()[*position] == observation.rows->total) {
      forced = forced.Narrow(*position, observation.rows->first, observation.rows->count);
    }
    const auto* written = std::get_if<Tensor>(&*observation.value);
    if (written == nullptr || written->shape() != forced.shape()) return std::nullopt;
    Tensor replacement = Tensor::Allocate(written->dtype(), written->shape());
    if (!Convert(forced, replacement).ok()) return std::nullopt;
    return replacement;
  }

  const std::shared_ptr<const CheckedManifest> manifest_;
  const CaptureOptions options_;
  std::set<std::string> names_without_trips_;
  Spool spool_;
  std::vector<Entry> entries_;
  std::map<std::pair<SlotId, std::string>, size_t> split_entries_;  // Positions in `entries_`.
};

}  // namespace

absl::StatusOr<CapturedRun> RunAndCapture(Model& model, Request request, CaptureOptions options) {
  const auto observer = std::make_shared<CaptureObserver>(model.checked(), std::move(options));
  request.observer = observer;
  CapturedRun run;
  SEAM_ASSIGN_OR_RETURN(run.response, RunSteps(model, std::move(request)));
  SEAM_ASSIGN_OR_RETURN(run.values, CatchOutOfMemory([&] { return observer->TakeValues(); }));
  return run;
}

absl::StatusOr<NamedValues> RecordValues(Model& model, Request request) {
  SEAM_ASSIGN_OR_RETURN(CapturedRun run,
                        RunAndCapture(model, std::move(request), {.everything = true}));
  const Slots& inputs = model.checked()->programs().front().body.inputs;
  NamedValues values;
  for (CapturedValue& captured : run.values) {
    const bool is_input = std::ranges::count(inputs, captured.slot) > 0;
    const bool is_output = model.interface().FindOutput(WithoutTrips(captured.name)) != nullptr;
    if (captured.value && (is_output || !is_input))
      values.push_back({std::move(captured.name), *std::move(captured.value)});
  }
  return values;
}

Request OnCpuOnly(Request request) {
  request.overrides = std::make_shared<const RunOverrides>(RunOverrides{.on_cpu = true});
  return request;
}

}  // namespace seam
