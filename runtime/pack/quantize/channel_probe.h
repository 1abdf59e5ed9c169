#ifndef SEAM_RUNTIME_PACK_QUANTIZE_CHANNEL_PROBE_H_
#define SEAM_RUNTIME_PACK_QUANTIZE_CHANNEL_PROBE_H_

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/graph/passes/working_graph.h"
#include "runtime/tensor/value.h"

namespace seam {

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

  // The same, with all elements as one channel. The value may have any rank.
  void WatchWhole(const std::string& value);

  // Gives a result for each watched value, in order. There must be at least one sample.
  absl::StatusOr<std::vector<ChannelStatistics>> Run(std::span<const NamedValues> samples);

 private:
  struct Reductions {
    std::string means;
    std::string peaks;
  };

  const WorkingGraph& working_;
  Builder builder_;
  std::vector<Reductions> watched_;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_QUANTIZE_CHANNEL_PROBE_H_
