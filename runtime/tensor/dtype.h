#ifndef SEAM_RUNTIME_TENSOR_DTYPE_H_
#define SEAM_RUNTIME_TENSOR_DTYPE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "absl/strings/string_view.h"

namespace seam {

// Element types, numbered as ONNX numbers them.
enum class DType : uint8_t {
  kUnknown = 0,
  kFloat32 = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kString = 8,  // Each element is a std::string.
  kBool = 9,
  kFloat16 = 10,
  kFloat64 = 11,
  kUint32 = 12,
  kUint64 = 13,
  kBfloat16 = 16,
};

// A type's size and its names in the formats that Seam reads.
struct DTypeInfo {
  DType dtype;
  size_t size;
  absl::string_view name;      // NumPy's, which manifests and messages use.
  absl::string_view protocol;  // The inference protocol's.
  char npy_kind;               // 0 where npy has no such type.
};

std::span<const DTypeInfo> AllDTypes();
const DTypeInfo& InfoOf(DType dtype);

// These give kUnknown for a type that no tensor of Seam's holds, such as int4.
DType DTypeFromOnnx(int64_t onnx_type);
DType DTypeFromName(absl::string_view name);
DType DTypeFromProtocol(absl::string_view datatype);

inline size_t SizeOf(DType dtype) { return InfoOf(dtype).size; }
inline absl::string_view NameOf(DType dtype) { return InfoOf(dtype).name; }
inline bool IsFloat(DType dtype) {
  return InfoOf(dtype).npy_kind == 'f' || dtype == DType::kBfloat16;
}
inline bool IsInteger(DType dtype) {
  return InfoOf(dtype).npy_kind == 'i' || InfoOf(dtype).npy_kind == 'u';
}

}  // namespace seam

#endif  // SEAM_RUNTIME_TENSOR_DTYPE_H_
