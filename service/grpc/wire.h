// Tensors and statuses as the inference protocol spells them.
#ifndef SEAM_SERVICE_GRPC_WIRE_H_
#define SEAM_SERVICE_GRPC_WIRE_H_

#include <memory>
#include <string>

#include "grpcpp/support/status.h"
#include "proto/inference.pb.h"
#include "proto/seam.pb.h"
#include "runtime/tensor/tensor.h"
#include "runtime/tensor/value.h"

namespace seam {

using WireShape = google::protobuf::RepeatedField<int64_t>;

absl::StatusOr<Tensor> DecodeRaw(const std::string& datatype, const WireShape& shape,
                                 absl::string_view bytes);

// The same, but a large tensor keeps the string in place of a copy. That counts against the budget.
absl::StatusOr<Tensor> AdoptRaw(const std::string& datatype, const WireShape& shape,
                                std::string bytes, std::shared_ptr<MemoryBudget> budget);

absl::StatusOr<Tensor> DecodeContents(const std::string& datatype, const WireShape& shape,
                                      const inference::InferTensorContents& contents);

// For dense tensors.
std::string EncodeRaw(const Tensor& tensor);

// Fills in the fields that every tensor message has.
template <typename Message>
void EncodeHeader(const std::string& name, const Tensor& tensor, Message& message) {
  message.set_name(name);
  message.set_datatype(std::string(InfoOf(tensor.dtype()).protocol));
  message.mutable_shape()->Add(tensor.shape().begin(), tensor.shape().end());
}

using WholeTensors = google::protobuf::RepeatedPtrField<v1::WholeTensor>;

// Values that are not tensors are left out.
WholeTensors EncodeWhole(const NamedValues& values);
absl::StatusOr<NamedValues> DecodeWhole(const WholeTensors& tensors);

grpc::Status ToGrpc(const absl::Status& status);
absl::Status FromGrpc(const grpc::Status& status);

}  // namespace seam

#endif  // SEAM_SERVICE_GRPC_WIRE_H_
