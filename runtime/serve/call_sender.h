#ifndef SEAM_RUNTIME_SERVE_CALL_SENDER_H_
#define SEAM_RUNTIME_SERVE_CALL_SENDER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "runtime/bundle/checked_manifest.h"
#include "runtime/exec/job.h"
#include "runtime/serve/request.h"
#include "runtime/serve/stage.h"

namespace seam {

// Turns the `call` steps of one request's run into requests to the callees, one at a time.
class CallSender {
 public:
  // All three must outlive it.
  CallSender(const CheckedManifest& manifest, std::span<Stage* const> callees,
             const Request& request);

  // See Job::call.
  void Send(size_t callee, NamedValues inputs, std::span<const int64_t> trips, CallDone done);

  // Of all the calls so far.
  const BatchUsage& usage() const { return usage_; }
  int64_t clipped_elements() const { return clipped_elements_; }

 private:
  const std::span<Stage* const> callees_;
  const Request& request_;
  // A request that belongs to no sequence has a seat for as long as it runs.
  const std::shared_ptr<Seat> seat_;
  // An observer keeps a call from merging, so it is passed on only if it wants something there.
  bool observes_callees_ = false;
  BatchUsage usage_;
  int64_t clipped_elements_ = 0;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_SERVE_CALL_SENDER_H_
