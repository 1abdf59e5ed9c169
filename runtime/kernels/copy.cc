#include "runtime/kernels/copy.h"

#include <algorithm>
#include <cstring>
#include <string>

namespace seam {
namespace {

struct CopyAxis {
  int64_t size;
  int64_t from_stride;
  int64_t to_stride;
};

// Drops unit axes and joins neighbours that are contiguous on both sides. Never empty.
absl::InlinedVector<CopyAxis, 6> Coalesce(const Layout& from, const Layout& to) {
  absl::InlinedVector<CopyAxis, 6> axes;
  for (size_t i = 0; i < from.shape.size(); ++i) {
    CopyAxis axis{from.shape[i], from.strides[i], to.strides[i]};
    if (axis.size == 1) continue;
    if (!axes.empty() && axes.back().from_stride == axis.size * axis.from_stride &&
        axes.back().to_stride == axis.size * axis.to_stride) {
      axis.size *= axes.back().size;
      axes.pop_back();
    }
    axes.push_back(axis);
  }
  if (axes.empty()) axes.push_back({1, 0, 0});
  return axes;
}

template <typename T>
void CopyAxes(std::span<const CopyAxis> axes, const std::byte* from, std::byte* to) {
  const auto [size, from_stride, to_stride] = axes.front();
  if (axes.size() > 1) {
    for (int64_t i = 0; i < size; ++i) {
      CopyAxes<T>(axes.subspan(1), from + i * from_stride, to + i * to_stride);
    }
  } else if (to_stride == sizeof(T) && from_stride == sizeof(T)) {
    std::copy_n(reinterpret_cast<const T*>(from), size, reinterpret_cast<T*>(to));
  } else if (to_stride == sizeof(T) && from_stride == 0) {
    std::fill_n(reinterpret_cast<T*>(to), size, *reinterpret_cast<const T*>(from));
  } else {
    for (int64_t i = 0; i < size; ++i) {
      *reinterpret_cast<T*>(to + i * to_stride) =
          *reinterpret_cast<const T*>(from + i * from_stride);
    }
  }
}

// An element of any type of that size.
template <size_t kSize>
struct __attribute__((may_alias)) RawElement {
  std::byte bytes[kSize];
};

}  // namespace

void Copy(const Tensor& from, const Tensor& to) {
  if (from.size() == 0) return;
  const auto axes = Coalesce(from.layout(), to.layout());
  const size_t size = SizeOf(from.dtype());
  const auto copy = from.dtype() == DType::kString ? CopyAxes<std::string>
                    : size == 1                    ? CopyAxes<RawElement<1>>
                    : size == 2                    ? CopyAxes<RawElement<2>>
                    : size == 4                    ? CopyAxes<RawElement<4>>
                                                   : CopyAxes<RawElement<8>>;
  copy(axes, from.data(), to.data());
}

Tensor MakeDense(const Tensor& tensor) {
  if (tensor.layout().IsDense()) return tensor;
  const Tensor dense = Tensor::Allocate(tensor.dtype(), tensor.shape());
  Copy(tensor, dense);
  Layout layout = dense.layout();
  layout.quantization = tensor.layout().quantization;
  return {std::move(layout), dense.buffer()};
}

void CopyPadded(const Tensor& from, const Tensor& filler, const Tensor& to) {
  Tensor corner = to;
  for (int axis = 0; axis < to.rank(); ++axis) {
    const int64_t size = from.shape()[axis];
    const Tensor margin = corner.Narrow(axis, size, to.shape()[axis] - size);
    Copy(filler.Broadcast(margin.shape()), margin);
    corner = corner.Narrow(axis, 0, size);
  }
  Copy(from, corner);
}

Tensor Concatenate(std::span<const Tensor> parts, int axis) {
  Shape shape = parts.front().shape();
  shape[axis] = 0;
  for (const Tensor& part : parts) shape[axis] += part.shape()[axis];
  Tensor whole = Tensor::Allocate(parts.front().dtype(), shape);
  int64_t start = 0;
  for (const Tensor& part : parts) {
    Copy(part, whole.Narrow(axis, start, part.shape()[axis]));
    start += part.shape()[axis];
  }
  return whole;
}

bool Identical(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  if (a.dtype() != DType::kString) return a.bytes() == b.bytes();
  return std::ranges::equal(a.elements<std::string>(), b.elements<std::string>());
}

}  // namespace seam
