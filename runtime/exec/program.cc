#include "runtime/exec/program.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <span>
#include <utility>

#include "absl/time/clock.h"
#include "runtime/base/await.h"
#include "runtime/base/status.h"

namespace seam {

absl::StatusOr<std::unique_ptr<Program>> Program::Load(
    const Bundle& bundle, std::shared_ptr<const CheckedManifest> manifest, size_t index,
    const Processors& processors) {
  SEAM_ASSIGN_OR_RETURN(CompiledCode code,
                        Compile(*manifest, manifest->programs()[index], bundle, processors));
  std::unique_ptr<Program> program(
      new Program(std::move(manifest), index, std::move(code), processors));
  // A board that is too small for the model says so now, and not under load.
  SEAM_RETURN_IF_ERROR(program->ReserveFrames(program->lanes()));
  return program;
}

absl::StatusOr<std::unique_ptr<Program>> Program::Load(const Bundle& bundle,
                                                       const Processors& processors) {
  SEAM_ASSIGN_OR_RETURN(auto manifest, CheckedManifest::Check(bundle.manifest()));
  return Load(bundle, std::move(manifest), 0, processors);
}

Program::Program(std::shared_ptr<const CheckedManifest> manifest, size_t index, CompiledCode code,
                 const Processors& processors)
    : manifest_(std::move(manifest)),
      definition_(manifest_->programs()[index]),
      code_(std::move(code)),
      processors_(processors) {}

int Program::lanes() const {
  if (definition_.rules.has_callees()) {
    // Such a run mostly waits for its calls. Enough of them fill two batches of any callee.
    int64_t rows = processors_.cpu_threads->threads();
    for (const CheckedProgram& callee :
         std::span(manifest_->programs()).subspan(manifest_->chain_length()))
      rows = std::max(rows, callee.rules.merges() ? callee.rules.max_rows() : 2);
    constexpr int64_t kMostLanes = 256;
    return static_cast<int>(std::min(2 * rows, kMostLanes));
  }
  if (processors_.accelerator == nullptr) return processors_.cpu_threads->threads();
  // One more run waits behind the device's calls, and where there are CPU steps another is in
  // those.
  const bool has_cpu_steps = !std::ranges::all_of(code_.segments, &SegmentStep::accelerated);
  return processors_.accelerator->calls_in_flight() + (has_cpu_steps ? 2 : 1);
}

std::vector<const StepTimes*> Program::times() const {
  std::vector<const StepTimes*> all;
  for (const auto& step : code_.segments) std::ranges::copy(step->times(), std::back_inserter(all));
  return all;
}

std::vector<const Port*> Program::PortsThatTake(SlotId slot) const {
  std::set<SlotId> copies = {slot};
  checked::ForEachStep(definition_.body, [&](const checked::Step& step) {
    const auto* moves = std::get_if<checked::MoveStep>(&step.kind);
    if (moves == nullptr) return;
    for (const checked::MoveStep::Move& move : moves->moves) {
      const auto is_copy = [&](SlotId input) { return copies.contains(input); };
      if (std::ranges::any_of(move.inputs, is_copy)) copies.insert(move.output);
    }
  });
  std::vector<const Port*> ports;
  for (const auto& segment : code_.segments) {
    const Slots& inputs = segment->operands().inputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Port* port = segment->variants().LargestInputPort(i);
      if (port != nullptr && copies.contains(inputs[i])) ports.push_back(port);
    }
  }
  return ports;
}

absl::Status Program::WarmUp() const {
  if (processors_.accelerator == nullptr) return absl::OkStatus();
  for (const auto& step : code_.segments) {
    const auto warm_up = [&] { return step->variants().WarmUp(*processors_.accelerator); };
    SEAM_RETURN_IF_ERROR(Annotate(CatchOutOfMemory(warm_up), "step '", step->name(), "'"));
  }
  return absl::OkStatus();
}

absl::Status Program::ReserveFrames(int count) {
  const MutexLock lock(&mutex_);
  while (frames_ < count) {
    auto frame = std::make_unique<Frame>(manifest_->slots());
    std::vector<Tensor> held;
    for (const auto& step : code_.segments) {
      for (const Port* port : step->variants().LargestPorts()) {
        SEAM_ASSIGN_OR_RETURN(held.emplace_back(), AllocateFor(*port, frame->buffers));
      }
    }
    idle_frames_.push_back(std::move(frame));
    ++frames_;
  }
  return absl::OkStatus();
}

