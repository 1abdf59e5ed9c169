#include "runtime/pack/quantize/channel_probe.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <utility>

#include "runtime/base/status.h"
#include "runtime/graph/ir/model_file.h"
#include "runtime/kernels/convert.h"

namespace seam {

void ChannelProbe::Watch(const std::string& value, int rank, int channel_axis) {
  std::vector<int64_t> others(rank);
  std::iota(others.begin(), others.end(), 0);
  std::erase(others, channel_axis);
  const std::string means = builder_.WithAxes("ReduceMean", value, others);
  const std::string magnitudes = builder_.Op("Abs", {value});
  watched_.push_back({means, builder_.WithAxes("ReduceMax", magnitudes, others)});
}

void ChannelProbe::WatchWhole(const std::string& value) {
  Watch(builder_.Reshape(value, {{1, -1}}), /*rank=*/2, /*channel_axis=*/0);
}

absl::StatusOr<std::vector<ChannelStatistics>> ChannelProbe::Run(
    std::span<const NamedValues> samples) {
  std::vector<ChannelStatistics> statistics(watched_.size());
  if (watched_.empty()) return statistics;
  onnx::ModelProto model = working_.model;
  Graph& graph = *model.mutable_graph();
  for (Node& node : builder_.fragment().nodes) *graph.add_node() = std::move(node);
  for (onnx::TensorProto& constant : builder_.fragment().constants)
    *graph.add_initializer() = std::move(constant);
  graph.clear_output();
  for (const Reductions& reductions : watched_) {
    graph.add_output()->set_name(reductions.means);
    graph.add_output()->set_name(reductions.peaks);
  }
  SEAM_ASSIGN_OR_RETURN(const std::unique_ptr<Segment> probe,
                        LoadOnCpu(*working_.analysis_options.cpu, model));
  for (const NamedValues& sample : samples) {
    SEAM_ASSIGN_OR_RETURN(const NamedValues results, RunByName(*probe, sample));
    for (size_t i = 0; i < statistics.size(); ++i) {
      const std::vector<double> means = ToNumbers(std::get<Tensor>(results[2 * i].value));
      const std::vector<double> peaks = ToNumbers(std::get<Tensor>(results[2 * i + 1].value));
      ChannelStatistics& sum = statistics[i];
      sum.means.resize(means.size());
      sum.peaks.resize(peaks.size());
      for (size_t channel = 0; channel < means.size(); ++channel) {
        sum.means[channel] += means[channel] / static_cast<double>(samples.size());
        sum.peaks[channel] = std::max(sum.peaks[channel], peaks[channel]);
      }
    }
  }
  return statistics;
}

}  // namespace seam
