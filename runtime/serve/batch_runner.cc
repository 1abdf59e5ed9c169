#include "runtime/serve/batch_runner.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "runtime/base/status.h"
#include "runtime/serve/call_sender.h"
#include "runtime/serve/member_observer.h"
#include "runtime/serve/merge.h"

namespace seam {
namespace {

// The two halves of one batch's host work, and what the second must know of the first.
class BatchRunner {
 public:
  BatchRunner(const Program& program, const QueuedRequests& requests)
      : program_(program),
        rules_(program.definition().rules),
        clock_(*program.processors().clock),
        requests_(requests),
        budget_(program.processors().limits.NewBudget()) {}

  // The job refers to this object.
  absl::StatusOr<Job> MakeJob(BatchContext context) {
    const MemoryBudget::Scope scope(budget_);
    const absl::Time start = clock_.Now();
    // Only a request that runs alone has an observer or overrides.
    const QueuedRequest& first = *requests_.front();
    const RunOverrides no_overrides;
    const RunOverrides& overrides =
        first.request.overrides != nullptr ? *first.request.overrides : no_overrides;

    std::vector<const BatchMember*> members;
    SEAM_ASSIGN_OR_RETURN(const std::optional<BatchMember> neighbour, NeighbourIn(overrides));
    if (neighbour) members.push_back(&*neighbour);
    Job job{.mirrors = context.mirrors,
            .budget = budget_,
            .after_trip = std::move(context.after_trip),
            .keeps_views = first.request.keeps_views,
            .on_cpu = overrides.on_cpu};
    for (const auto& queued : requests_) {
      members.push_back(&queued->member);
      if (queued->request.priority.IsAbove(job.priority)) job.priority = queued->request.priority;
    }
    MergedInputs merged = Merge(
        rules_, members, {.min_sizes = overrides.min_sizes, .has_mirrors = job.mirrors != nullptr});
    for (const BatchMember* member : members) rows_ += member->key.rows;
    const auto first_rows = std::span(merged.first_rows).last(requests_.size());
    for (size_t i = 0; i < requests_.size(); ++i) requests_[i]->first_row = first_rows[i];
    sizes_ = merged.sizes;
    job.inputs = std::move(merged.inputs);
    job.resident_inputs = std::move(merged.resident_inputs);
    job.sizes = std::move(merged.sizes);
    job.lengths = std::move(merged.lengths);
    job.interrupted = [this] { return CheckWantedByAny(); };
    if (first.request.observer != nullptr) {
      observer_ = std::make_unique<MemberObserver>(*first.request.observer, program_,
                                                   first.member.key, sizes_, first.first_row);
      job.observer = observer_.get();
    }
    if (rules_.has_callees()) {
      calls_.emplace(program_.manifest(), context.callees, first.request);
      job.call = std::bind_front(&CallSender::Send, &*calls_);
    }
    merged_at_ = clock_.Now();
    merging_ = merged_at_ - start;
    return job;
  }

  BatchResult Split(const JobResult& result) const {
    const MemoryBudget::Scope scope(budget_);
    const absl::Time start = clock_.Now();
    BatchResult batch{.usage = {result.usage}};
    for (const auto& queued : requests_)
      batch.responses.push_back(ResponseFor(queued->member.key, queued->first_row, result.outputs));
    batch.usage.rows = rows_;
    batch.usage.volume = rules_.shapes().VolumeOf(sizes_);
    batch.usage.merging = merging_;
    batch.usage.running = start - merged_at_;
    batch.usage.splitting = clock_.Now() - start;
    return batch;
  }

 private:
  // The neighbour that the overrides ask for, if it can share the run.
  absl::StatusOr<std::optional<BatchMember>> NeighbourIn(const RunOverrides& overrides) const {
    if (!overrides.neighbour) return std::nullopt;
    BatchMember neighbour{*overrides.neighbour};
    SEAM_ASSIGN_OR_RETURN(neighbour.key, rules_.Admit(neighbour.inputs, BucketUseOf(program_)));
    const BatchKey& key = requests_.front()->member.key;
    const bool fits = neighbour.key.rows + key.rows <= rules_.max_rows();
    if (!fits || !key.group || neighbour.key.group != key.group) return std::nullopt;
    return neighbour;
  }

  absl::Status CheckWantedByAny() const {
    absl::Status status;
    for (const auto& queued : requests_) {
      status = queued->request.CheckWanted(clock_);
      if (status.ok()) break;
    }
    return status;
  }

  absl::StatusOr<Response> ResponseFor(const BatchKey& member, int64_t first_row,
                                       const NamedValues& outputs) const {
    Response response;
    if (calls_)
      response = {.usage = calls_->usage(), .clipped_elements = calls_->clipped_elements()};
    for (size_t i = 0; i < outputs.size(); ++i) {
      SEAM_ASSIGN_OR_RETURN(Value part, Extract(rules_, rules_.interface().outputs[i],
                                                outputs[i].value, sizes_, member, first_row));
      response.outputs.push_back({outputs[i].name, std::move(part)});
    }
    return response;
  }

  const Program& program_;
  const BatchRules& rules_;
  const Clock& clock_;
  const QueuedRequests& requests_;
  const std::shared_ptr<MemoryBudget> budget_;
  int64_t rows_ = 0;
  AxisSizes sizes_;
  std::unique_ptr<MemberObserver> observer_;
  std::optional<CallSender> calls_;
  absl::Duration merging_;
  absl::Time merged_at_;
};

}  // namespace

BatchRules::BucketUse BucketUseOf(const Program& program) {
  const bool is_int8 = program.processors().device_info().precision == Precision::kInt8;
  return is_int8 ? BatchRules::BucketUse::kOwn : BatchRules::BucketUse::kShared;
}

void RunBatch(Program& program, const QueuedRequests& requests, BatchContext context,
              BatchDone done) {
  auto runner = std::make_unique<BatchRunner>(program, requests);
  absl::StatusOr<Job> job = CatchOutOfMemory([&] { return runner->MakeJob(std::move(context)); });
  if (!job.ok()) {
    std::move(done)(job.status());
    return;
  }
  program.Run(*std::move(job), [runner = std::move(runner), done = std::move(done)](
                                   const absl::StatusOr<JobResult>& result) mutable {
    std::move(done)(CatchOutOfMemory([&]() -> absl::StatusOr<BatchResult> {
      SEAM_RETURN_IF_ERROR(result.status());
      return runner->Split(*result);
    }));
  });
}

}  // namespace seam
