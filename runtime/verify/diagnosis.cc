#include "runtime/verify/diagnosis.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "runtime/kernels/convert.h"
#include "runtime/kernels/copy.h"
#include "runtime/tensor/dtype.h"
#include "runtime/tensor/layout.h"

namespace seam {

namespace {

constexpr int64_t kMaxDiagnosed = 1 << 24;  // Each guess needs a copy.
constexpr double kLargestFp16 = 65504;

// The tensor's elements, read as if it had the shape `stored`, with axis `from` moved to `to`.
Tensor MoveAxis(const Tensor& tensor, const Shape& stored, int from, int to) {
  Layout layout = Layout::Dense(tensor.dtype(), stored);
  for (Shape* sizes : {&layout.shape, &layout.strides}) {
    const int64_t moved = (*sizes)[from];
    sizes->erase(sizes->begin() + from);
    sizes->insert(sizes->begin() + to, moved);
  }
  const Tensor dense = MakeDense(Tensor(layout, tensor.buffer()));
  return {Layout::Dense(tensor.dtype(), tensor.shape()), dense.buffer()};
}

Tensor ReverseAxis(const Tensor& tensor, int axis) {
  Tensor reversed = Tensor::Allocate(tensor.dtype(), tensor.shape());
  const int64_t size = tensor.shape()[axis];
  for (int64_t i = 0; i < size; ++i)
    Copy(tensor.Select(axis, i), reversed.Select(axis, size - 1 - i));
  return reversed;
}

class Diagnosis {
 public:
  Diagnosis(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance)
      : actual_(actual),
        expected_(expected),
        tolerance_(tolerance),
        got_(ToNumbers(actual)),
        wanted_(ToNumbers(expected)),
        error_(Compare("", actual, expected, tolerance).rms_error()) {}

  bool Matches(const Value& guess) const {
    constexpr double kMostErrorLeft = 0.3;
    const report::Tensor left = Compare("", actual_, guess, tolerance_);
    // Where only the shape was wrong, there is no error to remove.
    return left.passed() && (error_ == 0 || left.rms_error() <= kMostErrorLeft * error_);
  }

  std::string Overflow() const {
    for (size_t i = 0; i < got_.size(); ++i) {
      if (std::isfinite(wanted_[i]) && std::abs(wanted_[i]) > kLargestFp16 &&
          (std::abs(got_[i]) == kLargestFp16 || std::isinf(got_[i])))
        return "fp16 saturation: values beyond 65504 overflowed";
    }
    return "";
  }

  std::string Clipping() const {
    const auto [low, high] = std::ranges::minmax(got_);
    if (!(low < high) || std::ranges::count(got_, low) + std::ranges::count(got_, high) < 4)
      return "";
    if (!MatchesAfter([&](double x) { return std::clamp(x, low, high); })) return "";
    return absl::StrFormat(
        "int8 clipping: values are cut off at %.4g and %.4g, so the calibration samples had a "
        "smaller range",
        low, high);
  }

  // By least squares.
  std::string ScaleOrOffset() const {
    const auto count = static_cast<double>(got_.size());
    if (count < 4) return "";
    const double got_mean = std::accumulate(got_.begin(), got_.end(), 0.0) / count;
    const double wanted_mean = std::accumulate(wanted_.begin(), wanted_.end(), 0.0) / count;
    const double dot = std::inner_product(got_.begin(), got_.end(), wanted_.begin(), 0.0);
    const double squares = std::inner_product(wanted_.begin(), wanted_.end(), wanted_.begin(), 0.0);
    if (std::ranges::count(got_, got_.front()) == std::ssize(got_))
      return absl::StrFormat("every element is %g: the buffer was never written", got_.front());
    const double gain = dot / squares;
    const double offset = got_mean - wanted_mean;
    const double slope =
        (dot - count * got_mean * wanted_mean) / (squares - count * wanted_mean * wanted_mean);
    if (MatchesAfter([&](double x) { return x * gain; }))
      return absl::StrFormat("a constant scale: every value is %.4g times the reference", gain);
    // A large offset would hide any other error behind its own size.
    if (!(std::abs(Correlation(got_mean, wanted_mean, dot, squares)) > 0.95)) return "";
    if (!MatchesAfter([&](double x) { return got_mean + slope * (x - wanted_mean); })) return "";
    if (std::abs(slope - 1) < 0.05) return absl::StrFormat("a constant offset of %.4g", offset);
    return absl::StrFormat("a constant scale of %.4g and offset of %.4g", slope,
                           got_mean - slope * wanted_mean);
  }

