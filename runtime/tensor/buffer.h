#ifndef SEAM_RUNTIME_TENSOR_BUFFER_H_
#define SEAM_RUNTIME_TENSOR_BUFFER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "runtime/base/status.h"
#include "runtime/tensor/memory_budget.h"

namespace seam {

class Memory;

// Shared bytes, and where they are.
struct Buffer {
  std::shared_ptr<std::byte> data;  // Only `memory` may look behind a device's pointer.
  size_t size = 0;
  Memory* memory = nullptr;  // Null on the host.
};

// A device's own address space. Thread-safe, and outlives its buffers.
class Memory {
 public:
  virtual ~Memory() = default;

  virtual absl::StatusOr<Buffer> Allocate(size_t size) = 0;

  // Whether the host may use a buffer's pointer. It then passes the buffer's own bytes to Upload
  // after writing and to Download before reading, and those see only to the caches.
  virtual bool addressable() const { return false; }

  // Both copy as many bytes as the host's side has, at the start of the buffer. Unless the memory
  // is addressable, a buffer to upload to may start anywhere inside one that was allocated.
  virtual absl::Status Upload(std::span<const std::byte> from, const Buffer& to) = 0;
  virtual absl::Status Download(const Buffer& from, std::span<std::byte> to) = 0;
};

// Uninitialised.
Buffer AllocateOnHost(size_t size);

}  // namespace seam

#endif  // SEAM_RUNTIME_TENSOR_BUFFER_H_
