#ifndef SEAM_RUNTIME_SERVE_MODEL_H_
#define SEAM_RUNTIME_SERVE_MODEL_H_

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "proto/manifest.pb.h"
#include "runtime/bundle/bundle.h"
#include "runtime/bundle/checked_manifest.h"
#include "runtime/exec/processors.h"
#include "runtime/exec/step_times.h"
#include "runtime/serve/admission.h"
#include "runtime/serve/batched_program.h"
#include "runtime/serve/request.h"
#include "runtime/serve/statistics.h"

namespace seam {

// A loaded bundle: its identity, and the stages that its requests go through. Every way into Seam,
// the daemon or a command, ends here. Thread-safe.
//
// The destructor waits until all work for its requests has ended, so it must not run in a reply.
class Model {
 public:
  // The bundle need not outlive the model.
  static absl::StatusOr<std::unique_ptr<Model>> Load(const Bundle& bundle,
                                                     const Processors& processors,
                                                     QueueLimits limits = {});

  const manifest::Manifest& manifest() const { return manifest_; }
  const std::shared_ptr<const CheckedManifest>& checked() const { return checked_; }
  const Path& folder() const { return folder_; }
  const std::string& checksum() const { return checksum_; }
  const manifest::HiddenTensors& hidden() const { return hidden_; }

  const Interface& interface() const { return checked_->interface(); }

  // How requests are merged and padded for the first program.
  const BatchRules& rules() const { return checked_->programs().front().rules; }

  // Whether requests share runs, whole or in their calls.
  bool merges() const;

  const DeviceInfo& device() const { return processors_.device_info(); }
  const Clock& clock() const { return *processors_.clock; }

  RequestStatistics request_statistics() const { return stages_->statistics(); }

  // Of the first program, or of its callees if it has some.
  BatchStatistics batch_statistics() const;
  std::vector<const StepTimes*> step_times() const;

  // Runs every converted variant once, and waits for that.
  absl::Status WarmUp() const;

  // An error while the model's device is lost.
  absl::Status health() const;

  // Does not block. The reply is sent on any thread, perhaps before this returns.
  void Submit(Request request, Reply reply);

  // Not for a CPU thread, since it blocks.
  absl::StatusOr<Response> SubmitAndWait(Request request);

 private:
  Model(const Bundle& bundle, const Processors& processors);

  absl::Status ReadHidden(const Bundle& bundle);

  absl::Status LoadCallees(const Bundle& bundle);

  // Those that have the device steps: the callees, or else the first.
  std::span<BatchedProgram* const> WorkingPrograms() const;

  // The stages for the program at `index` and for all that follow it.
  absl::StatusOr<std::unique_ptr<Stage>> LoadPrograms(const Bundle& bundle, size_t index);

  const manifest::Manifest manifest_;
  const Path folder_;
  const Processors processors_;
  Reservation weights_;
  std::shared_ptr<const CheckedManifest> checked_;
  std::string checksum_;
  manifest::HiddenTensors hidden_;
  // The chain's and the callees' own, which are among the stages.
  std::vector<BatchedProgram*> programs_;
  std::vector<BatchedProgram*> callee_programs_;
  std::vector<std::unique_ptr<Stage>> callees_;  // They outlive the stages that call them.
  std::unique_ptr<Admission> stages_;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_SERVE_MODEL_H_
