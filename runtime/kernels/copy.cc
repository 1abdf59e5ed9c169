#include "runtime/kernels/copy.h"

#include <algorithm>
#include <string>

#include "runtime/kernels/copy_plane.h"
#include "runtime/kernels/planes.h"

namespace seam {
namespace {

void CopyStrings(const SharedAxis& rows, const SharedAxis& columns, const std::byte* from,
                 std::byte* to) {
  for (int64_t i = 0; i < rows.size; ++i) {
    for (int64_t j = 0; j < columns.size; ++j) {
      *reinterpret_cast<std::string*>(to + (rows.to * i + columns.to * j).bytes) =
          *reinterpret_cast<const std::string*>(from + (rows.from * i + columns.from * j).bytes);
    }
  }
}

}  // namespace

void Copy(const Tensor& from, const Tensor& to) {
  if (from.size() == 0) return;
  SharedAxes axes = Coalesce(from.layout(), to.layout());
  PickRows(axes, &SharedAxis::from);
  const SharedAxis& rows = axes[axes.size() - 2];
  ForEachPlane(axes, [&](Offset source, Offset target) {
    const std::byte* first = from.data() + source.bytes;
    from.dtype() == DType::kString
        ? CopyStrings(rows, axes.back(), first, to.data() + target.bytes)
        : CopyPlane(SizeOf(from.dtype()), rows, axes.back(), first, to.data() + target.bytes);
  });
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