std::unique_ptr<Frame> Program::AcquireFrame() {
  const MutexLock lock(&mutex_);
  if (idle_frames_.empty()) {
    ++frames_;
    return std::make_unique<Frame>(manifest_->slots());
  }
  std::unique_ptr<Frame> frame = std::move(idle_frames_.back());
  idle_frames_.pop_back();
  return frame;
}

// Even after a timeout a frame is safe to use again. The device's queue then holds the call's
// buffers, and a frame's pool passes over a buffer that somebody holds.
void Program::RecycleFrame(std::unique_ptr<Frame> frame) {
  frame->Reset();
  const MutexLock lock(&mutex_);
  if (frames_ > lanes() && std::ssize(idle_frames_) >= lanes()) {
    --frames_;
  } else {
    idle_frames_.push_back(std::move(frame));
  }
}

void Program::Run(Job job, JobDone done) {
  Execution run{AcquireFrame(), std::move(done)};
  Frame& frame = *run.frame;
  frame.job = std::move(job);
  frame.next = 0;
  if (frame.job.budget == nullptr) frame.job.budget = processors_.limits.NewBudget();
  const absl::Status status = CatchOutOfMemory([&] { return SetInputs(frame); });
  if (status.ok()) {
    Resume(std::move(run));
  } else {
    Complete(std::move(run), status);
  }
}

absl::StatusOr<JobResult> Program::RunAndWait(Job job) {
  return Await<absl::StatusOr<JobResult>>(
      [&](JobDone done) { Run(std::move(job), std::move(done)); });
}

absl::Status Program::SetInputs(Frame& frame) const {
  for (const SlotId slot : definition_.body.inputs) {
    if (auto resident = frame.job.resident_inputs.extract(frame.spec(slot).name)) {
      SEAM_RETURN_IF_ERROR(frame.SetRowParts(slot, std::move(resident.mapped())));
      continue;
    }
    const Value* value = FindValue(frame.job.inputs, frame.spec(slot).name);
    if (value == nullptr) return InvalidArgument("input '", frame.spec(slot).name, "' is missing");
    SEAM_RETURN_IF_ERROR(frame.Set(slot, *value));
  }
  frame.job.inputs.clear();
  return absl::OkStatus();
}

absl::Status Program::RunOnHost(Frame& frame) const {
  // Changing runs costs some microseconds, and a trip may take no more than that.
  constexpr absl::Duration kTimeSlice = absl::Microseconds(200);
  const MemoryBudget::Scope scope(frame.job.budget);
  const absl::Time slice_end = processors_.clock->Now() + kTimeSlice;
  while (frame.next != code_.instructions.size() && !frame.call.awaits_accelerator &&
         frame.awaited_callee == nullptr) {
    const size_t current = frame.next;
    ++frame.next;
    SEAM_RETURN_IF_ERROR(code_.instructions[current](frame));
    const bool trip_has_ended = frame.next < current;
    if (trip_has_ended) {
      if (frame.job.after_trip) frame.job.after_trip();
      if (processors_.clock->Now() >= slice_end && processors_.cpu_threads->HasBacklog()) break;
    }
    if (processors_.cpu_threads->HasBacklogAbove(frame.job.priority)) break;
  }
  return absl::OkStatus();
}

void Program::Resume(Execution run) {
  Frame& frame = *run.frame;
  const absl::Time start = processors_.clock->Now();
  const absl::Status status = CatchOutOfMemory([&] { return RunOnHost(frame); });
  frame.usage.busy += processors_.clock->Now() - start;
  if (status.ok() && frame.awaited_callee != nullptr) {
    CallProgram(std::move(run));
  } else if (!status.ok() || frame.next == code_.instructions.size()) {
    Complete(std::move(run), status);
  } else if (frame.call.awaits_accelerator) {
    CallAccelerator(std::move(run));
  } else {
    const Priority priority = frame.job.priority;
    processors_.cpu_threads->Post(
        [this, run = std::move(run)]() mutable { Resume(std::move(run)); }, priority);
  }
}

