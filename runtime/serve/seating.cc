#include "runtime/serve/seating.h"

#include <algorithm>
#include <utility>

namespace seam {

void Seating::OnArrival(Seat& seat, absl::Time now) {
  awaited_.erase(&seat);
  if (seat.answered_at) seat.time_away = now - *seat.answered_at;
}

std::shared_ptr<Mirrors> Seating::ChooseMirrors(const QueuedRequests& batch) {
  std::erase_if(mirrors_, [](const std::weak_ptr<Mirrors>& mirrors) { return mirrors.expired(); });
  std::shared_ptr<Mirrors> best;
  int64_t most_callers = -1;
  for (const std::weak_ptr<Mirrors>& listed : mirrors_) {
    std::shared_ptr<Mirrors> mirrors = listed.lock();
    if (mirrors == nullptr || in_use_.contains(mirrors.get())) continue;
    const int64_t callers = std::ranges::count_if(batch, [&](const auto& queued) {
      return queued->request.seat != nullptr && queued->request.seat->mirrors == mirrors;
    });
    if (callers <= most_callers) continue;
    most_callers = callers;
    best = std::move(mirrors);
  }
  // Newcomers push nobody out while there is room for another set.
  if (best != nullptr && (most_callers > 0 || std::ssize(mirrors_) >= lanes_)) return best;
  best = std::make_shared<Mirrors>();
  mirrors_.push_back(best);
  return best;
}

std::shared_ptr<Mirrors> Seating::OnStart(const QueuedRequests& batch, absl::Duration patience) {
  const auto has_seat = [](const auto& queued) { return queued->request.seat != nullptr; };
  if (std::ranges::none_of(batch, has_seat)) return nullptr;
  std::shared_ptr<Mirrors> mirrors = ChooseMirrors(batch);
  in_use_.insert(mirrors.get());
  for (const auto& queued : batch) {
    const Seat* seat = queued->request.seat.get();
    queued->member.wanted_row.reset();
    if (seat == nullptr) continue;
    if (seat->mirrors == mirrors) queued->member.wanted_row = seat->first_row;
    if (seat->time_away < patience) awaited_[seat] = {.rows = queued->member.key.rows};
  }
  return mirrors;
}

void Seating::OnEnd(const QueuedRequests& batch, const std::shared_ptr<Mirrors>& mirrors,
                    absl::Time now, absl::Duration patience) {
  in_use_.erase(mirrors.get());
  for (const auto& queued : batch) {
    Seat* seat = queued->request.seat.get();
    if (seat == nullptr) continue;
    seat->answered_at = now;
    seat->mirrors = mirrors;
    seat->first_row = queued->first_row;
    if (awaited_.contains(seat)) awaited_[seat].until = now + patience;
  }
}

Seating::Expected Seating::CountExpected(absl::Time now) {
  std::erase_if(awaited_, [&](const auto& entry) { return entry.second.until <= now; });
  Expected expected;
  for (const auto& [seat, awaited] : awaited_) {
    expected.rows += awaited.rows;
    expected.first_due = std::min(expected.first_due, awaited.until);
  }
  return expected;
}

}  // namespace seam
