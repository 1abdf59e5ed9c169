#include "service/core/sequence_table.h"

#include <cstddef>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "runtime/base/setting.h"
#include "runtime/base/status.h"

namespace seam {

SequenceTable::SequenceTable(SequenceLimits limits, Clock& clock)
    : limits_(std::move(limits)),
      clock_(clock),
      deadline_alarm_(clock.NewAlarm([this] { AnswerExpired(); })),
      expiry_alarm_(clock.NewAlarm([this] { ExpireIdle(); })) {}

SequenceTable::~SequenceTable() {
  MutexLock lock(&mutex_);
  while (unanswered_ > 0) lock.Wait(became_idle_);
}

absl::Status SequenceTable::Unknown(const SequenceKey& key) const {
  return absl::FailedPreconditionError(absl::StrCat(
      "the sequence ", key.id, " of '", key.model,
      "' is not open: no request with sequence_start has succeeded, or it has ended, or it has "
      "expired after ",
      absl::FormatDuration(limits_.idle), " without a request (", Setting::kSequenceTimeout, ")"));
}

Repository::Found SequenceTable::ModelOf(const SequenceKey& key) const {
  const MutexLock lock(&mutex_);
  const auto found = sequences_.find(key);
  if (found == sequences_.end()) return Unknown(key);
  const Sequence& sequence = found->second;
  return sequence.turns.empty() ? sequence.served : sequence.turns.back()->served;
}

absl::Status SequenceTable::Enqueue(const std::shared_ptr<Turn>& turn) {
  constexpr size_t kMaxTurns = 256;  // As many as one stream may leave unanswered.
  const SequenceKey& key = turn->place.key;
  if (!sequences_.contains(key)) {
    if (!turn->place.starts) return Unknown(key);
    if (std::ssize(sequences_) >= limits_.sequences) {
      return absl::ResourceExhaustedError(
          absl::StrCat("the daemon already has its limit of ", limits_.sequences, " sequences (",
                       Setting::kMaxSequences, "); try again later"));
    }
  }
  Sequence& sequence = sequences_[key];
  if (sequence.turns.size() >= kMaxTurns) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the sequence ", key.id, " already has ", kMaxTurns, " requests waiting"));
  }
  if (!sequence.turns.empty()) {
    // One that waits is started by the thread that answers the one before it.
    turn->request.may_run_in_place = false;
    deadline_alarm_->RingBy(turn->request.deadline);
  }
  sequence.turns.push_back(turn);
  ++unanswered_;
  return absl::OkStatus();
}

void SequenceTable::Submit(SequencePlace place, std::shared_ptr<const ServedModel> served,
                           Request request, Reply reply) {
  const auto turn = std::make_shared<Turn>(std::move(place), std::move(served), std::move(request),
                                           std::move(reply));
  absl::Status taken;
  bool is_first = false;
  {
    const MutexLock lock(&mutex_);
    taken = Enqueue(turn);
    is_first = taken.ok() && sequences_.at(turn->place.key).turns.size() == 1;
  }
  if (!taken.ok()) turn->reply.Send(taken);
  if (is_first) Run(turn);
}

absl::StatusOr<SequenceState> SequenceTable::StateFor(const Turn& turn) const {
  if (turn.place.starts) return SequenceState();
  const MutexLock lock(&mutex_);
  const Sequence& sequence = sequences_.at(turn.place.key);
  if (sequence.served != turn.served) return Unknown(turn.place.key);
  return sequence.state;
}

