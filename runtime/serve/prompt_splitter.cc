#include "runtime/serve/prompt_splitter.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/status.h"
#include "runtime/kernels/copy.h"
#include "runtime/serve/merge.h"
#include "runtime/serve/sequence_state.h"

namespace seam {

struct PromptSplitter::SplitPrompt {
  Request whole;
  Reply reply;
  int64_t length = 0;
  std::shared_ptr<MemoryBudget> budget;  // For the pieces' inputs and the joined outputs.
  int64_t done = 0;
  SequenceState state;
  std::vector<Response> responses;
};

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
  SubmitNextPiece(std::make_unique<SplitPrompt>(std::move(request), std::move(reply), length,
                                                limits_.NewBudget()));
}

absl::StatusOr<Request> PromptSplitter::NextPieceOf(SplitPrompt& split) const {
  const MemoryBudget::Scope scope(split.budget);
  const manifest::Sequences::Decoder& decoder = interface().sequences.decoder();
  const int64_t count = std::min(decoder.piece(), split.length - split.done);
  const int64_t later = split.length - split.done - count;
  NamedValues inputs;
  for (const auto& [name, value] : split.whole.inputs) {
    const bool is_mask = name == decoder.mask();
    if (!is_mask && name != decoder.tokens() &&
        std::ranges::count(decoder.positions(), name) == 0) {
      if (split.done == 0 || !interface().IsSuppliedInSequences(name))
        inputs.push_back({name, value});
      continue;
    }
    const auto* tensor = std::get_if<Tensor>(&value);
    if (tensor == nullptr || tensor->rank() == 0 || tensor->shape().back() < split.length)
      return InvalidArgument("input '", name, "' is shorter than '", decoder.tokens(), "'");
    const int64_t end = tensor->shape().back() - later;
    const int64_t first = is_mask ? 0 : end - count;
    inputs.push_back({name, MakeDense(tensor->Narrow(tensor->rank() - 1, first, end - first))});
  }
  split.done += count;
  Request piece = split.whole.WithInputs(std::move(inputs));
  SEAM_RETURN_IF_ERROR(split.state.Complete(interface(), piece));
  return piece;
}

void PromptSplitter::SubmitNextPiece(std::unique_ptr<SplitPrompt> split) {
  absl::StatusOr<Request> piece = CatchOutOfMemory([&] { return NextPieceOf(*split); });
  if (!piece.ok()) {
    split->reply.Send(piece.status());
    return;
  }
  auto on_piece = [this, inputs = piece->inputs,
                   split = std::move(split)](absl::StatusOr<Response> response) mutable {
    if (!response.ok()) {
      split->reply.Send(response.status());
      return;
    }
    split->state = split->state.After(interface(), inputs, response->outputs);
    split->responses.push_back(*std::move(response));
    if (split->done < split->length) {
      SubmitNextPiece(std::move(split));
    } else {
      split->reply.Send(CatchOutOfMemory([&] { return JoinPieces(*split); }));
    }
  };
  next_->Submit(*std::move(piece), std::move(on_piece));
}

absl::StatusOr<Response> PromptSplitter::JoinPieces(SplitPrompt& split) const {
  const MemoryBudget::Scope scope(split.budget);
  Response whole;
  for (const Response& piece : split.responses) {
    whole.usage += piece.usage;
    whole.clipped_elements += piece.clipped_elements;
  }
  for (size_t i = 0; i < interface().outputs.size(); ++i) {
    const ValueSpec& spec = interface().outputs[i];
    std::vector<Value> pieces;
    pieces.reserve(split.responses.size());
    for (Response& piece : split.responses) pieces.push_back(std::move(piece.outputs[i].value));
    const auto& states = interface().sequences.states();
    const auto state = std::ranges::find(states, spec.name, &manifest::Sequences::State::output);
    NamedValue& output = whole.outputs.emplace_back(spec.name);
    if (state != states.end()) {
      output.value = state->once() ? pieces.front() : pieces.back();
    } else {
      SEAM_ASSIGN_OR_RETURN(output.value, JoinRows(spec, /*row_position=*/1, pieces));
    }
  }
  if (!split.whole.keeps_views) MakeAllDense(whole.outputs);
  return whole;
}

}  // namespace seam
