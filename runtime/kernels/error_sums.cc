#include "runtime/kernels/error_sums.h"

#include <algorithm>

#include "runtime/kernels/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/kernels/error_sums.cc"
// clang-format off
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace seam::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename Tag>
size_t AddLanes(Tag tag, const double* actual, const double* expected, size_t count,
                double relative, ErrorSums& sums) {
  auto error = hn::Zero(tag), squared_error = error, squared_actual = error,
       squared_expected = error, dot = error;
  auto max_error = error, peak = error, actual_peak = error, excess = error;
  size_t i = 0;
  for (; i + hn::Lanes(tag) <= count; i += hn::Lanes(tag)) {
    const auto got = hn::LoadU(tag, actual + i);
    const auto wanted = hn::LoadU(tag, expected + i);
    const auto distance = hn::Abs(hn::Sub(got, wanted));
    error = hn::Add(error, distance);
    squared_error = hn::MulAdd(distance, distance, squared_error);
    squared_actual = hn::MulAdd(got, got, squared_actual);
    squared_expected = hn::MulAdd(wanted, wanted, squared_expected);
    dot = hn::MulAdd(got, wanted, dot);
    max_error = hn::Max(max_error, distance);
    peak = hn::Max(peak, hn::Abs(wanted));
    actual_peak = hn::Max(actual_peak, hn::Abs(got));
    excess = hn::Max(excess, hn::NegMulAdd(hn::Set(tag, relative), hn::Abs(wanted), distance));
  }
  sums = {sums.error + hn::ReduceSum(tag, error),
          sums.squared_error + hn::ReduceSum(tag, squared_error),
          sums.squared_actual + hn::ReduceSum(tag, squared_actual),
          sums.squared_expected + hn::ReduceSum(tag, squared_expected),
          sums.dot + hn::ReduceSum(tag, dot),
          std::max(sums.max_error, hn::ReduceMax(tag, max_error)),
          std::max(sums.peak, hn::ReduceMax(tag, peak)),
          std::max(sums.actual_peak, hn::ReduceMax(tag, actual_peak)),
          std::max(sums.excess, hn::ReduceMax(tag, excess))};
  return i;
}

ErrorSums SumAllLanes(std::span<const double> actual, std::span<const double> expected,
                      double relative) {
  ErrorSums sums;
  const size_t done = AddLanes(hn::ScalableTag<double>(), actual.data(), expected.data(),
                               actual.size(), relative, sums);
  AddLanes(hn::CappedTag<double, 1>(), actual.data() + done, expected.data() + done,
           actual.size() - done, relative, sums);
  return sums;
}

}  // namespace
}  // namespace seam::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace seam {

HWY_EXPORT(SumAllLanes);

ErrorSums SumErrors(std::span<const double> actual, std::span<const double> expected,
                    double relative) {
  return HWY_DYNAMIC_DISPATCH(SumAllLanes)(actual, expected, relative);
}

}  // namespace seam
#endif  // HWY_ONCE
