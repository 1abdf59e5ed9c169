#ifndef SEAM_RUNTIME_SERVE_ROW_SPLITTER_H_
#define SEAM_RUNTIME_SERVE_ROW_SPLITTER_H_

#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "runtime/bundle/batch_rules.h"
#include "runtime/exec/processors.h"
#include "runtime/serve/stage.h"

namespace seam {

// The stage for a request with more rows than the largest bucket. It runs one part after another,
// so that other requests get their turns in between, and joins the outputs. With the buckets
// batch = 1,4, ten rows run as 4, 4 and 2.
class RowSplitter : public Stage {
 public:
  // `rules` are those of the next stage, and must outlive this.
  RowSplitter(std::unique_ptr<Stage> next, const BatchRules& rules, RunLimits limits)
      : next_(std::move(next)), rules_(rules), limits_(limits) {}

  const Interface& interface() const override { return next_->interface(); }
  void Submit(Request request, Reply reply) override;

 private:
  absl::Status ChooseCompany(Request& request) const;

  const std::unique_ptr<Stage> next_;
  const BatchRules& rules_;
  const RunLimits limits_;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_SERVE_ROW_SPLITTER_H_
