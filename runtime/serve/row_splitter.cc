#include "runtime/serve/row_splitter.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "runtime/base/check.h"
#include "runtime/base/status.h"
#include "runtime/serve/merge.h"

namespace seam {
namespace {

// Tells a request's observer which rows a part's values belong to.
class PartObserver : public Observer {
 public:
  PartObserver(std::shared_ptr<Observer> observer, RowRange rows)
      : observer_(std::move(observer)), rows_(rows) {}

  bool Wants(SlotId slot) const override { return observer_->Wants(slot); }

  absl::StatusOr<std::optional<Tensor>> OnValue(Observation observation) override {
    observation.rows = rows_;
    return observer_->OnValue(std::move(observation));
  }

 private:
  const std::shared_ptr<Observer> observer_;
  const RowRange rows_;
};

}  // namespace

struct RowSplitter::SplitRequest {
  Request whole;
  Reply reply;
  int64_t rows = 0;
  std::shared_ptr<MemoryBudget> budget;  // For the parts' inputs and the joined outputs.
  int64_t next_row = 0;
  std::vector<Response> responses;
};

int64_t RowSplitter::CountRows(const NamedValues& inputs) const {
  for (const ValueSpec& spec : interface().inputs) {
    const std::optional<int> position = rules_.RowPosition(spec);
    const auto* tensor = std::get_if<Tensor>(FindValue(inputs, spec.name));
    if (position && tensor != nullptr && *position < tensor->rank())
      return tensor->shape()[*position];
  }
  return 0;
}

absl::Status RowSplitter::ChooseCompany(Request& request) const {
  if (request.overrides == nullptr || request.overrides->choose_company == nullptr ||
      rules_.has_callees())
    return absl::OkStatus();
  SEAM_ASSIGN_OR_RETURN(RunOverrides company,
                        request.overrides->choose_company(rules_, request.inputs));
  company.on_cpu = request.overrides->on_cpu;
  request.overrides = std::make_shared<const RunOverrides>(std::move(company));
  return absl::OkStatus();
}

void RowSplitter::Submit(Request request, Reply reply) {
  if (absl::Status status = CatchOutOfMemory([&] { return ChooseCompany(request); });
      !status.ok()) {
    reply.Send(std::move(status));
    return;
  }
  if (!rules_.MustSplit(CountRows(request.inputs))) {
    next_->Submit(std::move(request), std::move(reply));
    return;
  }
  const absl::StatusOr<BatchKey> key = rules_.Admit(request.inputs);
  if (!key.ok()) {
    reply.Send(key.status());
    return;
  }
  SubmitNextPart(std::make_unique<SplitRequest>(std::move(request), std::move(reply), key->rows,
                                                limits_.NewBudget()));
}

absl::StatusOr<Request> RowSplitter::NextPartOf(SplitRequest& split) const {
  const MemoryBudget::Scope scope(split.budget);
  int64_t room = rules_.max_rows();
  const std::shared_ptr<const RunOverrides>& overrides = split.whole.overrides;
  if (overrides != nullptr && overrides->neighbour)
    room = std::max<int64_t>(room - CountRows(Present(overrides->neighbour)), 1);
  const RowRange rows{.first = split.next_row,
                      .count = std::min(room, split.rows - split.next_row),
                      .total = split.rows};
  split.next_row += rows.count;
  Request part =
      split.whole.WithInputs(TakeRows(rules_, split.whole.inputs, rows.first, rows.count));
  if (part.observer != nullptr) part.observer = std::make_shared<PartObserver>(part.observer, rows);
  return part;
}

void RowSplitter::SubmitNextPart(std::unique_ptr<SplitRequest> split) {
  absl::StatusOr<Request> part = CatchOutOfMemory([&] { return NextPartOf(*split); });
  if (!part.ok()) {
    split->reply.Send(part.status());
    return;
  }
  auto on_part = [this, split = std::move(split)](absl::StatusOr<Response> response) mutable {
    if (!response.ok()) {
      split->reply.Send(response.status());
      return;
    }
    split->responses.push_back(*std::move(response));
    if (split->next_row < split->rows) {
      SubmitNextPart(std::move(split));
    } else {
      split->reply.Send(CatchOutOfMemory([&] { return JoinParts(*split); }));
    }
  };
  next_->Submit(*std::move(part), std::move(on_part));
}

absl::StatusOr<Response> RowSplitter::JoinParts(SplitRequest& split) const {
  const MemoryBudget::Scope scope(split.budget);
  Response whole;
  for (const Response& part : split.responses) whole.usage += part.usage;
  for (size_t i = 0; i < interface().outputs.size(); ++i) {
    const ValueSpec& spec = interface().outputs[i];
    std::vector<Value> pieces;
    pieces.reserve(split.responses.size());
    for (Response& part : split.responses) pieces.push_back(std::move(part.outputs[i].value));
    SEAM_ASSIGN_OR_RETURN(Value joined, JoinRows(spec, rules_.RowPosition(spec), pieces));
    whole.outputs.push_back({spec.name, std::move(joined)});
  }
  return whole;
}

}  // namespace seam