 private:
  double Correlation(double got_mean, double wanted_mean, double dot, double squares) const {
    const auto count = static_cast<double>(got_.size());
    const double got_squares = std::inner_product(got_.begin(), got_.end(), got_.begin(), 0.0);
    const double correlation = (dot - count * got_mean * wanted_mean) /
                               std::sqrt((squares - count * wanted_mean * wanted_mean) *
                                         (got_squares - count * got_mean * got_mean));
    // What the line leaves unexplained must be within tolerance too.
    return std::sqrt(std::max(1 - correlation * correlation, 0.0)) <=
                   std::min(tolerance_.relative_l2, tolerance_.channel_l2)
               ? correlation
               : 0;
  }

  bool MatchesAfter(absl::FunctionRef<double(double)> fault) const {
    std::vector<double> guess(wanted_.size());
    std::ranges::transform(wanted_, guess.begin(), fault);
    return Matches(FromNumbers(DType::kFloat64, expected_.shape(), guess));
  }

  const Tensor& actual_;
  const Tensor& expected_;
  const Tolerance& tolerance_;
  const std::vector<double> got_;
  const std::vector<double> wanted_;
  const double error_;
};

}  // namespace

std::vector<LayoutFault> LayoutFaultsOf(const Tensor& tensor) {
  std::vector<LayoutFault> disorders;
  const Shape& shape = tensor.shape();
  const int last = tensor.rank() - 1;
  if (last < 1 || tensor.dtype() == DType::kString || tensor.size() > kMaxDiagnosed)
    return disorders;
  const int channels = last > 1 ? 1 : 0;
  Shape channels_last = shape;
  std::rotate(channels_last.begin() + channels, channels_last.begin() + channels + 1,
              channels_last.end());
  disorders.push_back(
      {"a transposed layout: NHWC for NCHW", MoveAxis(tensor, shape, channels, last)});
  disorders.push_back(
      {"a transposed layout: NCHW for NHWC", MoveAxis(tensor, shape, last, channels)});
  disorders.push_back({"a transposed layout: NCHW data read as NHWC",
                       MoveAxis(tensor, channels_last, last, channels)});
  for (const int axis : {channels, last}) {
    if (shape[axis] == 3)
      disorders.push_back({"swapped colour channels: BGR for RGB", ReverseAxis(tensor, axis)});
  }
  return disorders;
}

std::string Diagnose(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance,
                     const NamedValues& others) {
  if (actual.size() == 0 || actual.size() > kMaxDiagnosed / 4 || actual.dtype() == DType::kString ||
      expected.dtype() == DType::kString)
    return "";
  for (const auto& [name, other] : others) {
    if (Compare("", actual, other, tolerance).passed())
      return absl::StrCat("swapped outputs or a stale buffer: it holds the values of '", name, "'");
  }
  if (actual.size() != expected.size()) return "";
  const Tensor flat(Layout::Dense(actual.dtype(), expected.shape()), actual.buffer());
  const Diagnosis diagnosis(flat, expected, tolerance);
  for (const LayoutFault& fault : LayoutFaultsOf(expected)) {
    if (diagnosis.Matches(fault.tensor)) return fault.cause;
  }
  if (actual.shape() != expected.shape() || !IsFloat(actual.dtype())) return "";
  for (const auto guess : {&Diagnosis::Overflow, &Diagnosis::Clipping, &Diagnosis::ScaleOrOffset}) {
    if (std::string cause = (diagnosis.*guess)(); !cause.empty()) return cause;
  }
  return "";
}

}  // namespace seam
