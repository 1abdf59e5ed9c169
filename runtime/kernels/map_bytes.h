#ifndef SEAM_RUNTIME_KERNELS_MAP_BYTES_H_
#define SEAM_RUNTIME_KERNELS_MAP_BYTES_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "runtime/kernels/planes.h"

namespace seam {

using ByteTable = std::array<uint8_t, 256>;

// Writes table[byte] for each byte of rows that have no gaps within them.
void MapBytes(const ByteTable& table, const SharedAxis& rows, size_t columns, const std::byte* from,
              std::byte* to);

}  // namespace seam

#endif  // SEAM_RUNTIME_KERNELS_MAP_BYTES_H_
