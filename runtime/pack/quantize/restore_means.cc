#include "runtime/pack/quantize/restore_means.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "runtime/base/status.h"
#include "runtime/pack/quantize/channel_probe.h"
#include "runtime/pack/quantize/linear_layer.h"
#include "runtime/pack/quantize/lockstep_run.h"
#include "runtime/pack/quantize/rounded_values.h"
#include "runtime/tensor/integer_steps.h"

namespace seam {
namespace {

// As many of the samples as about 512 MiB allow in lockstep.
std::span<const NamedValues> SamplesThatFit(SegmentEditor& editor,
                                            std::span<const NamedValues> samples) {
  constexpr size_t kMostElements = size_t{1} << 27;
  constexpr size_t kLiveTensors = 3;  // As inside a gated activation.
  int64_t largest = 1;
  for (const Node& node : editor.nodes()) {
    const std::optional<Shape> shape = editor.View(node).Out().StaticShape();
    if (shape) largest = std::max(largest, ElementCount(*shape));
  }
  return samples.first(std::min(kMostElements / kLiveTensors / largest, samples.size()));
}

Tensor RoundedToInt8(const Tensor& tensor, float step) {
  const Tensor rounded = Tensor::Allocate(DType::kFloat32, tensor.shape());
  const auto round = [step](float x) {
    return std::rint(std::clamp(x / step, -kStepsOfInt8 - 1, kStepsOfInt8)) * step;
  };
  std::ranges::transform(tensor.elements<float>(), rounded.elements<float>().begin(), round);
  return rounded;
}

void ForEachPlane(const Tensor& image,
                  absl::FunctionRef<void(size_t channel, std::span<float> plane)> visit) {
  const size_t channels = image.shape()[1];
  const size_t planes = image.shape()[0] * channels;
  const size_t size = image.shape()[2] * image.shape()[3];
  for (size_t i = 0; i < planes; ++i)
    visit(i % channels, image.elements<float>().subspan(i * size, size));
}

// A ReduceMean sums in float, and on a plain background it errs by as much as the shifts in
// question.
ChannelMeans MeansOf(const Tensor& image) {
  ChannelMeans means(image.shape()[1]);
  const double count = static_cast<double>(image.size()) / static_cast<double>(means.size());
  ForEachPlane(image, [&](size_t channel, std::span<float> plane) {
    means[channel] += std::reduce(plane.begin(), plane.end(), 0.0) / count;
  });
  return means;
}

// The mean of the samples' shifts, shrunk towards zero by its uncertainty. A correction that is
// only noise of the samples would harm every other input.
double SignificantShift(std::span<const double> shifts) {
  constexpr double kStandardErrors = 4;
  const auto count = static_cast<double>(shifts.size());
  const double mean = std::reduce(shifts.begin(), shifts.end()) / count;
  double variance = 0;
  for (const double shift : shifts) variance += (shift - mean) * (shift - mean) / (count - 1);
  const double doubt = kStandardErrors * kStandardErrors * variance / count;
  if (!(mean * mean > doubt)) return 0;
  return mean - doubt / mean;
}

// Corrects the layer, and its results so far as well.
void CorrectBias(LinearLayer& layer, std::span<const Tensor> results,
                 std::span<const ChannelMeans> wanted) {
  std::vector<std::vector<double>> shifts(layer.outputs());
  for (size_t sample = 0; sample < results.size(); ++sample) {
    const ChannelMeans means = MeansOf(results[sample]);
    for (size_t channel = 0; channel < means.size(); ++channel)
      shifts[channel].push_back(wanted[sample][channel] - means[channel]);
  }
  ChannelMap correction(layer.outputs());
  std::ranges::transform(shifts, correction.shift.begin(), SignificantShift);
  layer.MapResult(correction);
  for (const Tensor& result : results) {
    ForEachPlane(result, [&](size_t channel, std::span<float> plane) {
      const auto shift = static_cast<float>(correction.shift[channel]);
      for (float& element : plane) element += shift;
    });
  }
}

}  // namespace

absl::StatusOr<ConvolutionMeans> MeasureMeans(SegmentEditor& editor,
                                              std::span<const NamedValues> samples) {
  std::vector<std::string> convolutions;
  std::vector<std::string> results;
  for (Node& node : editor.nodes()) {
    if (!IsOp(node, {"Conv"}) || editor.View(node).Rank() != 4 || !LinearLayer::Of(node, editor))
      continue;
    convolutions.push_back(node.name());
    results.push_back(node.output(0));
  }
  ConvolutionMeans means;
  const auto keep = [&](size_t index, const Tensor& result) {
    means[convolutions[index]].push_back(MeansOf(result));
  };
  SEAM_RETURN_IF_ERROR(
      ObserveValues(editor.working(), {}, results, SamplesThatFit(editor, samples), keep));
  return means;
}

absl::Status RestoreMeans(SegmentEditor& editor, std::span<const NamedValues> samples,
                          const std::set<std::string>& wide, const ConvolutionMeans& wanted) {
  const std::vector<std::string> rounded = FindRoundedImages(editor, wide);
  if (wanted.empty() || rounded.empty()) return absl::OkStatus();
  SEAM_ASSIGN_OR_RETURN(auto peaks, MeasurePeaks(editor.working(), rounded, samples));
  const size_t measured = wanted.begin()->second.size();
  LockstepRun run(editor, samples.first(measured));
  for (Node& node : editor.nodes()) {
    SEAM_RETURN_IF_ERROR(run.Run(node));
    std::vector<Tensor>& results = run.TensorsOf(node.output(0));
    if (wanted.contains(node.name())) {
      LinearLayer layer = Present(LinearLayer::Of(node, editor));
      CorrectBias(layer, results, wanted.at(node.name()));
      layer.Store(editor);
    }
    const auto step = static_cast<float>(peaks[node.output(0)] / kStepsOfInt8);
    if (!std::isnormal(step)) continue;
    for (Tensor& result : results) result = RoundedToInt8(result, step);
  }
  return absl::OkStatus();
}

}  // namespace seam
