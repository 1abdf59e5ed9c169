#include "runtime/compare/metrics.h"

#include <array>
#include <utility>

#include "runtime/kernels/convert.h"
#include "runtime/kernels/error_sums.h"
#include "runtime/tensor/dtype.h"
#include "runtime/tensor/layout.h"

namespace seam {

namespace {

constexpr size_t kChunk = 1024;

class Measurer {
 public:
  Measurer(const Tensor& actual, const Tensor& expected, const ElementLimits& limits,
           std::span<const int> channel_axes)
      : actual_(actual), expected_(expected), limits_(limits) {
    metrics_.count = actual.size();
    for (const int axis : channel_axes) metrics_.channels[axis].resize(actual.shape()[axis]);
  }

  Metrics Run() && {
    ForEachChunk(actual_, expected_,
                 [&](int64_t first, std::span<double> got, std::span<double> wanted) {
                   AddChunk(first, got, wanted);
                 });
    // The limit needs the peak, so only now can the few suspect chunks be counted.
    const double limit =
        limits_.of_peak * std::max(metrics_.peak, limits_.least_peak) + limits_.absolute;
    for (size_t chunk = 0; chunk < excesses_.size(); ++chunk) {
      if (excesses_[chunk] > limit) CountOutside(static_cast<int64_t>(chunk * kChunk), limit);
    }
    return std::move(metrics_);
  }

 private:
  // A double cannot tell all 64-bit integers apart.
  bool IsWide() const {
    return actual_.dtype() == expected_.dtype() && IsInteger(actual_.dtype()) &&
           SizeOf(actual_.dtype()) == 8;
  }
  double WideDistance(int64_t i) const {
    const uint64_t bias = actual_.dtype() == DType::kInt64 ? uint64_t{1} << 63 : 0;
    const auto [low, high] = std::minmax(
        {actual_.elements<uint64_t>()[i] ^ bias, expected_.elements<uint64_t>()[i] ^ bias});
    return static_cast<double>(high - low);
  }

  void NoteError(int64_t index, double error) {
    if (error <= metrics_.max_error) return;
    metrics_.max_error = error;
    metrics_.worst = index;
  }

  // Leaves zeros in their places.
  void TakeNonFinite(int64_t first, std::span<double> got, std::span<double> wanted) {
    for (size_t i = 0; i < got.size(); ++i) {
      if (std::isfinite(got[i]) && std::isfinite(wanted[i])) continue;
      metrics_.nans += std::isnan(got[i]) ? 1 : 0;
      metrics_.infinities += std::isinf(got[i]) ? 1 : 0;
      if (got[i] != wanted[i] && !(std::isnan(got[i]) && std::isnan(wanted[i]))) {
        ++metrics_.outside;
        metrics_.error = metrics_.squared_error = INFINITY;
        NoteError(first + static_cast<int64_t>(i), INFINITY);
      }
      got[i] = wanted[i] = 0;
    }
  }

  // Replaces the errors that were summed in doubles by the exact ones.
  void MeasureWide(int64_t first, int64_t count, ErrorSums& sums) {
    sums.error = 0;
    sums.squared_error = 0;
    for (int64_t index = first; index < first + count; ++index) {
      const double distance = WideDistance(index);
      NoteError(index, distance);
      sums.error += distance;
      sums.squared_error += distance * distance;
      sums.excess = std::max(sums.excess, distance);
    }
  }

  void AddChunk(int64_t first, std::span<double> got, std::span<double> wanted) {
    ErrorSums sums = SumErrors(got, wanted, limits_.relative);
    if (!std::isfinite(sums.error)) {
      TakeNonFinite(first, got, wanted);
      sums = SumErrors(got, wanted, limits_.relative);
    }
    if (IsWide()) {
      MeasureWide(first, std::ssize(got), sums);
    } else if (sums.max_error > metrics_.max_error) {
      for (int64_t i = 0; i < std::ssize(got); ++i)
        NoteError(first + i, std::abs(got[i] - wanted[i]));
    }
    metrics_.Add({.peak = sums.peak,
                  .error = sums.error,
                  .squared_error = sums.squared_error,
                  .squared_actual = sums.squared_actual,
                  .squared_expected = sums.squared_expected,
                  .dot = sums.dot});
    excesses_.push_back(sums.excess);
    for (auto& [axis, channels] : metrics_.channels)
      AddToChannels(first, got, wanted, sums, axis, channels);
  }

  // The runs along a last axis have one element each, which is too few for the vector kernel.
  static ErrorSums SumRun(std::span<const double> got, std::span<const double> wanted) {
    if (got.size() > 1) return SumErrors(got, wanted, 0);
    const double distance = got[0] - wanted[0];
    return {.squared_error = distance * distance,
            .squared_expected = wanted[0] * wanted[0],
            .peak = std::abs(wanted[0]),
            .actual_peak = std::abs(got[0])};
  }

