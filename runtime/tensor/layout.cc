#include "runtime/tensor/layout.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"

namespace seam {

int64_t ElementCount(std::span<const int64_t> shape) {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  return count;
}

absl::StatusOr<int64_t> CheckedElementCount(std::span<const int64_t> shape) {
  constexpr size_t kMaxRank = 32;
  constexpr double kMaxElements = 0x1p40;
  if (shape.size() > kMaxRank) {
    return InvalidArgument("rank ", shape.size(), " is above the limit of ", kMaxRank);
  }
  double product = 1;  // Without zeros, because an empty tensor has strides too.
  for (const int64_t size : shape) {
    if (size < 0) return InvalidArgument("shape ", ShapeToString(shape), " has a negative size");
    product *= static_cast<double>(std::max<int64_t>(size, 1));
  }
  if (product > kMaxElements)
    return InvalidArgument("shape ", ShapeToString(shape), " is too large");
  return ElementCount(shape);
}

std::string ShapeToString(std::span<const int64_t> shape) {
  return absl::StrCat("[", absl::StrJoin(shape, ","), "]");
}

Layout Layout::Dense(DType dtype, Shape shape) {
  Shape strides(shape.size());
  auto stride = static_cast<int64_t>(SizeOf(dtype));
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return {.dtype = dtype, .shape = std::move(shape), .strides = std::move(strides)};
}

bool Layout::IsDense() const {
  if (ElementCount(shape) == 0) return true;
  auto stride = static_cast<int64_t>(SizeOf(dtype));
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] != 1 && strides[axis] != stride) return false;
    stride *= shape[axis];
  }
  return true;
}

size_t Layout::ByteSpan() const {
  if (ElementCount(shape) == 0) return 0;
  size_t span = SizeOf(dtype);
  for (size_t axis = 0; axis < shape.size(); ++axis) span += (shape[axis] - 1) * strides[axis];
  return span;
}

bool Layout::SameEncoding(const Layout& other) const {
  if (dtype != other.dtype) return false;
  if (quantization == other.quantization) return true;
  return quantization != nullptr && other.quantization != nullptr &&
         *quantization == *other.quantization;
}

}  // namespace seam
