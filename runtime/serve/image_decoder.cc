#include "runtime/serve/image_decoder.h"

#include "runtime/base/status.h"
#include "runtime/bundle/image_inputs.h"

namespace seam {

void ImageDecoder::Submit(Request request, Reply reply) {
  const absl::StatusOr<int64_t> bytes =
      DecodedImageBytes(interface(), request.inputs, request.frames);
  if (!bytes.ok()) {
    reply.Send(bytes.status());
    return;
  }
  if (*bytes == 0) {
    next_->Submit(std::move(request), std::move(reply));
    return;
  }
  const Priority priority = request.priority;
  auto decode = [this, request = std::move(request), reply = std::move(reply)]() mutable {
    const absl::StatusOr<int64_t> clipped = CatchOutOfMemory([&] { return Decode(request); });
    if (clipped.ok()) {
      next_->Submit(std::move(request), WithClippedElements(*clipped, std::move(reply)));
    } else {
      reply.Send(clipped.status());
    }
  };
  processors_.cpu_threads->Post(std::move(decode), priority);
}

absl::StatusOr<int64_t> ImageDecoder::Decode(Request& request) const {
  SEAM_RETURN_IF_ERROR(request.CheckWanted(*processors_.clock));
  const MemoryBudget::Scope scope(processors_.limits.NewBudget());
  return DecodeImageInputs(interface(), request.inputs, request.frames);
}

}  // namespace seam