  void AddToChannels(int64_t first, std::span<const double> got, std::span<const double> wanted,
                     const ErrorSums& whole, int axis, std::vector<ChannelSums>& channels) const {
    const auto run =
        static_cast<size_t>(ElementCount(std::span(actual_.shape()).subspan(axis + 1)));
    size_t channel = first / run % channels.size();
    for (size_t i = 0, length = run - first % run; i < got.size(); i += length, length = run) {
      length = std::min(length, got.size() - i);
      const ErrorSums part =
          length == got.size() ? whole : SumRun(got.subspan(i, length), wanted.subspan(i, length));
      ChannelSums& sums = channels[channel];
      sums.squared_error += part.squared_error;
      sums.squared_expected += part.squared_expected;
      sums.peak = std::max(sums.peak, part.peak);
      sums.actual_peak = std::max(sums.actual_peak, part.actual_peak);
      channel = channel + 1 == channels.size() ? 0 : channel + 1;
    }
  }

  void CountOutside(int64_t first, double limit) {
    std::array<double, kChunk> got;
    std::array<double, kChunk> wanted;
    const size_t count = std::min<size_t>(kChunk, actual_.size() - first);
    ReadNumbers(actual_, first, std::span(got).first(count));
    ReadNumbers(expected_, first, std::span(wanted).first(count));
    for (size_t i = 0; i < count; ++i) {
      const double distance =
          IsWide() ? WideDistance(first + static_cast<int64_t>(i)) : std::abs(got[i] - wanted[i]);
      if (std::isfinite(got[i]) && std::isfinite(wanted[i]) &&
          distance > limit + limits_.relative * std::abs(wanted[i]))
        ++metrics_.outside;
    }
  }

  const Tensor& actual_;
  const Tensor& expected_;
  const ElementLimits& limits_;
  Metrics metrics_;
  std::vector<double> excesses_;  // By chunk.
};

}  // namespace

void ForEachChunk(
    const Tensor& actual, const Tensor& expected,
    absl::FunctionRef<void(int64_t first, std::span<double> actual, std::span<double> expected)>
        visit) {
  std::array<double, kChunk> got;
  std::array<double, kChunk> wanted;
  for (int64_t first = 0, size = actual.size(); first < size; first += kChunk) {
    const size_t count = std::min<size_t>(kChunk, size - first);
    ReadNumbers(actual, first, std::span(got).first(count));
    ReadNumbers(expected, first, std::span(wanted).first(count));
    visit(first, std::span(got).first(count), std::span(wanted).first(count));
  }
}

Metrics Metrics::Measure(const Tensor& actual, const Tensor& expected, const ElementLimits& limits,
                         std::span<const int> channel_axes) {
  return Measurer(actual, expected, limits, channel_axes).Run();
}

Metrics Metrics::MeasureWithoutHugeValues(const Tensor& actual, const Tensor& expected,
                                          const ElementLimits& limits,
                                          std::span<const int> channel_axes) {
  constexpr double kHuge = 1e4;
  Metrics whole = Measure(actual, expected, limits, channel_axes);
  if (whole.peak < kHuge || !IsFloat(expected.dtype())) return whole;
  const auto is_huge = [&](double number) { return std::abs(number) > 0.99 * whole.peak; };
  bool stands_apart = true;
  ForEachChunk(expected, expected, [&](int64_t, std::span<double> numbers, std::span<double>) {
    for (const double number : numbers) {
      if (!is_huge(number) && std::abs(number) > 0.01 * whole.peak) stands_apart = false;
    }
  });
  if (!stands_apart) return whole;
  std::vector<double> got = ToNumbers(actual);
  std::vector<double> wanted = ToNumbers(expected);
  // Where all are huge, none hides another.
  if (std::ranges::all_of(wanted, is_huge)) return whole;
  const double share = std::max(limits.relative + limits.of_peak, 1e-3);
  for (size_t i = 0; i < got.size(); ++i) {
    if (is_huge(wanted[i]) && std::abs(got[i] - wanted[i]) <= share * whole.peak)
      got[i] = wanted[i] = 0;
  }
  ElementLimits of_rest = limits;
  of_rest.least_peak = std::max(limits.least_peak, 1.0);
  return Measure(FromNumbers(DType::kFloat64, actual.shape(), got),
                 FromNumbers(DType::kFloat64, actual.shape(), wanted), of_rest, channel_axes);
}

void Metrics::Add(const Metrics& other) {
  count += other.count;
  outside += other.outside;
  nans += other.nans;
  infinities += other.infinities;
  max_error = std::max(max_error, other.max_error);
  peak = std::max(peak, other.peak);
  error += other.error;
  squared_error += other.squared_error;
  squared_actual += other.squared_actual;
  squared_expected += other.squared_expected;
  dot += other.dot;
}

double Metrics::Cosine() const {
  const double norms = std::sqrt(squared_actual) * std::sqrt(squared_expected);
  if (norms > 0 && std::isfinite(max_error)) return dot / norms;
  return squared_error == 0 ? 1 : 0;
}

}  // namespace seam
