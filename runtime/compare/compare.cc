#include "runtime/compare/compare.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "runtime/compare/metrics.h"
#include "runtime/kernels/convert.h"
#include "runtime/tensor/layout.h"

namespace seam {

namespace {

std::string IndexToString(int64_t flat, const Shape& shape) {
  Shape index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; flat /= shape[axis])
    index[axis] = flat % shape[axis];
  return ShapeToString(index);
}

// A reference may be saved in a wider type than the model's.
bool Comparable(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && (a.dtype() == DType::kString) == (b.dtype() == DType::kString);
}

// Channels follow the rows or come last. The long axis of a list of boxes is not one.
std::vector<int> ChannelAxes(const Shape& shape) {
  constexpr int64_t kMaxFields = 128;
  const int last = static_cast<int>(shape.size()) - 1;
  std::vector<int> axes;
  if (last > 1 && shape[1] > 1 && (last > 2 || shape[1] <= shape[last])) axes.push_back(1);
  if (last >= 0 && shape[last] > 1 &&
      (shape[last] <= kMaxFields ||
       (axes.empty() && shape[last] * shape[last] <= ElementCount(shape))))
    axes.push_back(last);
  return axes;
}

// Leaves out channels too faint to mean anything, and those that a few elements could make small by
// chance.
std::optional<report::Tensor::Channel> WorstChannel(const Metrics& metrics) {
  constexpr double kFaint = 0.1;
  constexpr size_t kFewFields = 16;
  std::optional<report::Tensor::Channel> worst;
  for (const auto& [axis, channels] : metrics.channels) {
    const auto count = static_cast<double>(channels.size());
    for (size_t i = 0; i < channels.size(); ++i) {
      const ChannelSums& sums = channels[i];
      if (sums.peak == 0 || sums.peak < kFaint * std::min(metrics.peak, 1.0)) continue;
      // `share` is the channel's RMS over the whole tensor's. One element is that small with a
      // chance of about `share`, so all n of a channel are with a chance of about share^n.
      const double share = std::sqrt(sums.squared_expected * count / metrics.squared_expected);
      const double elements = static_cast<double>(metrics.count) / count;
      const double chance_in_any_channel = count * std::pow(share, elements);
      const bool by_chance = share < 0.5 && chance_in_any_channel > 1e-3;
      if (by_chance && !(sums.actual_peak == 0 && channels.size() <= kFewFields)) continue;
      const double relative_l2 = std::sqrt(sums.squared_error / sums.squared_expected);
      if (worst && worst->relative_l2() >= relative_l2) continue;
      worst.emplace().set_relative_l2(relative_l2);
      worst->set_axis(axis);
      worst->set_index(static_cast<int>(i));
    }
  }
  return worst;
}

Metrics MeasureStrings(const Tensor& actual, const Tensor& expected) {
  Metrics metrics{.count = actual.size()};
  for (int64_t i = actual.size(); i-- > 0;) {
    if (actual.elements<std::string>()[i] == expected.elements<std::string>()[i]) continue;
    ++metrics.outside;
    metrics.worst = i;
  }
  return metrics;
}

// Empty unless it is of a type that has more than nine digits.
std::string IntegerAt(const Tensor& tensor, int64_t index) {
  switch (tensor.dtype()) {
    case DType::kInt32:
      return absl::StrCat(tensor.elements<int32_t>()[index]);
    case DType::kUint32:
      return absl::StrCat(tensor.elements<uint32_t>()[index]);
    case DType::kInt64:
      return absl::StrCat(tensor.elements<int64_t>()[index]);
    case DType::kUint64:
      return absl::StrCat(tensor.elements<uint64_t>()[index]);
    default:
      return "";
  }
}

void DescribeWorst(const Tensor& actual, const Tensor& expected, int64_t index,
                   report::Tensor::Element& worst) {
  double values[2] = {};
  ReadNumbers(actual, index, {&values[0], 1});
  ReadNumbers(expected, index, {&values[1], 1});
  worst.set_index(IndexToString(index, actual.shape()));
  worst.set_actual(values[0]);
  worst.set_expected(values[1]);
  worst.set_exact_actual(IntegerAt(actual, index));
  worst.set_exact_expected(IntegerAt(expected, index));
}

std::string Spell(double number, const std::string& exact) {
  return exact.empty() ? absl::StrFormat("%.9g", number) : exact;
}

void WriteMetrics(const Metrics& metrics, report::Tensor& report) {
  report.set_measured(true);
  report.set_max_abs(metrics.max_error);
  report.set_mean_abs(metrics.MeanAbs());
  report.set_rms_error(metrics.RmsError());
  report.set_relative_l2(metrics.RelativeL2());
  report.set_snr_db(-20 * std::log10(metrics.RelativeL2()));
  report.set_cosine(metrics.Cosine());
  report.set_outside_tolerance(static_cast<double>(metrics.outside));
  report.set_nans(static_cast<double>(metrics.nans));
  report.set_infinities(static_cast<double>(metrics.infinities));
}

// Empty if it passes.
std::string FailureOf(const Metrics& metrics, const report::Tensor& report,
                      const Tolerance& tolerance) {
  const report::Tensor::Channel& channel = report.worst_channel();
  if (static_cast<double>(metrics.outside) >
      tolerance.changed_share.value_or(0) * static_cast<double>(metrics.count)) {
    return absl::StrFormat("%d of %d %s; %s is %s, expected %s", metrics.outside, metrics.count,
                           tolerance.changed_share ? "decisions changed" : "elements are wrong",
                           report.worst().index(),
                           Spell(report.worst().actual(), report.worst().exact_actual()),
                           Spell(report.worst().expected(), report.worst().exact_expected()));
  }
  const double norm = metrics.RmsError() * std::sqrt(static_cast<double>(metrics.count));
  if (metrics.max_error <= tolerance.absolute || norm <= tolerance.least_norm) return "";
  if (report.relative_l2() > tolerance.relative_l2 &&
      !(metrics.RmsError() <= tolerance.relative_l2 * tolerance.least_rms))
    return absl::StrFormat("its relative L2 error is %.3g, above %.3g", report.relative_l2(),
                           tolerance.relative_l2);
  if (channel.relative_l2() <= tolerance.channel_l2) return "";
  return absl::StrFormat("channel %d of axis %d has a relative L2 error of %.3g, above %g",
                         channel.index(), channel.axis(), channel.relative_l2(),
                         tolerance.channel_l2);
}

}  // namespace

