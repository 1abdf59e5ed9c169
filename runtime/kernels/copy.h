// Moving elements between views on the host, in the longest runs that their strides allow.
#ifndef SEAM_RUNTIME_KERNELS_COPY_H_
#define SEAM_RUNTIME_KERNELS_COPY_H_

#include <span>

#include "runtime/tensor/tensor.h"

namespace seam {

// The views have one type and shape.
void Copy(const Tensor& from, const Tensor& to);

// The tensor itself if it is dense already.
Tensor MakeDense(const Tensor& tensor);

// Copies `from` into the corner of `to`, and `filler`'s one element into the rest.
void CopyPadded(const Tensor& from, const Tensor& filler, const Tensor& to);

// The parts have one type, and one shape but for `axis`. There is at least one.
Tensor Concatenate(std::span<const Tensor> parts, int axis);

// For dense tensors.
bool Identical(const Tensor& a, const Tensor& b);

}  // namespace seam

#endif  // SEAM_RUNTIME_KERNELS_COPY_H_
