// Changing element types on the host. Every type but string is a number here.
#ifndef SEAM_RUNTIME_KERNELS_CONVERT_H_
#define SEAM_RUNTIME_KERNELS_CONVERT_H_

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/tensor/tensor.h"

namespace seam {

// Reads `out.size()` elements of a dense tensor as they are stored, from `first` on.
void ReadNumbers(const Tensor& tensor, int64_t first, std::span<double> out);

// The real values of any view.
std::vector<double> ToNumbers(const Tensor& tensor);

// The elements of a dense integer or bool tensor, exactly.
std::vector<int64_t> ToIntegers(const Tensor& tensor);

// Integers round to even and saturate.
Tensor FromNumbers(DType dtype, Shape shape, std::span<const double> numbers);
Tensor FromIntegers(DType dtype, Shape shape, std::span<const int64_t> integers);

// A scalar. Of strings, the empty one.
Tensor MakeScalar(DType dtype, double number);

// Copies real values into a view of the same shape and any type, strides and quantisation.
// A quantised target saturates, as calibration expects. A plain integer that is too narrow is an
// error.
absl::Status Convert(const Tensor& from, const Tensor& to);

// Of the `count` highest scores, highest first. NaN comes last.
std::vector<int64_t> BestIndices(std::span<const double> scores, size_t count);

// An error names the first element outside [min, max].
absl::Status CheckRange(const Tensor& tensor, double min, double max);

}  // namespace seam

#endif  // SEAM_RUNTIME_KERNELS_CONVERT_H_
