#include "runtime/kernels/append.h"

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "runtime/base/status.h"
#include "runtime/kernels/copy.h"

namespace seam {
namespace {

// The deleter of a buffer that Append has made, by which it knows that buffer again.
struct Room {
  void operator()(std::byte* /*bytes*/) { whole = {}; }

  Tensor whole;
  int axis = 0;
  std::shared_ptr<std::atomic<int64_t>> written;  // Positions along the axis.
};

Tensor AllocateWithRoom(DType dtype, Shape shape, int axis) {
  constexpr int64_t kLeastRoom = 16;
  const int64_t length = shape[axis];
  shape[axis] += length / 2 + kLeastRoom;
  const Tensor whole = Tensor::Allocate(dtype, shape);
  const Room room{whole, axis, std::make_shared<std::atomic<int64_t>>(length)};
  shape[axis] = length;
  return Tensor(whole.layout(), {.data = {whole.data(), room}, .size = whole.buffer().size})
      .Crop(std::move(shape));
}

// Takes the positions after `start` for the caller, if its buffer has them and nobody else has.
bool ClaimRoom(const Tensor& start, int axis, int64_t length) {
  const Room* room = std::get_deleter<Room>(start.buffer().data);
  if (room == nullptr || room->axis != axis || start.data() != room->whole.data() ||
      start.layout().strides != room->whole.layout().strides)
    return false;
  Shape capacity = start.shape();
  capacity[axis] = room->whole.shape()[axis];
  int64_t written = start.shape()[axis];
  return capacity == room->whole.shape() && length <= capacity[axis] &&
         room->written->compare_exchange_strong(written, length);
}

}  // namespace

absl::StatusOr<Tensor> Append(const Tensor& start, const Tensor& addition, int axis) {
  const bool has_axis = axis >= 0 && axis < start.rank() && start.rank() == addition.rank();
  Shape shape = addition.shape();
  if (has_axis) shape[axis] = start.shape()[axis];
  if (!has_axis || shape != start.shape() || start.dtype() != addition.dtype()) {
    return InvalidArgument(addition.Describe(), " cannot be appended to ", start.Describe(),
                           " along axis ", axis);
  }
  const int64_t old_length = start.shape()[axis];
  shape[axis] += addition.shape()[axis];
  Tensor joined;
  if (ClaimRoom(start, axis, shape[axis])) {
    joined = Tensor({start.dtype(), shape, start.layout().strides}, start.buffer());
  } else {
    joined = AllocateWithRoom(start.dtype(), shape, axis);
    Copy(start, joined.Narrow(axis, 0, old_length));
  }
  Copy(addition, joined.Narrow(axis, old_length, addition.shape()[axis]));
  return joined;
}

}  // namespace seam
