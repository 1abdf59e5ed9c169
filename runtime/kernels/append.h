#ifndef SEAM_RUNTIME_KERNELS_APPEND_H_
#define SEAM_RUNTIME_KERNELS_APPEND_H_

#include "absl/status/statusor.h"
#include "runtime/tensor/tensor.h"

namespace seam {

// Joins two host tensors of numbers along an axis, as Concatenate does. The result is a view of a
// buffer that has room to spare, and appending to it in turn copies only the addition.
//
// No element that any tensor shows is ever changed. So `start` may be appended to again, on any
// thread, and is then copied.
absl::StatusOr<Tensor> Append(const Tensor& start, const Tensor& addition, int axis);

}  // namespace seam

#endif  // SEAM_RUNTIME_KERNELS_APPEND_H_
