#include "runtime/exec/transfer.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "runtime/kernels/convert.h"
#include "runtime/kernels/copy.h"

namespace seam {
namespace {

// Whether the tensor's buffer can be handed over as it is, under the layout `wanted`.
bool AlreadyFits(const Tensor& tensor, const Layout& wanted, const Port& port) {
  if (tensor.buffer().memory != port.memory || !tensor.layout().SameEncoding(wanted)) return false;
  if (tensor.buffer().size < std::max(wanted.ByteSpan(), port.min_bytes)) return false;
  if (port.zero_gaps && std::max(wanted.ByteSpan(), port.min_bytes) !=
                            ElementCount(wanted.shape) * SizeOf(wanted.dtype))
    return false;
  // A cropped output of the device is still padded underneath. Integers there might index a table.
  if (tensor.shape() != wanted.shape &&
      (tensor.on_host() || (IsInteger(wanted.dtype) && wanted.quantization == nullptr))) {
    return false;
  }
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (wanted.shape[axis] > 1 && tensor.layout().strides[axis] != wanted.strides[axis])
      return false;
  }
  return true;
}

}  // namespace

absl::StatusOr<Buffer> BufferPool::Acquire(Memory* memory, size_t size) {
  if (memory == nullptr) return AllocateOnHost(size);
  const Buffer* best = nullptr;
  for (const Buffer& buffer : buffers_) {
    const bool suits =
        buffer.memory == memory && buffer.size >= size && buffer.data.use_count() == 1;
    if (suits && (best == nullptr || buffer.size < best->size)) best = &buffer;
  }
  if (best != nullptr) return *best;
  SEAM_ASSIGN_OR_RETURN(Buffer buffer, memory->Allocate(size));
  return buffers_.emplace_back(std::move(buffer));
}

Layout LayoutForPort(const Port& port, const Shape& shape) {
  if (port.fixed()) return port.layout;
  // Some devices take a scalar only as a vector of one.
  const bool lifted = shape.empty() && !port.any_rank;
  return Layout::Dense(port.layout.dtype, lifted ? Shape(port.layout.shape.size(), 1) : shape);
}

absl::StatusOr<Tensor> Download(const Tensor& tensor) {
  if (tensor.on_host()) return tensor;
  Memory& memory = *tensor.buffer().memory;
  const size_t bytes = tensor.layout().ByteSpan();
  const Buffer readable =
      memory.addressable() ? Buffer{tensor.buffer().data, bytes} : AllocateOnHost(bytes);
  if (bytes > 0)
    SEAM_RETURN_IF_ERROR(memory.Download(tensor.buffer(), {readable.data.get(), bytes}));
  return Tensor(tensor.layout(), readable);
}

absl::StatusOr<Value> ToHost(const Value& value, const ValueSpec& spec) {
  const auto* tensor = std::get_if<Tensor>(&value);
  if (tensor == nullptr) return value;
  SEAM_ASSIGN_OR_RETURN(const Tensor stored, Download(*tensor));
  // A device's buffer goes back to the pool, so it must not leave the frame.
  const bool borrowed = !tensor->on_host() && stored.data() == tensor->data();
  if (!borrowed && stored.dtype() == spec.dtype && stored.layout().quantization == nullptr)
    return MakeDense(stored);
  Tensor real = Tensor::Allocate(spec.dtype, stored.shape());
  SEAM_RETURN_IF_ERROR(Annotate(Convert(stored, real), "'", spec.original_name, "'"));
  return real;
}

absl::StatusOr<Tensor> ToPort(const Tensor& tensor, const Shape& shape, const Port& port,
                              BufferPool& pool) {
  const Layout wanted = LayoutForPort(port, shape);
  SEAM_ASSIGN_OR_RETURN(const Tensor logical, Tensor(wanted, {}).WithUnitAxes(shape));
  if (AlreadyFits(tensor, logical.layout(), port)) return Tensor(wanted, tensor.buffer());

  SEAM_ASSIGN_OR_RETURN(Tensor source, Download(tensor));
  return ToPort(DeferredTensor(std::move(source)), shape, port, pool);
}

absl::StatusOr<Tensor> ToPort(const DeferredTensor& deferred, const Shape& shape, const Port& port,
                              BufferPool& pool) {
  const Layout wanted = LayoutForPort(port, shape);
  SEAM_ASSIGN_OR_RETURN(const Tensor logical, Tensor(wanted, {}).WithUnitAxes(shape));
  const size_t capacity = std::max(wanted.ByteSpan(), port.min_bytes);
  const size_t bytes = port.zero_gaps ? capacity : wanted.ByteSpan();
  const bool strings = wanted.dtype == DType::kString;
  SEAM_ASSIGN_OR_RETURN(
      Buffer buffer, strings
                         ? Tensor::Allocate(wanted.dtype, shape).buffer()
                         // A pool would otherwise fill with one buffer of each size.
                         : pool.Acquire(port.memory, port.needs_buffer() || port.memory == nullptr
                                                         ? capacity
                                                         : std::bit_ceil(capacity)));
  const Buffer writable = port.memory == nullptr || port.memory->addressable()
                              ? Buffer{buffer.data, bytes}
                              : AllocateOnHost(bytes);
  if (!strings && bytes != ElementCount(deferred.shape()) * SizeOf(wanted.dtype))
    std::memset(writable.data.get(), 0, bytes);
  SEAM_RETURN_IF_ERROR(deferred.WriteTo(Tensor(logical.layout(), writable).Crop(deferred.shape())));
  if (port.memory != nullptr)
    SEAM_RETURN_IF_ERROR(port.memory->Upload({writable.data.get(), bytes}, buffer));
  return Tensor(wanted, std::move(buffer));
}

absl::StatusOr<Tensor> AllocateFor(const Port& port, BufferPool& pool) {
  SEAM_ASSIGN_OR_RETURN(
      Buffer buffer, pool.Acquire(port.memory, std::max(port.fixed() ? port.layout.ByteSpan() : 0,
                                                        port.min_bytes)));
  return Tensor(port.layout, std::move(buffer));
}

}  // namespace seam
