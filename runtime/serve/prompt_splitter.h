#ifndef SEAM_RUNTIME_SERVE_PROMPT_SPLITTER_H_
#define SEAM_RUNTIME_SERVE_PROMPT_SPLITTER_H_

#include <memory>
#include <utility>

#include "runtime/exec/processors.h"
#include "runtime/serve/stage.h"

namespace seam {

// The stage for a decoder's request with more new positions than the largest bucket. It runs one
// piece after another, each on the caches that the last has left, and joins the outputs. With the
// buckets sequence_length = 1,32, a prompt of 70 tokens runs as 32, 32 and 6.
class PromptSplitter : public Stage {
 public:
  PromptSplitter(std::unique_ptr<Stage> next, RunLimits limits)
      : next_(std::move(next)), limits_(std::move(limits)) {}

  const Interface& interface() const override { return next_->interface(); }
  void Submit(Request request, Reply reply) override;

 private:
  const std::unique_ptr<Stage> next_;
  const RunLimits limits_;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_SERVE_PROMPT_SPLITTER_H_
