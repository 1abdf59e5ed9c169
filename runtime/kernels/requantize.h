// The device boundary: type, scale, layout and strides change in one pass over the elements.
#ifndef SEAM_RUNTIME_KERNELS_REQUANTIZE_H_
#define SEAM_RUNTIME_KERNELS_REQUANTIZE_H_

#include "runtime/tensor/tensor.h"

namespace seam {

// Whether both hold real numbers: float32, float16, or quantised integers of at most 32 bits.
// Only int8, uint8 and int16 are written.
bool CanRequantize(const Layout& from, const Layout& to);

// Computes in float32, as the vendors' own boundary nodes do. Integers round to even and saturate.
void Requantize(const Tensor& from, const Tensor& to);

}  // namespace seam

#endif  // SEAM_RUNTIME_KERNELS_REQUANTIZE_H_
