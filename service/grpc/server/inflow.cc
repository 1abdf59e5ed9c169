#include "service/grpc/server/inflow.h"

#include <algorithm>

namespace seam {

void Inflow::OnMessage(const std::string& peer, int64_t bytes) {
  // Headers, frames and TLS records take less than this, so an account cannot creep upwards.
  const int64_t overhead = 1024 + bytes / 128;
  const MutexLock lock(&mutex_);
  const auto account = accounts_.find(peer);
  if (account != accounts_.end()) account->second.arriving -= bytes + overhead;
}

void Inflow::OnReadFailed(const std::string& peer) {
  const MutexLock lock(&mutex_);
  accounts_.erase(peer);
}

std::set<std::string> Inflow::Review(const std::set<std::string>& awaited) {
  const MutexLock lock(&mutex_);
  std::erase_if(accounts_, [&](const auto& entry) { return !awaited.contains(entry.first); });
  int64_t total = 0;
  for (const std::string& peer : awaited) {
    const auto [entry, is_new] = accounts_.try_emplace(peer);
    Account& account = entry->second;
    if (is_new) account.counter = find_counter_(peer);
    const int64_t received = account.counter().value_or(account.received);
    if (!is_new)
      account.arriving = std::max<int64_t>(account.arriving + received - account.received, 0);
    account.received = received;
    total += account.arriving;
  }
  std::set<std::string> excess;
  while (total > limit_) {
    const auto largest = std::ranges::max_element(
        accounts_, {}, [](const auto& entry) { return entry.second.arriving; });
    total -= largest->second.arriving;
    excess.insert(largest->first);
    accounts_.erase(largest);
  }
  return excess;
}

}  // namespace seam
