#ifndef SEAM_RUNTIME_SERVE_RANGE_GUARD_H_
#define SEAM_RUNTIME_SERVE_RANGE_GUARD_H_

#include <memory>
#include <string>
#include <vector>

#include "runtime/exec/program.h"
#include "runtime/serve/stage.h"

namespace seam {

// The stage that looks for input values which the accelerator cannot hold. A quantised device clips
// them, so they are counted in the response. In fp16 they would be infinite, so they are refused.
class RangeGuard : public Stage {
 public:
  // `program` is the one inside `next` that takes the requests' inputs.
  RangeGuard(std::unique_ptr<Stage> next, const Program& program);

  const Interface& interface() const override { return next_->interface(); }
  void Submit(Request request, Reply reply) override;

  // The values that one port holds.
  struct Range {
    double min = 0;
    double max = 0;
    bool clips = false;  // If not, a value beyond it overflows.
  };

 private:
  struct Limit {
    std::string input;
    Range range;
    bool is_resident = false;
  };

  const std::unique_ptr<Stage> next_;
  std::vector<Limit> limits_;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_SERVE_RANGE_GUARD_H_
