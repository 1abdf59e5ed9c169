#ifndef SEAM_RUNTIME_SERVE_TRIP_OBSERVER_H_
#define SEAM_RUNTIME_SERVE_TRIP_OBSERVER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "runtime/bundle/checked_manifest.h"
#include "runtime/exec/observer.h"

namespace seam {

// An observer that shows `observer` every value as if it lay inside loops that are on these trips.
std::shared_ptr<Observer> ObserveOnTrips(std::shared_ptr<Observer> observer,
                                         std::span<const int64_t> trips);

// An observer that hands over, after each trip of the model's loop, what that trip has added to the
// model's outputs: the item of a scanned one, the new part of one that is appended to, and the
// present value of any other that is carried. A trip that adds only empty tensors is left out. An
// error from `deliver` ends the run.
//
// It is an error if no output of the model comes straight from a loop.
absl::StatusOr<std::shared_ptr<Observer>> ObserveTripOutputs(
    const CheckedManifest& manifest, std::function<absl::Status(NamedValues)> deliver);

}  // namespace seam

#endif  // SEAM_RUNTIME_SERVE_TRIP_OBSERVER_H_
