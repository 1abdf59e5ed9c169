#include "runtime/verify/compare.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "absl/strings/str_format.h"
#include "runtime/kernels/convert.h"

namespace seam {
namespace {

// Calls `visit(index, actual, expected)` for each element, without a copy of either tensor.
template <typename Visitor>
void ForEachPair(const Tensor& actual, const Tensor& expected, Visitor visit) {
  constexpr int64_t kChunk = 1024;
  std::array<double, kChunk> got;
  std::array<double, kChunk> wanted;
  for (int64_t first = 0; first < actual.size(); first += kChunk) {
    const size_t count = std::min(kChunk, actual.size() - first);
    ReadNumbers(actual, first, std::span(got).first(count));
    ReadNumbers(expected, first, std::span(wanted).first(count));
    for (size_t i = 0; i < count; ++i) visit(first + static_cast<int64_t>(i), got[i], wanted[i]);
  }
}

std::string IndexToString(int64_t flat, const Shape& shape) {
  Shape index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; flat /= shape[axis])
    index[axis] = flat % shape[axis];
  return ShapeToString(index);
}

// Sums over the elements of one tensor, or of all in a sequence.
class ErrorSums {
 public:
  void Add(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance) {
    count_ += actual.size();
    if (actual.dtype() == DType::kString) {
      AddStrings(actual, expected);
      return;
    }
    double peak = 0;
    ForEachPair(actual, expected, [&](int64_t, double, double wanted) {
      if (std::isfinite(wanted)) peak = std::max(peak, std::abs(wanted));
    });
    const size_t size = SizeOf(actual.dtype());
    const bool exact = !IsFloat(actual.dtype()) && actual.dtype() == expected.dtype();
    ForEachPair(actual, expected, [&](int64_t i, double got, double wanted) {
      if (!std::isfinite(wanted) && (got == wanted || (std::isnan(got) && std::isnan(wanted))))
        return;
      const double error =
          std::isfinite(got) && std::isfinite(wanted) ? std::abs(got - wanted) : INFINITY;
      AddPair(got, wanted, error);
      // A double cannot tell all 64-bit integers apart.
      const bool passes =
          exact ? std::memcmp(actual.data() + i * size, expected.data() + i * size, size) == 0
                : std::isfinite(error) && error <= tolerance.relative * std::abs(wanted) +
                                                       tolerance.of_peak * peak + 1e-7;
      if (!passes && CountFailure(error)) {
        worst_ = absl::StrFormat("%s is %.9g, expected %.9g", IndexToString(i, actual.shape()), got,
                                 wanted);
      }
    });
  }

  void Report(report::Tensor& report) const {
    report.set_passed(outside_ == 0);
    report.set_max_abs(max_error_);
    report.set_measured(true);
    report.set_mean_abs(error_ / static_cast<double>(std::max<int64_t>(count_, 1)));
    report.set_relative_l2(squared_error_ == 0 ? 0 : std::sqrt(squared_error_ / squared_expected_));
    const double norms = std::sqrt(squared_actual_) * std::sqrt(squared_expected_);
    const double without_direction = squared_error_ == 0 ? 1 : 0;
    report.set_cosine(norms > 0 && std::isfinite(max_error_) ? dot_ / norms : without_direction);
    report.set_outside_tolerance(static_cast<double>(outside_));
    if (outside_ > 0)
      report.set_failure(absl::StrCat(outside_, " of ", count_, " elements are wrong; ", worst_));
  }

 private:
  void AddPair(double got, double wanted, double error) {
    max_error_ = std::max(max_error_, error);
    error_ += error;
    squared_error_ += error * error;
    if (!std::isfinite(error)) return;
    squared_actual_ += got * got;
    squared_expected_ += wanted * wanted;
    dot_ += got * wanted;
  }

  void AddStrings(const Tensor& actual, const Tensor& expected) {
    for (int64_t i = 0; i < actual.size(); ++i) {
      if (actual.elements<std::string>()[i] != expected.elements<std::string>()[i] &&
          CountFailure(0)) {
        worst_ = absl::StrCat(IndexToString(i, actual.shape()), " is the first");
      }
    }
  }

  // True if this is the worst so far.
  bool CountFailure(double error) {
    if (outside_++ > 0 && error <= worst_error_) return false;
    worst_error_ = error;
    return true;
  }

  int64_t count_ = 0;
  int64_t outside_ = 0;
  double max_error_ = 0;
  double error_ = 0;
  double squared_error_ = 0;
  double squared_actual_ = 0;
  double squared_expected_ = 0;
  double dot_ = 0;
  double worst_error_ = 0;
  std::string worst_;
};

std::span<const Tensor> TensorsOf(const Value& value) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) return {tensor, 1};
  if (const auto* sequence = std::get_if<Sequence>(&value)) return sequence->items;
  return {};
}

// A reference may be saved in a wider type than the model's.
bool Comparable(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && (a.dtype() == DType::kString) == (b.dtype() == DType::kString);
}

}  // namespace

Tolerance Tolerance::For(Precision precision, DType dtype) {
  if (!IsFloat(dtype)) return {};
  if (precision == Precision::kInt8) return {.of_peak = 0.15};
  if (precision == Precision::kFloat16 || dtype == DType::kBfloat16) return {.of_peak = 0.03};
  if (dtype == DType::kFloat16) return {.relative = 4e-3, .of_peak = 2e-3};
  return {.relative = 1e-3, .of_peak = 1e-5};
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
  ErrorSums sums;
  for (size_t i = 0; i < got.size(); ++i) sums.Add(got[i], wanted[i], tolerance);
  sums.Report(report);
  return report;
}

}  // namespace seam