Tolerance Tolerance::For(Precision precision, DType dtype) {
  if (!IsFloat(dtype)) return {};
  if (precision == Precision::kInt8)
    return {.of_peak = 0.6, .relative_l2 = 0.35, .channel_l2 = 0.75, .ties = {.relative = 0.3}};
  if (precision == Precision::kFloat16 || dtype == DType::kBfloat16)
    return {.of_peak = 0.03, .relative_l2 = 0.03, .channel_l2 = 0.25, .ties = {.relative = 0.1}};
  if (dtype == DType::kFloat16) return {.relative = 4e-3, .of_peak = 2e-3, .channel_l2 = 0.25};
  return {.relative = 1e-3, .of_peak = 1e-5, .channel_l2 = 0.05};
}

DType DTypeOf(const Value& value) {
  return TensorsOf(value).empty() ? DType::kUnknown : TensorsOf(value).front().dtype();
}

report::Tensor Compare(const std::string& name, const Value& actual, const Value& expected,
                       const Tolerance& tolerance) {
  report::Tensor report;
  report.set_name(name);
  report.set_shape(Describe(actual));
  const std::span<const Tensor> got = TensorsOf(actual);
  const std::span<const Tensor> wanted = TensorsOf(expected);
  if (actual.index() != expected.index() || !std::ranges::equal(got, wanted, Comparable)) {
    report.set_failure(
        absl::StrCat("expected ", Describe(expected), ", but got ", Describe(actual)));
    return report;
  }
  Metrics total;
  for (size_t i = 0; i < got.size(); ++i) {
    const bool real = IsFloat(got[i].dtype());
    const ElementLimits limits = real ? ElementLimits{tolerance.relative, tolerance.of_peak,
                                                      tolerance.absolute, tolerance.least_peak}
                                      : ElementLimits{.absolute = tolerance.absolute};
    const Metrics one = got[i].dtype() == DType::kString
                            ? MeasureStrings(got[i], wanted[i])
                            : Metrics::MeasureWithoutHugeValues(
                                  got[i], wanted[i], limits,
                                  real ? ChannelAxes(got[i].shape()) : std::vector<int>());
    if (one.count > 0 && (!report.has_worst() || one.max_error > total.max_error))
      DescribeWorst(got[i], wanted[i], one.worst, *report.mutable_worst());
    if (const auto channel = WorstChannel(one);
        channel && channel->relative_l2() >= report.worst_channel().relative_l2())
      *report.mutable_worst_channel() = *channel;
    total.Add(one);
  }
  WriteMetrics(total, report);
  if (tolerance.changed_share) report.set_changed_decisions(static_cast<double>(total.outside));
  report.set_failure(FailureOf(total, report, tolerance));
  report.set_passed(report.failure().empty());
  return report;
}

