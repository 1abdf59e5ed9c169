#ifndef SEAM_RUNTIME_TENSOR_BUFFER_H_
#define SEAM_RUNTIME_TENSOR_BUFFER_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "runtime/base/status.h"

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

  // Both copy as many bytes as the host's side has, at the start of the buffer.
  virtual absl::Status Upload(std::span<const std::byte> from, const Buffer& to) = 0;
  virtual absl::Status Download(const Buffer& from, std::span<std::byte> to) = 0;
};

// Limits the host memory that one run holds. It counts what a thread allocates inside a Scope.
class MemoryBudget {
 public:
  class Scope {
   public:
    // Null: nothing counts.
    explicit Scope(std::shared_ptr<MemoryBudget> budget);
    ~Scope();

   private:
    std::shared_ptr<MemoryBudget> outer_;
  };

  explicit MemoryBudget(int64_t bytes) : left_(bytes) {}

  // Aligned for any SIMD unit. Throws std::bad_alloc, which is how ONNX Runtime learns of it too.
  static void* Allocate(size_t size);
  static void Free(void* bytes);

 private:
  std::atomic<int64_t> left_;
};

// Uninitialised.
Buffer AllocateOnHost(size_t size);

}  // namespace seam

#endif  // SEAM_RUNTIME_TENSOR_BUFFER_H_
