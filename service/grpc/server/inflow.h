#ifndef SEAM_SERVICE_GRPC_SERVER_INFLOW_H_
#define SEAM_SERVICE_GRPC_SERVER_INFLOW_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "runtime/base/mutex.h"

namespace seam {

// Counts the bytes of the messages that are still arriving, for each connection: what its socket
// has received, less the messages that have been handed over. Thread-safe.
//
// gRPC gives out a message only when it is whole, and tells nobody its size before. Its own quota
// bounds those bytes too, but closes every idle connection before it ends a call.
class Inflow {
 public:
  // Gives all that one socket has received so far, or nothing if that cannot be told.
  using ByteCounter = std::function<std::optional<int64_t>()>;
  // A peer is a connection's other end, as gRPC names it.
  using CounterFinder = std::function<ByteCounter(const std::string& peer)>;

  Inflow(int64_t limit, CounterFinder find_counter)
      : limit_(limit), find_counter_(std::move(find_counter)) {}

  void OnMessage(const std::string& peer, int64_t bytes);

  // A read has ended without a message, and gRPC may have dropped any number of bytes.
  void OnReadFailed(const std::string& peer);

  // Takes the peers from which a message is awaited, and counts only those until the next call.
  // Returns those whose reads must end for the rest to be within the limit: the largest ones.
  std::set<std::string> Review(const std::set<std::string>& awaited);

 private:
  struct Account {
    ByteCounter counter;
    int64_t received = 0;  // At the last review.
    int64_t arriving = 0;
  };

  const int64_t limit_;
  const CounterFinder find_counter_;
  Mutex mutex_;
  std::map<std::string, Account> accounts_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace seam

#endif  // SEAM_SERVICE_GRPC_SERVER_INFLOW_H_
