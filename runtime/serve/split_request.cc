#include "runtime/serve/split_request.h"

#include <utility>

#include "runtime/base/status.h"

namespace seam {
namespace {

struct PartsUnderWay {
  Stage& stage;
  std::unique_ptr<SplitRequest> request;
  std::shared_ptr<MemoryBudget> budget;
  Reply reply;
  std::vector<Response> responses;
};

absl::StatusOr<Response> JoinParts(PartsUnderWay& parts) {
  const MemoryBudget::Scope scope(parts.budget);
  Response whole;
  for (const Response& part : parts.responses) {
    whole.usage += part.usage;
    whole.clipped_elements += part.clipped_elements;
  }
  SEAM_ASSIGN_OR_RETURN(whole.outputs, parts.request->Join(parts.responses));
  return whole;
}

void SubmitNextPart(std::unique_ptr<PartsUnderWay> parts) {
  absl::StatusOr<Request> part = CatchOutOfMemory([&] {
    const MemoryBudget::Scope scope(parts->budget);
    return parts->request->NextPart(parts->responses);
  });
  if (!part.ok()) {
    parts->reply.Send(part.status());
    return;
  }
  Stage& stage = parts->stage;
  auto on_response = [parts = std::move(parts)](absl::StatusOr<Response> response) mutable {
    if (!response.ok()) {
      parts->reply.Send(response.status());
      return;
    }
    parts->responses.push_back(*std::move(response));
    if (parts->request->HasMoreParts()) {
      SubmitNextPart(std::move(parts));
    } else {
      parts->reply.Send(CatchOutOfMemory([&] { return JoinParts(*parts); }));
    }
  };
  stage.Submit(*std::move(part), std::move(on_response));
}

}  // namespace

std::vector<Value> TakeOutput(std::span<Response> parts, size_t index) {
  std::vector<Value> pieces;
  pieces.reserve(parts.size());
  for (Response& part : parts) pieces.push_back(std::move(part.outputs[index].value));
  return pieces;
}

void SubmitInParts(Stage& stage, std::unique_ptr<SplitRequest> request,
                   std::shared_ptr<MemoryBudget> budget, Reply reply) {
  SubmitNextPart(std::make_unique<PartsUnderWay>(stage, std::move(request), std::move(budget),
                                                 std::move(reply)));
}

}  // namespace seam
