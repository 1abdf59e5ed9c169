#include "runtime/serve/batched_program.h"

#include <utility>

#include "runtime/base/check.h"
#include "runtime/base/status.h"

namespace seam {
namespace {

Scheduler::Options SchedulerOptionsFor(const Program& program) {
  const CheckedProgram& definition = program.definition();
  const DeviceQueue* accelerator = program.processors().accelerator;
  return {.max_rows = definition.rules.max_rows(),
          .lanes = program.lanes(),
          .device_calls = accelerator == nullptr ? 0 : accelerator->calls_in_flight(),
          .work_follows_shapes = definition.sizes_follow_shapes && !definition.has_loops &&
                                 !definition.rules.has_callees()};
}

// Until runs have been timed, a batch is taken to cost what the converter estimates for its shapes.
CostModel EstimatedCosts(const Program& program) {
  CostModel costs;
  if (program.processors().accelerator == nullptr || program.definition().has_loops) return costs;
  std::map<AxisSizes, absl::Duration> by_sizes;
  ForEachStep(program.definition().body, [&](const checked::Step& step) {
    const auto* device = std::get_if<checked::DeviceStep>(&step.kind);
    if (device == nullptr) return;
    for (const manifest::Variant& variant : device->variants)
      by_sizes[SizesOf(variant)] += absl::Microseconds(variant.estimated_microseconds());
  });
  for (const auto& [sizes, time] : by_sizes) {
    if (time > absl::ZeroDuration())
      costs.Assume(program.definition().rules.shapes().VolumeOf(sizes), time);
  }
  return costs;
}

}  // namespace

// A batch from its choice to its end. However that comes, its lane is given back, and its requests'
// replies see to it that each is answered.
class BatchedProgram::RunningBatch {
 public:
  RunningBatch(BatchedProgram& owner, QueuedRequests members)
      : requests(std::move(members)), chosen_at(owner.clock_.Now()), owner_(owner) {
    counted_as_running_ = requests.size();
    owner_.running_requests_ += counted_as_running_;
  }

  RunningBatch(const RunningBatch&) = delete;
  RunningBatch& operator=(const RunningBatch&) = delete;

  ~RunningBatch() {
    StopCounting();
    ReleaseSeats();
    requests.clear();
    owner_.OnBatchDestroyed(*this);
  }

  // From now on its requests no longer count as running.
  void StopCounting() { owner_.running_requests_ -= std::exchange(counted_as_running_, 0); }

  // It must come before any request is answered, since its caller may then send the next.
  void ReleaseSeats() {
    if (mirrors == nullptr) return;
    const MutexLock lock(&owner_.mutex_);
    owner_.seating_.OnEnd(requests, mirrors, owner_.clock_.Now(),
                          owner_.scheduler_.Patience(owner_.state_));
    mirrors.reset();
  }

  QueuedRequests requests;
  std::shared_ptr<Mirrors> mirrors;
  const absl::Time chosen_at;
  absl::Time long_at = chosen_at + Scheduler::kLongRun;  // When it next tries to leave its lane.
  bool holds_lane = true;

