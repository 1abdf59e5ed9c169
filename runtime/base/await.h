#ifndef SEAM_RUNTIME_BASE_AWAIT_H_
#define SEAM_RUNTIME_BASE_AWAIT_H_

#include <future>
#include <utility>

namespace seam {

// Calls `start` with a callback, and blocks until some thread has called that with the result.
template <typename Result, typename Start>
Result Await(Start start) {
  std::promise<Result> promise;
  std::future<Result> future = promise.get_future();
  start([promise = std::move(promise)](Result result) mutable {
    promise.set_value(std::move(result));
  });
  return future.get();
}

}  // namespace seam

#endif  // SEAM_RUNTIME_BASE_AWAIT_H_
