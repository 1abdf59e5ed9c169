#include "runtime/tensor/dtype.h"

#include <algorithm>
#include <string>

namespace seam {
namespace {

constexpr DTypeInfo kDTypes[] = {
    {DType::kUnknown, 0, "unknown", "", 0},
    {DType::kFloat32, 4, "float32", "FP32", 'f'},
    {DType::kInt64, 8, "int64", "INT64", 'i'},
    {DType::kInt32, 4, "int32", "INT32", 'i'},
    {DType::kBool, 1, "bool", "BOOL", 'b'},
    {DType::kInt8, 1, "int8", "INT8", 'i'},
    {DType::kUint8, 1, "uint8", "UINT8", 'u'},
    {DType::kFloat16, 2, "float16", "FP16", 'f'},
    {DType::kInt16, 2, "int16", "INT16", 'i'},
    {DType::kUint16, 2, "uint16", "UINT16", 'u'},
    {DType::kUint32, 4, "uint32", "UINT32", 'u'},
    {DType::kUint64, 8, "uint64", "UINT64", 'u'},
    {DType::kFloat64, 8, "float64", "FP64", 'f'},
    {DType::kBfloat16, 2, "bfloat16", "BF16", 0},
    {DType::kString, sizeof(std::string), "string", "BYTES", 'U'},
};

template <typename Key, typename Projection>
const DTypeInfo& FindDType(const Key& key, Projection projection) {
  const DTypeInfo* found = std::ranges::find(kDTypes, key, projection);
  return found == std::end(kDTypes) ? kDTypes[0] : *found;
}

}  // namespace

std::span<const DTypeInfo> AllDTypes() { return std::span(kDTypes).subspan(1); }

const DTypeInfo& InfoOf(DType dtype) { return FindDType(dtype, &DTypeInfo::dtype); }

DType DTypeFromOnnx(int64_t onnx_type) {
  return FindDType(onnx_type,
                   [](const DTypeInfo& info) { return static_cast<int64_t>(info.dtype); })
      .dtype;
}

DType DTypeFromName(absl::string_view name) { return FindDType(name, &DTypeInfo::name).dtype; }

DType DTypeFromProtocol(absl::string_view datatype) {
  return FindDType(datatype, &DTypeInfo::protocol).dtype;
}

}  // namespace seam
