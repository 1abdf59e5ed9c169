#ifndef SEAM_RUNTIME_PACK_CALIBRATE_CALL_SAMPLER_H_
#define SEAM_RUNTIME_PACK_CALIBRATE_CALL_SAMPLER_H_

#include <cstddef>
#include <map>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include "runtime/bundle/checked_manifest.h"
#include "runtime/exec/observer.h"

namespace seam {

// Keeps a fair sample of the requests that a model's callees get. The manifest must outlive it.
class CallSampler : public Observer {
 public:
  explicit CallSampler(const CheckedManifest& manifest);

  bool Wants(SlotId slot) const override { return calls_by_input_.contains(slot); }
  absl::StatusOr<std::optional<Tensor>> OnValue(Observation observation) override;

  // By the callee's place among the manifest's programs.
  std::map<size_t, std::vector<NamedValues>> TakeCalls() { return std::move(kept_); }

 private:
  void Keep(size_t program, NamedValues inputs);

  const CheckedManifest& manifest_;
  std::map<SlotId, size_t> calls_by_input_;  // The program that each slot is an input of.
  NamedValues under_way_;
  std::map<size_t, size_t> seen_;
  std::map<size_t, std::vector<NamedValues>> kept_;
  std::mt19937_64 random_{0};
};

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_CALIBRATE_CALL_SAMPLER_H_
