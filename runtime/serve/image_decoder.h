#ifndef SEAM_RUNTIME_SERVE_IMAGE_DECODER_H_
#define SEAM_RUNTIME_SERVE_IMAGE_DECODER_H_

#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "runtime/exec/processors.h"
#include "runtime/serve/stage.h"

namespace seam {

// The stage that turns image files and frames into the tensors that inputs declare. Decoding is
// heavy, so it happens on a CPU thread, and never on the one that submits.
class ImageDecoder : public Stage {
 public:
  ImageDecoder(std::unique_ptr<Stage> next, const Processors& processors)
      : next_(std::move(next)), processors_(processors) {}

  const Interface& interface() const override { return next_->interface(); }
  void Submit(Request request, Reply reply) override;

 private:
  absl::StatusOr<int64_t> Decode(Request& request) const;

  const std::unique_ptr<Stage> next_;
  const Processors processors_;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_SERVE_IMAGE_DECODER_H_
