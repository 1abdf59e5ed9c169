#include "runtime/serve/call_sender.h"

#include <utility>

#include "runtime/serve/trip_observer.h"

namespace seam {

CallSender::CallSender(const CheckedManifest& manifest, std::span<Stage* const> callees,
                       const Request& request)
    : callees_(callees),
      request_(request),
      seat_(request.seat != nullptr ? request.seat : std::make_shared<Seat>()) {
  if (request.observer == nullptr) return;
  for (SlotId slot = 0; slot < manifest.slots().size(); ++slot) {
    const bool is_in_callee = manifest.ProvenanceOf(slot).program >= manifest.chain_length();
    if (is_in_callee && request.observer->Wants(slot)) observes_callees_ = true;
  }
}

void CallSender::Send(size_t callee, NamedValues inputs, std::span<const int64_t> trips,
                      CallDone done) {
  Request call = request_.WithInputs(std::move(inputs));
  call.observer = observes_callees_ ? ObserveOnTrips(request_.observer, trips) : nullptr;
  std::shared_ptr<Seat>& seat = seat_->at_callees[callee];
  if (seat == nullptr) seat = std::make_shared<Seat>();
  call.seat = seat;
  auto on_response = [this, done = std::move(done)](absl::StatusOr<Response> response) mutable {
    if (!response.ok()) {
      std::move(done)(response.status());
      return;
    }
    usage_ += response->usage;
    clipped_elements_ += response->clipped_elements;
    std::move(done)(std::move(response->outputs));
  };
  callees_[callee]->Submit(std::move(call), std::move(on_response));
}

}  // namespace seam
