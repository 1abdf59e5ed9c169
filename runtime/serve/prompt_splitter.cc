#include "runtime/serve/prompt_splitter.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/status.h"
#include "runtime/kernels/copy.h"
#include "runtime/serve/merge.h"
#include "runtime/serve/sequence_state.h"
#include "runtime/serve/split_request.h"

namespace seam {
namespace {

class SplitPrompt : public SplitRequest {
 public:
  SplitPrompt(Request whole, int64_t length, const Interface& interface)
      : whole_(std::move(whole)), length_(length), interface_(interface) {}

  absl::StatusOr<Request> NextPart(std::span<const Response> earlier) override {
    if (!earlier.empty()) state_ = state_.After(interface_, last_inputs_, earlier.back().outputs);
    const int64_t count = std::min(interface_.sequences.decoder().piece(), length_ - done_);
    SEAM_ASSIGN_OR_RETURN(NamedValues inputs, NextInputs(count));
    done_ += count;
    Request piece = whole_.WithInputs(std::move(inputs));
    SEAM_RETURN_IF_ERROR(state_.Complete(interface_, piece));
    last_inputs_ = piece.inputs;
    return piece;
  }

  bool HasMoreParts() const override { return done_ < length_; }

  absl::StatusOr<NamedValues> Join(std::span<Response> parts) override {
    NamedValues outputs;
    for (const ValueSpec& spec : interface_.outputs) {
      const std::vector<Value> pieces = TakeOutput(parts, outputs.size());
      const auto& states = interface_.sequences.states();
      const auto state = std::ranges::find(states, spec.name, &manifest::Sequences::State::output);
      NamedValue& output = outputs.emplace_back(spec.name);
      if (state != states.end()) {
        output.value = state->once() ? pieces.front() : pieces.back();
      } else {
        SEAM_ASSIGN_OR_RETURN(output.value, JoinRows(spec, /*row_position=*/1, pieces));
      }
    }
    if (!whole_.keeps_views) MakeAllDense(outputs);
    return outputs;
  }

 private:
  // Those that the caller has given, cut to the next `count` positions.
  absl::StatusOr<NamedValues> NextInputs(int64_t count) const {
    const manifest::Sequences::Decoder& decoder = interface_.sequences.decoder();
    const int64_t later = length_ - done_ - count;
    NamedValues inputs;
    for (const auto& [name, value] : whole_.inputs) {
      const bool is_mask = name == decoder.mask();
      if (!is_mask && name != decoder.tokens() &&
          std::ranges::count(decoder.positions(), name) == 0) {
        if (done_ == 0 || !interface_.IsSuppliedInSequences(name)) inputs.push_back({name, value});
        continue;
      }
      const auto* tensor = std::get_if<Tensor>(&value);
      if (tensor == nullptr || tensor->rank() == 0 || tensor->shape().back() < length_)
        return InvalidArgument("input '", name, "' is shorter than '", decoder.tokens(), "'");
      const int64_t end = tensor->shape().back() - later;
      const int64_t first = is_mask ? 0 : end - count;
      inputs.push_back({name, MakeDense(tensor->Narrow(tensor->rank() - 1, first, end - first))});
    }
    return inputs;
  }

  const Request whole_;
  const int64_t length_;
  const Interface& interface_;
  int64_t done_ = 0;
  SequenceState state_;
  NamedValues last_inputs_;
};

}  // namespace

void PromptSplitter::Submit(Request request, Reply reply) {
  const manifest::Sequences::Decoder& decoder = interface().sequences.decoder();
  const auto* tokens = std::get_if<Tensor>(FindValue(request.inputs, decoder.tokens()));
  const int64_t length = tokens != nullptr && tokens->rank() == 2 ? tokens->shape()[1] : 0;
  if (length <= decoder.piece()) {
    next_->Submit(std::move(request), std::move(reply));
    return;
  }
  if (const absl::StatusOr<AxisSizes> sizes = interface().Admit(request.inputs); !sizes.ok()) {
    reply.Send(sizes.status());
    return;
  }
  SubmitInParts(*next_, std::make_unique<SplitPrompt>(std::move(request), length, interface()),
                limits_.NewBudget(), std::move(reply));
}

}  // namespace seam
