#include "runtime/capture/steps.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "runtime/base/status.h"
#include "runtime/bundle/value_names.h"
#include "runtime/serve/sequence_state.h"
#include "runtime/serve/trip_observer.h"

namespace seam {
namespace {

std::optional<int64_t> StepOf(const Interface& interface, const NamedValue& input) {
  if (interface.FindInput(input.name) != nullptr) return std::nullopt;
  return FirstTripOf(input.name);
}

absl::StatusOr<std::map<int64_t, NamedValues>> InputsByStep(const Interface& interface,
                                                            const NamedValues& inputs) {
  std::map<int64_t, NamedValues> steps;
  NamedValues common;
  for (const NamedValue& input : inputs) {
    const std::optional<int64_t> step = StepOf(interface, input);
    if (step) {
      steps[*step].push_back({std::string(WithoutTrips(input.name)), input.value});
    } else {
      common.push_back(input);
    }
  }
  int64_t expected = 0;
  for (auto& [step, own] : steps) {
    if (step != expected) return InvalidArgument("no input is of step ", expected);
    for (const NamedValue& input : common) {
      // State that is given at every step would never be carried.
      if (step == 0 || !interface.IsSuppliedInSequences(input.name)) own.push_back(input);
    }
    ++expected;
  }
  return steps;
}

}  // namespace

int64_t CountSteps(const Interface& interface, const NamedValues& inputs) {
  int64_t count = 0;
  for (const NamedValue& input : inputs) {
    const std::optional<int64_t> step = StepOf(interface, input);
    if (step) count = std::max(count, std::min<int64_t>(*step, INT32_MAX) + 1);
  }
  return count;
}

absl::StatusOr<Response> RunSteps(Model& model, Request request,
                                  const std::function<void(const NamedValues&)>& on_step) {
  const Interface& interface = model.interface();
  SEAM_ASSIGN_OR_RETURN(auto steps, InputsByStep(interface, request.inputs));
  if (steps.empty()) {
    if (on_step) on_step(request.inputs);
    return model.SubmitAndWait(std::move(request));
  }
  if (!interface.has_state()) {
    return InvalidArgument("the inputs are the steps of a sequence, but the model has no state; ",
                           "pack it with ", Setting::kState);
  }
  SequenceState state;
  Response whole;
  for (auto& [step, inputs] : steps) {
    Request one = request.WithInputs(std::move(inputs));
    one.observer = ObserveOnTrips(request.observer, {&step, 1});
    SEAM_RETURN_IF_ERROR(Annotate(state.Complete(interface, one), "step ", step));
    if (on_step) on_step(one.inputs);
    SEAM_ASSIGN_OR_RETURN(Response response, Annotate(model.SubmitAndWait(one), "step ", step));
    state = state.After(interface, one.inputs, response.outputs);
    whole.usage += response.usage;
    whole.clipped_elements += response.clipped_elements;
    MakeAllDense(response.outputs);
    for (auto& [name, value] : response.outputs)
      whole.outputs.push_back({NameOnTrip(name, {&step, 1}), std::move(value)});
  }
  return whole;
}

}  // namespace seam