void Program::CallAccelerator(Execution run) {
  Frame::Call& call = run.frame->call;
  const Priority priority = run.frame->job.priority;
  call.awaits_accelerator = false;
  auto go_on = [this, priority, run = std::move(run)](const DeviceQueue::Outcome& outcome) mutable {
    StepTimes& times = *run.frame->call.times;
    const absl::Time end = absl::Now();
    times.AddCall(end - outcome.time_on_device, end);
    run.frame->usage += {.busy = outcome.time_on_device, .on_accelerator = outcome.time_on_device};
    const absl::Status status = Annotate(outcome.status, "step '", times.name, "'");
    processors_.cpu_threads->Post(
        [this, status, run = std::move(run)]() mutable {
          if (status.ok()) {
            Resume(std::move(run));
          } else {
            Complete(std::move(run), status);
          }
        },
        priority);
  };
  processors_.accelerator->Submit({.segment = call.callee->segment,
                                   .inputs = call.inputs,
                                   .outputs = call.outputs,
                                   .priority = priority,
                                   .done = std::move(go_on)});
}

absl::StatusOr<NamedValues> Program::InputsOfCall(const Frame& frame,
                                                  const checked::CallStep& step) const {
  if (frame.job.call == nullptr) return absl::InternalError("the run has nowhere to send a call");
  const MemoryBudget::Scope scope(frame.job.budget);
  const std::vector<ValueSpec>& specs =
      manifest_->programs()[manifest_->chain_length() + step.callee].rules.interface().inputs;
  NamedValues inputs;
  for (size_t i = 0; i < specs.size(); ++i) {
    const SlotId slot = step.inputs[i];
    SEAM_ASSIGN_OR_RETURN(Value value,
                          specs[i].resident ? frame.GetView(slot) : frame.GetOnHost(slot));
    inputs.push_back({specs[i].name, std::move(value)});
  }
  return inputs;
}

void Program::CallProgram(Execution run) {
  Frame& frame = *run.frame;
  const checked::CallStep& step = *std::exchange(frame.awaited_callee, nullptr);
  absl::StatusOr<NamedValues> inputs = CatchOutOfMemory([&] { return InputsOfCall(frame, step); });
  if (!inputs.ok()) {
    Complete(std::move(run), inputs.status());
    return;
  }
  // The run may go on, and end, on another thread before the call has returned here.
  const auto call = frame.job.call;
  const std::vector<int64_t> trips = frame.trips;
  call(step.callee, *std::move(inputs), trips,
       [this, &step, run = std::move(run)](absl::StatusOr<NamedValues> outputs) mutable {
         const Priority priority = run.frame->job.priority;
         processors_.cpu_threads->Post(
             [this, &step, run = std::move(run), outputs = std::move(outputs)]() mutable {
               ResumeAfterCall(std::move(run), step, std::move(outputs));
             },
             priority);
       });
}

void Program::ResumeAfterCall(Execution run, const checked::CallStep& step,
                              absl::StatusOr<NamedValues> outputs) {
  const absl::Status status = CatchOutOfMemory([&]() -> absl::Status {
    SEAM_RETURN_IF_ERROR(outputs.status());
    const MemoryBudget::Scope scope(run.frame->job.budget);
    for (size_t i = 0; i < step.outputs.size(); ++i)
      SEAM_RETURN_IF_ERROR(run.frame->Set(step.outputs[i], std::move((*outputs)[i].value)));
    return absl::OkStatus();
  });
  if (status.ok()) {
    Resume(std::move(run));
  } else {
    Complete(std::move(run), status);
  }
}

absl::StatusOr<JobResult> Program::CollectResult(const Frame& frame) const {
  const MemoryBudget::Scope scope(frame.job.budget);
  JobResult result{.usage = frame.usage};
  for (const SlotId slot : definition_.body.outputs) {
    const bool keeps_view =
        frame.job.keeps_views && definition_.rules.interface().IsStateOutput(frame.spec(slot).name);
    SEAM_ASSIGN_OR_RETURN(Value value, keeps_view ? frame.GetView(slot) : frame.GetOnHost(slot));
    result.outputs.push_back({frame.spec(slot).name, std::move(value)});
  }
  return result;
}

void Program::Complete(Execution run, const absl::Status& status) {
  absl::StatusOr<JobResult> result = CatchOutOfMemory([&]() -> absl::StatusOr<JobResult> {
    SEAM_RETURN_IF_ERROR(status);
    return CollectResult(*run.frame);
  });
  RecycleFrame(std::move(run.frame));
  std::move(run.done)(std::move(result));
}

}  // namespace seam
