#ifndef SEAM_RUNTIME_PACK_PRECISION_ROUNDING_SIMULATOR_H_
#define SEAM_RUNTIME_PACK_PRECISION_ROUNDING_SIMULATOR_H_

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/base/work_queue.h"
#include "runtime/bundle/bundle.h"
#include "runtime/converter/converter.h"
#include "runtime/device/device.h"
#include "runtime/serve/model.h"

namespace seam {

// Runs an unconverted bundle on the CPU, with each node of its device steps rounding its inputs,
// its weights and its result as a device would. Which nodes do so can change from run to run. It is
// for one thread.
//
// An int8 tensor saturates at the range that Seam or the converter would give it over the samples.
// A wider one is not clipped.
class RoundingSimulator {
 public:
  // A node that computes. Those that only move or select elements are exact.
  struct Site {
    std::string node;
    std::string op;
    bool is_gated = false;  // It is x * gate(x), which a converter fuses and has no CPU kernel for.
  };

  // For int8, the graphs are first prepared on the samples, as they would be for the target's
  // converter with these settings.
  static absl::StatusOr<std::unique_ptr<RoundingSimulator>> Create(
      Bundle bundle, const Target& target, const ConverterSettings& settings,
      std::span<const Path> samples, Device& cpu);

  const std::vector<Site>& sites() const { return sites_; }

  // Each site computes in the device's usual precision, unless it is among these.
  void SetPrecisions(const Precisions& precisions);

  // Every site in float32.
  Precisions AllExact() const;

  Model& model() { return *model_; }

 private:
  RoundingSimulator() = default;

  std::vector<Site> sites_;
  Tensor steps_;  // For each site, the number of steps from 0 to a tensor's peak.
  WorkQueue thread_{1};
  std::unique_ptr<Device> device_;
  std::unique_ptr<Model> model_;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_PRECISION_ROUNDING_SIMULATOR_H_
