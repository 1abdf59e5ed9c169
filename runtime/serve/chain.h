#ifndef SEAM_RUNTIME_SERVE_CHAIN_H_
#define SEAM_RUNTIME_SERVE_CHAIN_H_

#include <memory>
#include <string>
#include <vector>

#include "runtime/serve/stage.h"

namespace seam {

// The stage that sends a request through one stage, and what comes of it through another. The
// second gets one request's own values, without padding, so it may do what would be wrong in a
// batch.
class Chain : public Stage {
 public:
  // `sources` has an entry for each input of `second`: the output of `first` that feeds it, or else
  // the input. An empty one leaves it to the request. `second_name` is put before the errors of
  // `second`.
  Chain(std::unique_ptr<Stage> first, std::unique_ptr<Stage> second, std::string second_name,
        std::vector<std::string> sources);

  const Interface& interface() const override { return interface_; }
  void Submit(Request request, Reply reply) override;

 private:
  bool IsForSecond(const std::string& input) const;
  void SubmitToSecond(const Request& request, const Response& first, Reply reply);

  // The first is destroyed first, since its threads submit to the second.
  const std::unique_ptr<Stage> second_;
  const std::unique_ptr<Stage> first_;
  const std::string second_name_;
  const std::vector<std::string> sources_;
  Interface interface_;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_SERVE_CHAIN_H_
