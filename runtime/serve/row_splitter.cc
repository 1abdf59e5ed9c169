#include "runtime/serve/row_splitter.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "runtime/base/check.h"
#include "runtime/base/status.h"
#include "runtime/serve/merge.h"
#include "runtime/serve/split_request.h"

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

// 0 if the inputs do not say, in which case the next stage will refuse them.
int64_t CountRows(const BatchRules& rules, const NamedValues& inputs) {
  for (const ValueSpec& spec : rules.interface().inputs) {
    const std::optional<int> position = rules.RowPosition(spec);
    const auto* tensor = std::get_if<Tensor>(FindValue(inputs, spec.name));
    if (position && tensor != nullptr && *position < tensor->rank())
      return tensor->shape()[*position];
  }
  return 0;
}

class SplitRows : public SplitRequest {
 public:
  SplitRows(Request whole, int64_t rows, const BatchRules& rules)
      : whole_(std::move(whole)), rows_(rows), rules_(rules) {}

  absl::StatusOr<Request> NextPart(std::span<const Response> /*earlier*/) override {
    int64_t room = rules_.max_rows();
    if (whole_.overrides != nullptr && whole_.overrides->neighbour)
      room = std::max<int64_t>(room - CountRows(rules_, Present(whole_.overrides->neighbour)), 1);
    const RowRange rows{
        .first = next_row_, .count = std::min(room, rows_ - next_row_), .total = rows_};
    next_row_ += rows.count;
    Request part = whole_.WithInputs(TakeRows(rules_, whole_.inputs, rows.first, rows.count));
    if (part.observer != nullptr)
      part.observer = std::make_shared<PartObserver>(part.observer, rows);
    return part;
  }

  bool HasMoreParts() const override { return next_row_ < rows_; }

  absl::StatusOr<NamedValues> Join(std::span<Response> parts) override {
    NamedValues outputs;
    for (const ValueSpec& spec : rules_.interface().outputs) {
      const std::vector<Value> pieces = TakeOutput(parts, outputs.size());
      SEAM_ASSIGN_OR_RETURN(Value joined, JoinRows(spec, rules_.RowPosition(spec), pieces));
      outputs.push_back({spec.name, std::move(joined)});
    }
    return outputs;
  }

 private:
  const Request whole_;
  const int64_t rows_;
  const BatchRules& rules_;
  int64_t next_row_ = 0;
};

}  // namespace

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
  if (!rules_.MustSplit(CountRows(rules_, request.inputs))) {
    next_->Submit(std::move(request), std::move(reply));
    return;
  }
  const absl::StatusOr<BatchKey> key = rules_.Admit(request.inputs);
  if (!key.ok()) {
    reply.Send(key.status());
    return;
  }
  SubmitInParts(*next_, std::make_unique<SplitRows>(std::move(request), key->rows, rules_),
                limits_.NewBudget(), std::move(reply));
}

}  // namespace seam
