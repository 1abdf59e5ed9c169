#ifndef SEAM_RUNTIME_PACK_QUANTIZE_CHANNEL_PROBE_H_
#define SEAM_RUNTIME_PACK_QUANTIZE_CHANNEL_PROBE_H_

#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "runtime/graph/passes/working_graph.h"
#include "runtime/pack/quantize/histogram.h"
#include "runtime/tensor/value.h"

namespace seam {

// Runs a copy of a graph in float, with some nodes added, and shows `observe` each of the values
// for each sample. The index is the value's place in `values`.
absl::Status ObserveValues(const WorkingGraph& working, Fragment added,
                           std::span<const std::string> values,
                           std::span<const NamedValues> samples,
                           absl::FunctionRef<void(size_t index, const Tensor&)> observe);

// The largest magnitude of each of these float32 values over the samples.
absl::StatusOr<std::map<std::string, double>> MeasurePeaks(const WorkingGraph& working,
                                                           std::span<const std::string> values,
                                                           std::span<const NamedValues> samples);

// One for each of these float32 values, over the samples.
absl::StatusOr<std::vector<Histogram>> MeasureHistograms(const WorkingGraph& working,
                                                         std::span<const std::string> values,
                                                         std::span<const NamedValues> samples);

// Of each channel of one tensor, over all samples.
struct ChannelStatistics {
  std::vector<double> means;
  std::vector<double> peaks;  // The largest magnitudes.
};

// Runs a copy of a graph in float, to measure some of its tensors.
class ChannelProbe {
 public:
  explicit ChannelProbe(const WorkingGraph& working)
      : working_(working), builder_("seam_probe", working.opset()) {}

  // For tensors to watch that the graph does not compute itself.
  Builder& builder() { return builder_; }

  // The value is of float32, and its rank is at least 2.
  void Watch(const std::string& value, int rank, int channel_axis);

  // Gives a result for each watched value, in order. There must be at least one sample.
  absl::StatusOr<std::vector<ChannelStatistics>> Run(std::span<const NamedValues> samples);

 private:
  const WorkingGraph& working_;
  Builder builder_;
  std::vector<std::string> reductions_;  // For each watched value its means, and then its peaks.
};

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_QUANTIZE_CHANNEL_PROBE_H_
