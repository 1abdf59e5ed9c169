#ifndef SEAM_RUNTIME_EXEC_PROGRAM_H_
#define SEAM_RUNTIME_EXEC_PROGRAM_H_

#include <cstddef>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "runtime/base/mutex.h"
#include "runtime/bundle/bundle.h"
#include "runtime/bundle/checked_manifest.h"
#include "runtime/exec/compiler.h"
#include "runtime/exec/frame.h"
#include "runtime/exec/job.h"
#include "runtime/exec/processors.h"
#include "runtime/exec/step_times.h"

namespace seam {

// One of a bundle's programs, loaded, and the executor that runs it. Thread-safe.
//
// A run holds a CPU thread only while it has host work. At a device step it joins the device's
// queue and lets go, so runs interleave, and the CPU steps of one overlap the device step of
// another. A run makes way for more urgent work between its steps, and a loop on the CPU for any
// work between its trips.
class Program {
 public:
  // Loads the program at `index` among the manifest's. The bundle need not outlive it.
  static absl::StatusOr<std::unique_ptr<Program>> Load(
      const Bundle& bundle, std::shared_ptr<const CheckedManifest> manifest, size_t index,
      const Processors& processors);

  // Checks the bundle's manifest, and loads its first program.
  static absl::StatusOr<std::unique_ptr<Program>> Load(const Bundle& bundle,
                                                       const Processors& processors);

  const CheckedManifest& manifest() const { return *manifest_; }
  const CheckedProgram& definition() const { return definition_; }
  const Processors& processors() const { return processors_; }

  // How many runs at once keep the processors busy. Device buffers for so many are always held.
  int lanes() const;

  // Allocates the device buffers for this many runs at once. Those beyond `lanes` are freed as the
  // runs end.
  absl::Status ReserveFrames(int count);

  std::vector<const StepTimes*> times() const;

  // The ports through which the accelerator takes this value, as it is or merely moved.
  std::vector<const Port*> PortsThatTake(SlotId slot) const;

  // Runs every converted variant once, and waits for that.
  absl::Status WarmUp() const;

  // Starts on the calling thread. `done` is called exactly once, on that or on a CPU thread, and
  // the program must live until then.
  void Run(Job job, JobDone done);

  // Not for a CPU thread, since it blocks.
  absl::StatusOr<JobResult> RunAndWait(Job job);

 private:
  // A run under way. Whoever holds it is the only one to touch its frame.
  struct Execution {
    std::unique_ptr<Frame> frame;
    JobDone done;
  };

  Program(std::shared_ptr<const CheckedManifest> manifest, size_t index, CompiledCode code,
          const Processors& processors);

  std::unique_ptr<Frame> AcquireFrame();
  void RecycleFrame(std::unique_ptr<Frame> frame);

  absl::Status SetInputs(Frame& frame) const;

  // Runs instructions up to the end, a call to the accelerator or to a callee, or a point at which
  // it makes way.
  absl::Status RunOnHost(Frame& frame) const;
  void Resume(Execution run);
  void CallAccelerator(Execution run);
  absl::StatusOr<NamedValues> InputsOfCall(const Frame& frame, const checked::CallStep& step) const;
  void CallProgram(Execution run);
  void ResumeAfterCall(Execution run, const checked::CallStep& step,
                       absl::StatusOr<NamedValues> outputs);
  absl::StatusOr<JobResult> CollectResult(const Frame& frame) const;
  void Complete(Execution run, const absl::Status& status);

  const std::shared_ptr<const CheckedManifest> manifest_;
  const CheckedProgram& definition_;
  const CompiledCode code_;
  const Processors processors_;

  Mutex mutex_;
  std::vector<std::unique_ptr<Frame>> idle_frames_ ABSL_GUARDED_BY(mutex_);
  int frames_ ABSL_GUARDED_BY(mutex_) = 0;  // Idle or in use.
};

}  // namespace seam

#endif  // SEAM_RUNTIME_EXEC_PROGRAM_H_