void JudgeDecisions(const manifest::OutputKind& kind, const Tensor& actual, const Tensor& expected,
                    TieRule ties, bool is_reduced, report::Tensor& report) {
  const bool is_list = is_reduced && IsBoxList(kind, expected) && std::isfinite(ties.absolute);
  if (is_list) ties = {.absolute = 0.15};
  // In float a change within tolerance can only be a tie.
  if (!is_reduced && report.passed()) ties = {.absolute = INFINITY};
  const std::optional<report::Decisions> decisions = CompareDecisions(kind, actual, expected, ties);
  if (!decisions) return;
  *report.mutable_decisions() = *decisions;
  if (kind.kind() == manifest::OutputKind::CLASSES)
    report.set_top1_agreement(1 -
                              (decisions->changed() + decisions->near_ties()) / decisions->count());
  if (is_list) report.clear_failure();
  if (decisions->changed() > 0 && report.failure().empty())
    report.set_failure("a clear decision has changed: " + Describe(*decisions));
  report.set_passed(report.failure().empty());
}

report::Tensor::Picture PictureOfErrors(const Tensor& actual, const Tensor& expected) {
  constexpr int kBins = 24;
  constexpr int64_t kMaxSide = 32;
  const int64_t width = actual.rank() == 0 ? 1 : actual.shape().back();
  const int64_t height = actual.size() / width;
  const int64_t columns = std::min(width, kMaxSide);
  const int64_t rows = std::min(height, kMaxSide);
  const auto for_each_error = [&](auto visit) {
    ForEachChunk(
        actual, expected, [&](int64_t first, std::span<double> got, std::span<double> wanted) {
          for (size_t i = 0; i < got.size(); ++i)
            visit(first++, got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))
                               ? 0
                               : std::abs(got[i] - wanted[i]));
        });
  };
  double limit = 0;
  for_each_error([&](int64_t, double error) {
    limit = std::isfinite(error) ? std::max(limit, error) : limit;
  });
  report::Tensor::Picture picture;
  picture.set_limit(limit > 0 ? limit : 1);
  picture.set_columns(static_cast<int>(columns));
  picture.mutable_histogram()->Resize(kBins, 0);
  picture.mutable_map()->Resize(static_cast<int>(rows * columns), 0);
  for_each_error([&](int64_t i, double error) {
    if (!std::isfinite(error)) error = picture.limit();
    ++picture.mutable_histogram()->at(
        std::min(static_cast<int>(error / picture.limit() * kBins), kBins - 1));
    float& cell = picture.mutable_map()->at(
        static_cast<int>(i / width * rows / height * columns + i % width * columns / width));
    cell = std::max(cell, static_cast<float>(error));
  });
  return picture;
}

}  // namespace seam
