#include "runtime/compare/noise.h"

#include <algorithm>
#include <cmath>

#include "runtime/compare/decisions.h"
#include "runtime/compare/metrics.h"
#include "runtime/tensor/integer_steps.h"

namespace seam {
namespace {

const Tensor* FloatTensorIn(const Value& value) {
  const auto* tensor = std::get_if<Tensor>(&value);
  return tensor != nullptr && IsFloat(tensor->dtype()) && tensor->size() > 0 ? tensor : nullptr;
}

}  // namespace

void NoiseMeter::AddReference(const std::string& name, const Value& expected) {
  const Tensor* tensor = FloatTensorIn(expected);
  if (tensor == nullptr) return;
  const Metrics metrics = Metrics::MeasureWithoutHugeValues(*tensor, *tensor, {});
  Entry& entry = entries_[name];
  entry.squares += metrics.squared_expected;
  entry.count += static_cast<double>(metrics.count);
  entry.noise.set_tensor(name);
  entry.noise.set_range(std::max(entry.noise.range(), metrics.peak));
  entry.noise.set_rms(std::sqrt(entry.squares / entry.count));
}

void NoiseMeter::AddError(const std::string& name, const Value& actual, const Value& expected) {
  const Tensor* wanted = FloatTensorIn(expected);
  const Tensor* got = FloatTensorIn(actual);
  if (wanted == nullptr || got == nullptr) return;
  const report::Tensor compared = Compare(name, actual, expected, {});
  if (!compared.measured() || !std::isfinite(compared.max_abs())) return;
  Entry& entry = entries_[name];
  entry.has_errors = true;
  manifest::Noise& noise = entry.noise;
  noise.set_tensor(name);
  noise.set_max_error(std::max(noise.max_error(), compared.max_abs()));
  noise.set_rms_error(std::max(noise.rms_error(), compared.rms_error()));
  noise.set_channel_l2(std::max(noise.channel_l2(), compared.worst_channel().relative_l2()));
  const manifest::OutputKind kind = RecognizeKind(*wanted);
  const bool has_boxes = kind.kind() == manifest::OutputKind::BOXES;
  noise.set_score_error(std::max(noise.score_error(),
                                 has_boxes ? ScoreError(kind, *got, *wanted) : compared.max_abs()));
}

std::vector<manifest::Noise> NoiseMeter::Ranges() const {
  std::vector<manifest::Noise> all;
  all.reserve(entries_.size());
  for (const auto& [name, entry] : entries_) all.push_back(entry.noise);
  return all;
}

std::vector<manifest::Noise> NoiseMeter::Errors() const {
  std::vector<manifest::Noise> all = Ranges();
  std::erase_if(
      all, [&](const manifest::Noise& noise) { return !entries_.at(noise.tensor()).has_errors; });
  return all;
}

double RelativeStep(Precision precision, DType dtype) {
  if (precision == Precision::kInt8) return 1.0 / kStepsOfInt8;
  return dtype == DType::kBfloat16 ? 0x1p-7 : 0x1p-10;
}

Tolerance ToleranceForNoise(const manifest::Noise& noise, Precision precision, DType dtype) {
  constexpr double kMargin = 3;
  constexpr double kMarginOfDecisions = 2;
  // Beyond these a tensor is useless, however consistently it was so when it was measured.
  constexpr double kCeilingOfPeak = 1;
  constexpr double kCeilingOfL2 = 0.5;
  Tolerance tolerance = Tolerance::For(precision, dtype);
  if (noise.range() == 0) {
    tolerance.absolute = std::max(tolerance.absolute, kMargin * noise.max_error());
    return tolerance;
  }
  const double step = RelativeStep(precision, dtype);
  tolerance.absolute = step * noise.range();
  tolerance.least_peak = noise.range();
  tolerance.of_peak = std::min(kMargin * noise.max_error() / noise.range(), kCeilingOfPeak);
  tolerance.least_rms = noise.rms();
  tolerance.least_norm = std::min(tolerance.of_peak, kCeilingOfL2) * noise.range();
  tolerance.relative_l2 =
      std::max(std::min(kMargin * noise.rms_error() / noise.rms(), kCeilingOfL2),
               tolerance.absolute / 2 / noise.rms());
  tolerance.channel_l2 = std::max(tolerance.channel_l2, kMargin * noise.channel_l2());
  tolerance.ties = {.absolute = kMarginOfDecisions * noise.score_error() +
                                step * std::min(noise.range(), 1.0)};
  return tolerance;
}

}  // namespace seam