 private:
  BatchedProgram& owner_;
  size_t counted_as_running_ = 0;
};

BatchedProgram::BatchedProgram(std::unique_ptr<Program> program, std::vector<Stage*> callees)
    : program_(std::move(program)),
      callees_(std::move(callees)),
      rules_(program_->definition().rules),
      clock_(*program_->processors().clock),
      scheduler_(rules_.shapes(), SchedulerOptionsFor(*program_)),
      queue_(rules_.shapes()),
      seating_(program_->lanes()),
      delay_(program_->processors().clock->NewAlarm([this] { OnDelayOver(); })) {
  state_.costs = EstimatedCosts(*program_);
}

BatchedProgram::~BatchedProgram() {
  MutexLock lock(&mutex_);
  ABSL_CHECK(queue_.empty());
  while (state_.short_runs + state_.long_runs + posted_wake_ups_ > 0) lock.Wait(work_ended_);
}

BatchStatistics BatchedProgram::statistics() const {
  const MutexLock lock(&mutex_);
  return statistics_;
}

void BatchedProgram::Submit(Request request, Reply reply) {
  BatchMember member{.inputs = std::exchange(request.inputs, {})};
  absl::StatusOr<BatchKey> key = rules_.Admit(member.inputs, BucketUseOf(*program_));
  if (!key.ok()) {
    reply.Send(key.status());
    return;
  }
  member.key = *std::move(key);
  const Priority priority = request.priority;
  const bool may_run_in_place = request.may_run_in_place;
  auto queued = std::make_unique<QueuedRequest>(std::move(request), std::move(member),
                                                std::move(reply), clock_.Now());
  std::unique_ptr<RunningBatch> in_place;
  {
    const MutexLock lock(&mutex_);
    if (queued->request.seat != nullptr) seating_.OnArrival(*queued->request.seat, queued->arrived);
    queue_.Push(std::move(queued));
    if (may_run_in_place && queue_.size() == 1 &&
        scheduler_.ShouldRunInPlace(queue_.waiting().front(), state_)) {
      in_place = TakeBatch();
    } else if (!priority.is_ordinary() && scheduler_.FreeLanes(state_) > 0) {
      // The tasks that were posted for ordinary requests may be far back in the threads' queue.
      PostWakeUp(priority);
    } else {
      WakeFreeLanes();
    }
  }
  if (in_place != nullptr) StartBatch(std::move(in_place));
}

void BatchedProgram::WakeFreeLanes() {
  const int lanes = scheduler_.FreeLanes(state_) - delayed_lanes_;
  while (posted_wake_ups_ < lanes && std::cmp_less(posted_wake_ups_, queue_.size()))
    PostWakeUp(queue_.HighestPriority());
}

void BatchedProgram::PostWakeUp(Priority priority) {
  ++posted_wake_ups_;
  program_->processors().cpu_threads->Post([this] { OnWakeUp(); }, priority);
}

void BatchedProgram::OnWakeUp() {
  DropAbandoned();
  std::unique_ptr<RunningBatch> batch;
  {
    const MutexLock lock(&mutex_);
    --posted_wake_ups_;
    batch = TakeBatch();
    if (batch == nullptr) work_ended_.notify_all();
  }
  if (batch != nullptr) StartBatch(std::move(batch));
}

void BatchedProgram::OnDelayOver() {
  const MutexLock lock(&mutex_);
  delayed_lanes_ = 0;
  WakeFreeLanes();
}

void BatchedProgram::DropAbandoned() {
  QueuedRequests abandoned;
  {
    const MutexLock lock(&mutex_);
    abandoned = queue_.TakeAbandoned(clock_);
  }
  for (const auto& queued : abandoned) queued->reply.Send(queued->request.CheckWanted(clock_));
}

bool BatchedProgram::AwaitsCallers() {
  const Seating::Expected expected = seating_.CountExpected(clock_.Now());
  if (!scheduler_.ShouldAwait(queue_.waiting(), expected.rows)) return false;
  // For callers who are still running, the end of their batch wakes the lanes.
  if (expected.first_due != absl::InfiniteFuture()) delay_->RingBy(expected.first_due);
  return true;
}

std::unique_ptr<BatchedProgram::RunningBatch> BatchedProgram::TakeBatch() {
  if (queue_.empty() || scheduler_.FreeLanes(state_) == 0 || AwaitsCallers()) return nullptr;
  const BatchChoice choice = scheduler_.ChooseBatch(queue_.waiting(), state_);
  auto batch = std::make_unique<RunningBatch>(*this, queue_.TakeBatch(choice.members));
  batch->mirrors = seating_.OnStart(batch->requests, scheduler_.Patience(state_));
  state_.last_batch_was_overdue = choice.overdue;
  ++state_.short_runs;
  return batch;
}

void BatchedProgram::StartBatch(std::unique_ptr<RunningBatch> batch) {
  RunningBatch& running = *batch;
  BatchContext context{.mirrors = running.mirrors.get(),
                       .callees = callees_,
                       .after_trip = [this, &running] { LeaveLaneIfLong(running); }};
  RunBatch(*program_, running.requests, std::move(context),
           [this, batch = std::move(batch)](absl::StatusOr<BatchResult> result) {
             FinishBatch(*batch, std::move(result));
           });
}

void BatchedProgram::LeaveLaneIfLong(RunningBatch& batch) {
  if (!batch.holds_lane || clock_.Now() < batch.long_at) return;
  batch.long_at = clock_.Now() + Scheduler::kLongRun;
  const MutexLock lock(&mutex_);
  if (queue_.empty() || !Scheduler::MayLeaveLane(state_)) return;
  // On a device without the memory for one more run, requests had better wait than fail.
  if (!program_->ReserveFrames(program_->lanes() + state_.long_runs + 1).ok()) return;
  batch.holds_lane = false;
  --state_.short_runs;
  ++state_.long_runs;
  WakeFreeLanes();
}

// The statistics come first, so that a caller who has an answer finds it counted.
void BatchedProgram::FinishBatch(RunningBatch& batch, absl::StatusOr<BatchResult> result) {
  batch.StopCounting();
  batch.ReleaseSeats();
  if (!result.ok()) {
    FailBatch(batch, result.status());
    return;
  }
  const BatchUsage& usage = result->usage;
  {
    const MutexLock lock(&mutex_);
    state_.costs.Record(usage.volume, usage);
    ++statistics_.count;
    statistics_.rows += usage.rows;
    statistics_.volume += usage.volume;
    statistics_.by_rows[usage.rows].Add(usage);
    for (const auto& queued : batch.requests)
      statistics_.useful_volume += rules_.shapes().VolumeOf(queued->member.key.sizes);
  }
  for (size_t i = 0; i < batch.requests.size(); ++i) {
    QueuedRequest& queued = *batch.requests[i];
    absl::StatusOr<Response>& response = result->responses[i];
    if (response.ok()) {
      response->usage += usage;
      response->usage.in_queue += batch.chosen_at - queued.arrived;
    }
    queued.reply.Send(std::move(response));
  }
}

void BatchedProgram::FailBatch(RunningBatch& batch, const absl::Status& error) {
  // One member's values or size may be the cause, and the others must not suffer for it.
  const bool may_be_one_members =
      !absl::IsDeadlineExceeded(error) && !absl::IsCancelled(error) && !absl::IsUnavailable(error);
  if (may_be_one_members && batch.requests.size() > 1) {
    const MutexLock lock(&mutex_);
    queue_.PushFrontAlone(std::exchange(batch.requests, {}));
    return;
  }
  for (const auto& queued : batch.requests) queued->reply.Send(error);
}

void BatchedProgram::OnBatchDestroyed(const RunningBatch& batch) {
  const MutexLock lock(&mutex_);
  if (batch.holds_lane) {
    --state_.short_runs;
    const absl::Duration delay = scheduler_.DelayBeforeChoosing(state_);
    const bool are_seated = !queue_.empty() && queue_.waiting().front().has_seat;
    if (delay > absl::ZeroDuration() && !queue_.empty() && !are_seated) {
      ++delayed_lanes_;
      delay_->RingBy(clock_.Now() + delay);
    }
  } else {
    --state_.long_runs;
  }
  WakeFreeLanes();
  work_ended_.notify_all();
}

}  // namespace seam
