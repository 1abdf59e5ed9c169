#ifndef SEAM_TESTS_SUPPORT_MATCHERS_H_
#define SEAM_TESTS_SUPPORT_MATCHERS_H_

#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/kernels/convert.h"
#include "runtime/tensor/value.h"

namespace seam {

inline absl::Status StatusOf(const absl::Status& status) { return status; }

template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Ends the test on an error, by an exception that GoogleTest reports.
void Must(const absl::Status& status);

template <typename T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}

MATCHER_P2(FailsWith, code, text, "") {
  const absl::Status status = StatusOf(arg);
  *result_listener << status;
  return status.code() == code && std::string(status.message()).find(text) != std::string::npos;
}

inline auto IsRefused(const std::string& text) {
  return FailsWith(absl::StatusCode::kInvalidArgument, text);
}

inline Tensor Floats(Shape shape, const std::vector<double>& numbers) {
  return FromNumbers(DType::kFloat32, std::move(shape), numbers);
}
inline Tensor Int64s(Shape shape, const std::vector<int64_t>& integers) {
  return FromIntegers(DType::kInt64, std::move(shape), integers);
}
inline Tensor Bool(bool value) { return MakeScalar(DType::kBool, value ? 1 : 0); }

// 0, 1, 2, ...
Tensor Iota(Shape shape, DType dtype = DType::kFloat32);

// Normal, and the same for the same seed.
Tensor Noise(Shape shape, uint64_t seed = 1, double deviation = 1);

// "float32[2] 1 2", which makes a comparison readable.
std::string Text(const Value& value);

// The same values by name, within the tolerance for float32.
testing::AssertionResult SameValues(const NamedValues& actual, const NamedValues& expected);

}  // namespace seam

#endif  // SEAM_TESTS_SUPPORT_MATCHERS_H_
