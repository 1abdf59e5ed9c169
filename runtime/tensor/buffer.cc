#include "runtime/tensor/buffer.h"

namespace seam {

Buffer AllocateOnHost(size_t size) {
  const auto bytes =
      std::make_shared_for_overwrite<std::max_align_t[]>(size / sizeof(std::max_align_t) + 1);
  return {.data = {bytes, reinterpret_cast<std::byte*>(bytes.get())}, .size = size};
}

}  // namespace seam
