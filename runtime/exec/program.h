#ifndef SEAM_RUNTIME_EXEC_PROGRAM_H_
#define SEAM_RUNTIME_EXEC_PROGRAM_H_

#include <atomic>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "runtime/base/mutex.h"
#include "runtime/bundle/bundle.h"
#include "runtime/bundle/interface.h"
#include "runtime/exec/compiler.h"
#include "runtime/exec/job.h"

namespace seam {

// A loaded bundle, and the executor that runs it. Thread-safe.
//
// A run holds a CPU thread only while it has host work. At a device step it queues on the device's
// thread and lets go, so runs interleave and one's CPU steps overlap another's device step.
class Program {
 public:
  static absl::StatusOr<std::unique_ptr<Program>> Load(Bundle bundle, const Processors& processors);

  const Interface& interface() const { return interface_; }
  const std::vector<ValueSpec>& slots() const { return code_.slots; }

  bool has_loops() const { return code_.has_loops; }
  // How many runs at once keep the processors busy.
  int lanes() const;
  std::vector<const StepTimes*> times() const;

  // Runs every converted variant once. Not for a CPU thread, since it blocks.
  absl::Status WarmUp() const;
  // An error from when an accelerator's call overruns until one succeeds.
  absl::Status health() const;
  // An error if it is no use to call the accelerator.
  absl::Status CheckCallable() const;

  // Starts on the calling thread. `done` is called once, on that or on a CPU thread, and the
  // program must live until then.
  void Run(Job job, JobDone done);

  // Not for a CPU thread, since it blocks.
  absl::StatusOr<JobResult> RunAndWait(Job job);

 private:
  struct Execution {
    std::unique_ptr<Frame> frame;
    const Routine* routine;
    JobDone done;
  };

  Program(Interface interface, Code code, const Processors& processors);

  absl::Status ReserveFrames();

  std::unique_ptr<Frame> AcquireFrame();
  absl::Status Prepare(Frame& frame, const Routine& routine) const;

  // Runs instructions up to the end, a device call, or a trip's end at which others are waiting.
  absl::Status RunOnHost(Frame& frame, const Routine& routine) const;
  void Resume(Execution run);
  void CallAccelerator(Execution run);
  void Complete(Execution run, const absl::Status& status);

  const Interface interface_;
  const Code code_;
  const Processors processors_;

  std::atomic<bool> last_call_timed_out_ = false;
  mutable Mutex mutex_;
  std::vector<std::unique_ptr<Frame>> idle_frames_ ABSL_GUARDED_BY(mutex_);
  // The device may yet write to their buffers.
  std::vector<std::unique_ptr<Frame>> timed_out_frames_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace seam

#endif  // SEAM_RUNTIME_EXEC_PROGRAM_H_
