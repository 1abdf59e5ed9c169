#ifndef SEAM_RUNTIME_KERNELS_COPY_PLANE_H_
#define SEAM_RUNTIME_KERNELS_COPY_PLANE_H_

#include <cstddef>

#include "runtime/kernels/planes.h"

namespace seam {

// Copies elements of 1, 2, 4 or 8 bytes. A transposition goes through registers, block by block.
void CopyPlane(size_t element_size, const SharedAxis& rows, const SharedAxis& columns,
               const std::byte* from, std::byte* to);

}  // namespace seam

#endif  // SEAM_RUNTIME_KERNELS_COPY_PLANE_H_
