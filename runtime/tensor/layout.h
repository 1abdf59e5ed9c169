#ifndef SEAM_RUNTIME_TENSOR_LAYOUT_H_
#define SEAM_RUNTIME_TENSOR_LAYOUT_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "runtime/base/status.h"
#include "runtime/tensor/dtype.h"

namespace seam {

using Shape = absl::InlinedVector<int64_t, 6>;

int64_t ElementCount(std::span<const int64_t> shape);

// The count for a shape from outside, which may be negative or absurd.
absl::StatusOr<int64_t> CheckedElementCount(std::span<const int64_t> shape);

// "[2,3]"
std::string ShapeToString(std::span<const int64_t> shape);

// real = (stored - zero_point) * scale, with one entry for the tensor or one for each channel.
struct Quantization {
  std::vector<float> scales;
  std::vector<int32_t> zero_points;  // Empty: zeros.
  int axis = 0;

  bool operator==(const Quantization&) const = default;
};

// How a tensor's elements lie in memory.
struct Layout {
  static Layout Dense(DType dtype, Shape shape);

  bool IsDense() const;

  // From the first element to the end of the last.
  size_t ByteSpan() const;

  // Whether bytes written under one layout mean the same under the other.
  bool SameEncoding(const Layout& other) const;

  DType dtype = DType::kUnknown;
  Shape shape;
  Shape strides;  // In bytes.
  std::shared_ptr<const Quantization> quantization;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_TENSOR_LAYOUT_H_
