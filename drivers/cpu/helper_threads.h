#ifndef SEAM_DRIVERS_CPU_HELPER_THREADS_H_
#define SEAM_DRIVERS_CPU_HELPER_THREADS_H_

#include <condition_variable>
#include <thread>

#include "onnxruntime/onnxruntime_cxx_api.h"
#include "runtime/base/mutex.h"

namespace seam {

// The threads of ONNX Runtime's one pool, which help whatever call is running. Once calls take most
// of the cores by themselves, helpers would only take turns with them, so they are held back. The
// runtime has no switch for that, but it runs the callbacks of asynchronous calls on those threads,
// and there they can be made to wait. Thread-safe.
class HelperThreads {
 public:
  // Counts as one of the calls for as long as it lives.
  class Call {
   public:
    explicit Call(HelperThreads& helpers);
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call();

   private:
    HelperThreads& helpers_;
  };

  // `cores` includes a caller's own. `trivial` is a session on the pool that takes no input, and
  // whose one output has the name `output`. The object must outlive the pool.
  HelperThreads(int cores, Ort::Session trivial, const char* output);

 private:
  struct Hold;

  bool IsCrowded() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return calls_ > 1 && 2 * calls_ > cores_;
  }

  // Returns how many holds are to be sent.
  int BeginCall();
  void EndCall();
  void SendHold();
  void Wait(std::thread::id sender);

  const int cores_;
  Ort::Session trivial_;
  const char* const output_;
  const Ort::RunOptions run_options_;

  Mutex mutex_;
  std::condition_variable has_room_;
  int calls_ ABSL_GUARDED_BY(mutex_) = 0;
  int holds_ ABSL_GUARDED_BY(mutex_) = 0;  // Those that are on their way count too.
};

}  // namespace seam

#endif  // SEAM_DRIVERS_CPU_HELPER_THREADS_H_
