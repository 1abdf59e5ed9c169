#include "runtime/exec/mirror.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <functional>
#include <optional>

#include "runtime/base/check.h"
#include "runtime/base/status.h"
#include "runtime/kernels/convert.h"
#include "runtime/kernels/copy.h"

namespace seam {
namespace {

bool HostCanWrite(const Buffer& buffer) {
  return buffer.memory == nullptr || buffer.memory->addressable();
}

// Uploads a dense tensor into a view of a device's buffer, one stretch without gaps at a time.
absl::Status UploadInto(const Tensor& dense, const Tensor& view) {
  if (view.layout().IsDense()) {
    return view.buffer().memory->Upload({dense.data(), dense.layout().ByteSpan()}, view.buffer());
  }
  for (int64_t index = 0; index < view.shape().front(); ++index)
    SEAM_RETURN_IF_ERROR(UploadInto(dense.Select(0, index), view.Select(0, index)));
  return absl::OkStatus();
}

absl::Status WriteZeros(const Buffer& buffer, size_t first, size_t end) {
  if (HostCanWrite(buffer)) {
    std::memset(buffer.data.get() + first, 0, end - first);
    return absl::OkStatus();
  }
  const Buffer zeros = AllocateOnHost(end - first);
  std::memset(zeros.data.get(), 0, zeros.size);
  const Buffer rest{{buffer.data, buffer.data.get() + first}, buffer.size - first, buffer.memory};
  return buffer.memory->Upload({zeros.data.get(), zeros.size}, rest);
}

// Whether the layouts put each element of the rows that both have in the same place.
bool DifferOnlyInRows(const Layout& a, const Layout& b, int row_position) {
  Shape shape = b.shape;
  if (a.shape.size() != shape.size()) return false;
  shape[row_position] = a.shape[row_position];
  return a.shape == shape && a.strides == b.strides && a.SameEncoding(b);
}

// The one position in which the shapes differ.
std::optional<int> OnlyDifference(const Shape& a, const Shape& b) {
  const auto [first, other] = std::ranges::mismatch(a, b);
  if (first == a.end() || !std::equal(first + 1, a.end(), other + 1)) return std::nullopt;
  return static_cast<int>(first - a.begin());
}

}  // namespace

Tensor RowParts::Join() const {
  const DType dtype = parts.front().tensor.dtype();
  Tensor joined = Tensor::Allocate(dtype, shape);
  Copy(MakeScalar(dtype, 0).Broadcast(shape), joined);
  for (const auto& [first_row, tensor] : parts) {
    const Tensor rows = joined.Narrow(row_position, first_row, tensor.shape()[row_position]);
    Copy(tensor, rows.Crop(tensor.shape()));
  }
  return joined;
}

// The elements of a tensor never change, so one that starts at the same address of the same
// allocation has the same elements as far as both reach.
bool Mirror::Written::IsStartOf(const RowParts::Part& part) const {
  const Tensor& tensor = part.tensor;
  const std::shared_ptr<std::byte>& other = tensor.buffer().data;
  const bool is_same_allocation = !owner.owner_before(other) && !other.owner_before(owner);
  return first_row == part.first_row && is_same_allocation && data == tensor.data() &&
         layout.strides == tensor.layout().strides &&
         std::ranges::equal(layout.shape, tensor.shape(), std::less_equal());
}

absl::Status Mirror::Prepare(const Layout& layout, int row_position, const Port& port,
                             BufferPool& pool) {
  const size_t capacity = std::max(layout.ByteSpan(), port.min_bytes);
  // A call that timed out may still be reading it, or a step may have passed it on as an output.
  const bool is_held_by_another = buffer_.data.use_count() > holders_;
  if (buffer_.memory != port.memory || buffer_.size < capacity || is_held_by_another) {
    *this = {};
    SEAM_ASSIGN_OR_RETURN(
        buffer_,
        pool.Acquire(port.memory, port.needs_buffer() ? capacity : std::bit_ceil(capacity)));
    holders_ = buffer_.data.use_count();
  }
  if (!DifferOnlyInRows(layout_, layout, row_position)) {
    written_.clear();
    zeroed_bytes_ = 0;
  }
  layout_ = layout;
  const size_t bytes = port.zero_gaps ? capacity : layout.ByteSpan();
  if (bytes <= zeroed_bytes_) return absl::OkStatus();
  return WriteZeros(buffer_, std::exchange(zeroed_bytes_, bytes), bytes);
}

absl::Status Mirror::Write(const Tensor& from, const Shape& origin) const {
  if (from.size() == 0) return absl::OkStatus();
  // What is cleared may reach beyond the rows of this run, so this is no view of its tensor.
  int64_t offset = 0;
  for (size_t axis = 0; axis < origin.size(); ++axis)
    offset += origin[axis] * layout_.strides[axis];
  Layout box = layout_;
  box.shape = from.shape();
  Buffer rest{{buffer_.data, buffer_.data.get() + offset}, buffer_.size - offset};
  if (HostCanWrite(buffer_)) return Convert(from, Tensor(std::move(box), std::move(rest)));

  rest.memory = buffer_.memory;
  Layout dense = Layout::Dense(box.dtype, box.shape);
  dense.quantization = box.quantization;
  const Tensor staged(dense, AllocateOnHost(dense.ByteSpan()));
  SEAM_RETURN_IF_ERROR(Convert(from, staged));
  return UploadInto(staged, Tensor(std::move(box), std::move(rest)));
}

absl::Status Mirror::WritePart(const RowParts::Part& part, int row_position) {
  const Tensor& tensor = part.tensor;
  const auto count_rows = [&](const Shape& shape) {
    return std::max<int64_t>(shape[row_position], 1);
  };
  const int64_t end_row = part.first_row + count_rows(tensor.shape());
  Shape origin(tensor.rank());
  Tensor missing = tensor;
  std::vector<Written> others;
  for (const Written& old : written_) {
    const Shape& shape = old.layout.shape;
    if (old.IsStartOf(part) && shape == tensor.shape()) return absl::OkStatus();
    if (old.first_row >= end_row || old.first_row + count_rows(shape) <= part.first_row) {
      others.push_back(old);
    } else if (old.IsStartOf(part) && OnlyDifference(shape, tensor.shape())) {
      const int axis = Present(OnlyDifference(shape, tensor.shape()));
      origin[axis] = shape[axis];
      missing = tensor.Narrow(axis, shape[axis], tensor.shape()[axis] - shape[axis]);
    } else if (old.first_row != part.first_row || shape != tensor.shape()) {
      Shape old_origin(shape.size());
      old_origin[row_position] = old.first_row;
      SEAM_RETURN_IF_ERROR(Write(MakeScalar(tensor.dtype(), 0).Broadcast(shape), old_origin));
    }
  }
  origin[row_position] += part.first_row;
  written_ = std::move(others);
  written_.push_back({part.first_row, tensor.buffer().data, tensor.data(), tensor.layout()});
  return Write(missing, origin);
}

absl::StatusOr<Tensor> Mirror::Update(const RowParts& input, const Shape& shape, const Port& port,
                                      BufferPool& pool) {
  const Layout wanted = LayoutForPort(port, shape);
  SEAM_ASSIGN_OR_RETURN(const Tensor logical, Tensor(wanted, {}).WithUnitAxes(shape));
  const bool has_channels =
      wanted.quantization != nullptr && wanted.quantization->scales.size() > 1;
  if (has_channels || logical.size() == 0) return ToPort(input.Join(), shape, port, pool);

  absl::Status status = CatchOutOfMemory([&]() -> absl::Status {
    SEAM_RETURN_IF_ERROR(Prepare(logical.layout(), input.row_position, port, pool));
    for (const RowParts::Part& part : input.parts)
      SEAM_RETURN_IF_ERROR(WritePart(part, input.row_position));
    if (buffer_.memory == nullptr || !buffer_.memory->addressable()) return absl::OkStatus();
    return buffer_.memory->Upload({buffer_.data.get(), zeroed_bytes_}, buffer_);
  });
  if (status.ok()) return Tensor(wanted, buffer_);
  *this = {};
  return status;
}

}  // namespace seam