void SequenceTable::Run(const std::shared_ptr<Turn>& turn) {
  Model& model = *turn->served->model;
  absl::StatusOr<SequenceState> state = StateFor(*turn);
  if (state.ok() && turn->place.ends && turn->request.inputs.empty()) {
    Finish(*turn, Response(), {});
    return;
  }
  const absl::StatusOr<Request> completed = CatchOutOfMemory([&]() -> absl::StatusOr<Request> {
    SEAM_RETURN_IF_ERROR(state.status());
    const MemoryBudget::Scope scope(limits_.memory);
    SEAM_RETURN_IF_ERROR(state->Complete(model.interface(), turn->request));
    return turn->request;
  });
  if (!completed.ok()) {
    Finish(*turn, completed.status(), {});
    return;
  }
  model.Submit(*completed,
               [this, turn, state = *std::move(state)](absl::StatusOr<Response> response) {
                 const Interface& interface = turn->served->model->interface();
                 SequenceState next;
                 if (response.ok())
                   next = state.After(interface, turn->request.inputs, response->outputs);
                 Finish(*turn, std::move(response), std::move(next));
               });
}

absl::Status SequenceTable::Commit(const Turn& turn, SequenceState next, Sequence& sequence) {
  // A caller who has stopped waiting takes the request for failed, and may send it again.
  SEAM_RETURN_IF_ERROR(turn.request.CheckWanted(clock_));
  if (turn.place.ends) next = SequenceState();
  const int64_t growth = next.bytes() - sequence.state.bytes();
  if (growth > 0 && bytes_ + growth > limits_.bytes) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the state of all sequences would pass ", limits_.bytes >> 20,
                     " MiB, which is its share of ", Setting::kMaxMemory, "; try again later"));
  }
  bytes_ += growth;
  sequence.state = std::move(next);
  sequence.served = turn.place.ends ? nullptr : turn.served;
  return absl::OkStatus();
}

void SequenceTable::Finish(Turn& turn, absl::StatusOr<Response> response, SequenceState next) {
  std::shared_ptr<Turn> following;
  {
    const MutexLock lock(&mutex_);
    Sequence& sequence = sequences_.at(turn.place.key);
    const absl::Status status =
        response.ok() ? Commit(turn, std::move(next), sequence) : response.status();
    if (!status.ok()) {
      response = status;
      sequence.state.LeaveSeat();
    }
    sequence.turns.pop_front();
    if (!sequence.turns.empty()) {
      following = sequence.turns.front();
    } else if (sequence.served == nullptr) {
      sequences_.erase(turn.place.key);
    } else {
      sequence.idle_since = clock_.Now();
      expiry_alarm_->RingBy(sequence.idle_since + limits_.idle);
    }
    --unanswered_;
    if (unanswered_ == 0) became_idle_.notify_all();
  }
  turn.reply.Send(std::move(response));
  if (following != nullptr) Run(following);
}

// The model itself watches the deadline of a request that is running.
void SequenceTable::AnswerExpired() {
  std::vector<std::shared_ptr<Turn>> expired;
  {
    const MutexLock lock(&mutex_);
    for (auto& [key, sequence] : sequences_) {
      for (size_t i = sequence.turns.size(); i > 1; --i) {
        const auto turn = sequence.turns.begin() + static_cast<ptrdiff_t>(i - 1);
        if ((*turn)->request.deadline > clock_.Now()) {
          deadline_alarm_->RingBy((*turn)->request.deadline);
          continue;
        }
        expired.push_back(*turn);
        sequence.turns.erase(turn);
        --unanswered_;
      }
    }
  }
  for (const std::shared_ptr<Turn>& turn : expired)
    turn->reply.Send(turn->request.CheckWanted(clock_));
}

void SequenceTable::ExpireIdle() {
  const MutexLock lock(&mutex_);
  for (auto entry = sequences_.begin(); entry != sequences_.end();) {
    const Sequence& sequence = entry->second;
    const absl::Time expiry =
        sequence.turns.empty() ? sequence.idle_since + limits_.idle : absl::InfiniteFuture();
    if (expiry <= clock_.Now()) {
      bytes_ -= sequence.state.bytes();
      entry = sequences_.erase(entry);
      continue;
    }
    if (sequence.turns.empty()) expiry_alarm_->RingBy(expiry);
    ++entry;
  }
}

}  // namespace seam
