// Bringing a tensor into the memory and layout that its consumer needs, copying only if it must.
#ifndef SEAM_RUNTIME_EXEC_TRANSFER_H_
#define SEAM_RUNTIME_EXEC_TRANSFER_H_

#include <vector>

#include "runtime/bundle/value_spec.h"
#include "runtime/device/device.h"
#include "runtime/kernels/deferred_tensor.h"

namespace seam {

// Device buffers that a frame keeps from run to run. One is free when no tensor refers to it.
class BufferPool {
 public:
  absl::StatusOr<Buffer> Acquire(Memory* memory, size_t size);

 private:
  std::vector<Buffer> buffers_;
};

// How the port takes a tensor of this shape.
Layout LayoutForPort(const Port& port, const Shape& shape);

// As it is stored, but where the host can read it. It may share a device's buffer.
absl::StatusOr<Tensor> Download(const Tensor& tensor);

// Dense, on the host and of the spec's type.
absl::StatusOr<Value> ToHost(const Value& value, const ValueSpec& spec);

// The tensor as `port` takes it, padded to `shape`. The padding has no particular value, but is
// zero for integers.
absl::StatusOr<Tensor> ToPort(const Tensor& tensor, const Shape& shape, const Port& port,
                              BufferPool& pool);

absl::StatusOr<Tensor> ToPort(const DeferredTensor& deferred, const Shape& shape, const Port& port,
                              BufferPool& pool);

// For an output port that needs a buffer.
absl::StatusOr<Tensor> AllocateFor(const Port& port, BufferPool& pool);

}  // namespace seam

#endif  // SEAM_RUNTIME_EXEC_TRANSFER_H_
