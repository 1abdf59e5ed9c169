#include "service/grpc/wire.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

namespace seam {
namespace {

struct WireType {
  DType dtype;
  Shape shape;
  int64_t count;
};

absl::StatusOr<WireType> DecodeType(const std::string& datatype, const WireShape& shape) {
  WireType type{DTypeFromProtocol(datatype), Shape(shape.begin(), shape.end())};
  if (type.dtype == DType::kUnknown)
    return InvalidArgument("'", datatype, "' is not a datatype such as FP32 or INT64");
  SEAM_ASSIGN_OR_RETURN(type.count, CheckedElementCount(type.shape));
  return type;
}

// Each string is its length in four bytes, then its bytes.
absl::StatusOr<Tensor> DecodeStrings(const WireType& type, absl::string_view bytes) {
  absl::Status mismatch =
      InvalidArgument("shape ", ShapeToString(type.shape), " takes ", type.count,
                      " strings, which its ", bytes.size(), " bytes do not make up");
  uint32_t length = 0;
  if (type.count * sizeof(length) > bytes.size()) return mismatch;
  Tensor strings = Tensor::Allocate(DType::kString, type.shape);
  for (std::string& text : strings.elements<std::string>()) {
    if (bytes.size() < sizeof(length)) return mismatch;
    std::memcpy(&length, bytes.data(), sizeof(length));
    bytes.remove_prefix(sizeof(length));
    if (length > bytes.size()) return mismatch;
    text.assign(bytes.data(), length);
    bytes.remove_prefix(length);
  }
  if (!bytes.empty()) return mismatch;
  return strings;
}

template <typename T, typename Field>
absl::StatusOr<Tensor> DecodeField(const WireType& type, const Field& field) {
  if (field.size() != type.count) {
    return InvalidArgument("shape ", ShapeToString(type.shape), " takes ", type.count,
                           " elements, but its contents have ", field.size(), " of type ",
                           InfoOf(type.dtype).protocol);
  }
  if constexpr (sizeof(T) < sizeof(field[0])) {
    for (const auto wide : field) {
      if (!std::in_range<T>(wide))
        return InvalidArgument(wide, " does not fit ", InfoOf(type.dtype).protocol);
    }
  }
  Tensor tensor = Tensor::Allocate(type.dtype, type.shape);
  std::ranges::copy(field, tensor.elements<T>().begin());
  return tensor;
}

}  // namespace

absl::StatusOr<Tensor> DecodeRaw(const std::string& datatype, const WireShape& shape,
                                 absl::string_view bytes) {
  SEAM_ASSIGN_OR_RETURN(WireType type, DecodeType(datatype, shape));
  return type.dtype == DType::kString ? DecodeStrings(type, bytes)
                                      : Tensor::FromBytes(type.dtype, std::move(type.shape), bytes);
}

absl::StatusOr<Tensor> AdoptRaw(const std::string& datatype, const WireShape& shape,
                                std::string bytes, std::shared_ptr<MemoryBudget> budget) {
  constexpr size_t kWorthAdopting = 64 << 10;
  SEAM_ASSIGN_OR_RETURN(WireType type, DecodeType(datatype, shape));
  const bool is_verbatim = type.dtype != DType::kString && type.dtype != DType::kBool &&
                           bytes.size() == type.count * SizeOf(type.dtype);
  if (!is_verbatim || bytes.size() < kWorthAdopting) return DecodeRaw(datatype, shape, bytes);
  struct Owner {
    std::string bytes;
    Reservation reservation;
  };
  const auto owner = std::make_shared<Owner>(std::move(bytes), Reservation(std::move(budget)));
  SEAM_RETURN_IF_ERROR(owner->reservation.Grow(std::ssize(owner->bytes)));
  Buffer buffer{.data = {owner, reinterpret_cast<std::byte*>(owner->bytes.data())},
                .size = owner->bytes.size()};
  return Tensor(Layout::Dense(type.dtype, std::move(type.shape)), std::move(buffer));
}

absl::StatusOr<Tensor> DecodeContents(const std::string& datatype, const WireShape& shape,
                                      const inference::InferTensorContents& contents) {
  SEAM_ASSIGN_OR_RETURN(const WireType type, DecodeType(datatype, shape));
  switch (type.dtype) {
    case DType::kBool:
      return DecodeField<bool>(type, contents.bool_contents());
    case DType::kInt8:
      return DecodeField<int8_t>(type, contents.int_contents());
    case DType::kInt16:
      return DecodeField<int16_t>(type, contents.int_contents());
    case DType::kInt32:
      return DecodeField<int32_t>(type, contents.int_contents());
    case DType::kInt64:
      return DecodeField<int64_t>(type, contents.int64_contents());
    case DType::kUint8:
      return DecodeField<uint8_t>(type, contents.uint_contents());
    case DType::kUint16:
      return DecodeField<uint16_t>(type, contents.uint_contents());
    case DType::kUint32:
      return DecodeField<uint32_t>(type, contents.uint_contents());
    case DType::kUint64:
      return DecodeField<uint64_t>(type, contents.uint64_contents());
    case DType::kFloat32:
      return DecodeField<float>(type, contents.fp32_contents());
    case DType::kFloat64:
      return DecodeField<double>(type, contents.fp64_contents());
    case DType::kString:
      return DecodeField<std::string>(type, contents.bytes_contents());
    default:
      return InvalidArgument(datatype, " can be sent only in raw_input_contents");
  }
}

std::string EncodeRaw(const Tensor& tensor) {
  if (tensor.dtype() != DType::kString) return std::string(tensor.bytes());
  std::string bytes;
  for (const std::string& text : tensor.elements<std::string>()) {
    const auto length = static_cast<uint32_t>(text.size());
    bytes.append(reinterpret_cast<const char*>(&length), sizeof(length)).append(text);
  }
  return bytes;
}

WholeTensors EncodeWhole(const NamedValues& values) {
  WholeTensors tensors;
  for (const auto& [name, value] : values) {
    const auto* tensor = std::get_if<Tensor>(&value);
    if (tensor == nullptr) continue;
    v1::WholeTensor& message = *tensors.Add();
    EncodeHeader(name, *tensor, message);
    message.set_data(EncodeRaw(*tensor));
  }
  return tensors;
}

absl::StatusOr<NamedValues> DecodeWhole(const WholeTensors& tensors) {
  NamedValues values;
  for (const v1::WholeTensor& message : tensors) {
    SEAM_ASSIGN_OR_RETURN(
        Tensor tensor, Annotate(DecodeRaw(message.datatype(), message.shape(), message.data()), "'",
                                message.name(), "'"));
    values.push_back({message.name(), std::move(tensor)});
  }
  return values;
}

grpc::Status ToGrpc(const absl::Status& status) {
  // A message may quote a request, and clients drop a status whose headers pass 8 KB.
  constexpr size_t kMaxLength = 2000;
  return {static_cast<grpc::StatusCode>(status.code()),
          std::string(status.message().substr(0, kMaxLength))};
}

absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

}  // namespace seam
