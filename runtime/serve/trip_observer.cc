#include "runtime/serve/trip_observer.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/base/status.h"

namespace seam {
namespace {

class OnTripsObserver : public Observer {
 public:
  OnTripsObserver(std::shared_ptr<Observer> observer, std::span<const int64_t> trips)
      : observer_(std::move(observer)), trips_(trips.begin(), trips.end()) {}

  bool Wants(SlotId slot) const override { return observer_->Wants(slot); }

  absl::StatusOr<std::optional<Tensor>> OnValue(Observation observation) override {
    std::vector<int64_t> trips = trips_;
    trips.insert(trips.end(), observation.trips.begin(), observation.trips.end());
    observation.trips = trips;
    return observer_->OnValue(std::move(observation));
  }

 private:
  const std::shared_ptr<Observer> observer_;
  const std::vector<int64_t> trips_;
};

// The model's outputs that each of a body's values stands for.
using TripOutputs = std::multimap<SlotId, std::string>;

class TripOutputObserver : public Observer {
 public:
  TripOutputObserver(TripOutputs outputs, std::function<absl::Status(NamedValues)> deliver)
      : outputs_(std::move(outputs)), deliver_(std::move(deliver)) {}

  bool Wants(SlotId slot) const override { return outputs_.contains(slot); }

  absl::StatusOr<std::optional<Tensor>> OnValue(Observation observation) override {
    const auto [first, last] = outputs_.equal_range(observation.slot);
    for (auto output = first; output != last; ++output)
      trip_.push_back({output->second, observation.value.value_or(Value())});
    if (trip_.size() < outputs_.size()) return std::nullopt;
    NamedValues values = std::exchange(trip_, {});
    const auto is_empty = [](const NamedValue& named) { return BytesOf(named.value) == 0; };
    if (!std::ranges::all_of(values, is_empty)) SEAM_RETURN_IF_ERROR(deliver_(std::move(values)));
    return std::nullopt;
  }

 private:
  const TripOutputs outputs_;
  const std::function<absl::Status(NamedValues)> deliver_;
  NamedValues trip_;
};

// What a trip adds to the value that its body returns in `result`.
SlotId AdditionTo(SlotId result, const checked::Body& body) {
  for (const checked::Step& step : body.steps) {
    const auto* append = std::get_if<checked::AppendStep>(&step.kind);
    if (append != nullptr && append->output == result) return append->addition;
  }
  return result;
}

TripOutputs FindTripOutputs(const CheckedManifest& manifest, const checked::LoopStep& loop) {
  const SlotId first_in_body =
      loop.controls ? loop.controls->trip_in_body : loop.body.inputs.front();
  TripOutputs found;
  for (size_t n = 0; n < manifest.interface().outputs.size(); ++n) {
    const auto output = std::ranges::find(loop.outputs, manifest.OutputSlot(n));
    if (output == loop.outputs.end()) continue;
    const SlotId slot = AdditionTo(loop.body.outputs[output - loop.outputs.begin()], loop.body);
    // A value from outside the body is not written on any trip.
    if (slot >= first_in_body) found.emplace(slot, manifest.interface().outputs[n].name);
  }
  return found;
}

}  // namespace

std::shared_ptr<Observer> ObserveOnTrips(std::shared_ptr<Observer> observer,
                                         std::span<const int64_t> trips) {
  if (observer == nullptr || trips.empty()) return observer;
  return std::make_shared<OnTripsObserver>(std::move(observer), trips);
}

absl::StatusOr<std::shared_ptr<Observer>> ObserveTripOutputs(
    const CheckedManifest& manifest, std::function<absl::Status(NamedValues)> deliver) {
  for (const checked::Step& step : manifest.programs().front().body.steps) {
    const auto* loop = std::get_if<checked::LoopStep>(&step.kind);
    TripOutputs outputs = loop != nullptr ? FindTripOutputs(manifest, *loop) : TripOutputs();
    if (!outputs.empty())
      return std::make_shared<TripOutputObserver>(std::move(outputs), std::move(deliver));
  }
  return InvalidArgument("no output of the model comes straight from a loop");
}

}  // namespace seam
