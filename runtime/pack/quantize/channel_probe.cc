#include "runtime/pack/quantize/channel_probe.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <utility>

#include "runtime/base/status.h"
#include "runtime/graph/ir/model_file.h"
#include "runtime/kernels/convert.h"

namespace seam {

absl::Status ObserveValues(const WorkingGraph& working, Fragment added,
                           std::span<const std::string> values,
                           std::span<const NamedValues> samples,
                           absl::FunctionRef<void(size_t index, const Tensor&)> observe) {
  if (values.empty()) return absl::OkStatus();
  onnx::ModelProto model = working.model;
  Graph& graph = *model.mutable_graph();
  AppendFragment(std::move(added), graph);
  graph.clear_output();
  for (const std::string& value : values) graph.add_output()->set_name(value);
  SEAM_ASSIGN_OR_RETURN(const std::unique_ptr<Segment> probe,
                        LoadOnCpu(*working.analysis_options.cpu, model));
  for (const NamedValues& sample : samples) {
    SEAM_ASSIGN_OR_RETURN(const NamedValues results, RunByName(*probe, sample));
    for (size_t i = 0; i < results.size(); ++i) observe(i, std::get<Tensor>(results[i].value));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::map<std::string, double>> MeasurePeaks(const WorkingGraph& working,
                                                           std::span<const std::string> values,
                                                           std::span<const NamedValues> samples) {
  Builder builder("seam_probe", working.opset());
  std::vector<std::string> reductions;
  for (const std::string& value : values)
    reductions.push_back(builder.Op("ReduceMax", {builder.Op("Abs", {value})}));
  std::map<std::string, double> peaks;
  const auto raise = [&](size_t index, const Tensor& reduction) {
    double& peak = peaks[values[index]];
    peak = std::max<double>(peak, reduction.elements<float>().front());
  };
  SEAM_RETURN_IF_ERROR(
      ObserveValues(working, std::move(builder.fragment()), reductions, samples, raise));
  return peaks;
}

absl::StatusOr<std::vector<Histogram>> MeasureHistograms(const WorkingGraph& working,
                                                         std::span<const std::string> values,
                                                         std::span<const NamedValues> samples) {
  std::vector<Histogram> histograms(values.size());
  const auto count = [&](size_t index, const Tensor& tensor) {
    histograms[index].Add(tensor.elements<float>());
  };
  SEAM_RETURN_IF_ERROR(ObserveValues(working, {}, values, samples, count));
  return histograms;
}

void ChannelProbe::Watch(const std::string& value, int rank, int channel_axis) {
  std::vector<int64_t> others(rank);
  std::iota(others.begin(), others.end(), 0);
  std::erase(others, channel_axis);
  reductions_.push_back(builder_.WithAxes("ReduceMean", value, others));
  const std::string magnitudes = builder_.Op("Abs", {value});
  reductions_.push_back(builder_.WithAxes("ReduceMax", magnitudes, others));
}

absl::StatusOr<std::vector<ChannelStatistics>> ChannelProbe::Run(
    std::span<const NamedValues> samples) {
  std::vector<ChannelStatistics> statistics(reductions_.size() / 2);
  const auto add = [&](size_t index, const Tensor& reduction) {
    const std::vector<double> numbers = ToNumbers(reduction);
    ChannelStatistics& sum = statistics[index / 2];
    sum.means.resize(numbers.size());
    sum.peaks.resize(numbers.size());
    for (size_t channel = 0; channel < numbers.size(); ++channel) {
      if (index % 2 == 0) {
        sum.means[channel] += numbers[channel] / static_cast<double>(samples.size());
      } else {
        sum.peaks[channel] = std::max(sum.peaks[channel], numbers[channel]);
      }
    }
  };
  SEAM_RETURN_IF_ERROR(
      ObserveValues(working_, std::move(builder_.fragment()), reductions_, samples, add));
  return statistics;
}

}  // namespace seam
