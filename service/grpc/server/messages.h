#ifndef SEAM_SERVICE_GRPC_SERVER_MESSAGES_H_
#define SEAM_SERVICE_GRPC_SERVER_MESSAGES_H_

// Messages between their bytes on the wire and their parsed form, within the memory budget.

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "google/protobuf/message.h"
#include "grpcpp/support/byte_buffer.h"
#include "runtime/tensor/buffer.h"
#include "service/core/memory_plan.h"

namespace seam {

// Whether parsing it takes no longer than waking another thread would.
bool IsQuickToParse(grpc::ByteBuffer& bytes);

// Parses a message of the prototype's type, empties `bytes`, and returns what `use` returns. The
// message lives only during `use`, which may take its strings. One that is too large or finds no
// room is never parsed.
absl::Status ParseMessage(grpc::ByteBuffer& bytes, const google::protobuf::Message& prototype,
                          const MemoryPlan& memory,
                          absl::FunctionRef<absl::Status(google::protobuf::Message&)> use);

template <typename Message>
absl::Status ParseMessage(grpc::ByteBuffer& bytes, const MemoryPlan& memory,
                          absl::FunctionRef<absl::Status(Message&)> use) {
  return ParseMessage(
      bytes, Message::default_instance(), memory,
      [&](google::protobuf::Message& message) { return use(static_cast<Message&>(message)); });
}

// A message on its way out. Its pieces keep their buffers, which therefore count against their
// budgets until gRPC has sent them. Allocating throws, as it does for a tensor.
class OutgoingMessage {
 public:
  OutgoingMessage() = default;
  explicit OutgoingMessage(const google::protobuf::Message& message);

  // Both add a length-delimited field, without copying its content.
  void AddField(int number, const Buffer& content, size_t size);
  void AddField(int number, const OutgoingMessage& content);

  int64_t size() const { return size_; }
  grpc::ByteBuffer bytes() const { return {pieces_.data(), pieces_.size()}; }

 private:
  void AddPiece(grpc::Slice piece);
  void AddFieldHeader(int number, uint64_t size);

  std::vector<grpc::Slice> pieces_;
  int64_t size_ = 0;
};

// RESOURCE_EXHAUSTED if the budget has no room for it.
absl::StatusOr<OutgoingMessage> EncodeMessage(const google::protobuf::Message& message,
                                              const MemoryPlan& memory);

}  // namespace seam

#endif  // SEAM_SERVICE_GRPC_SERVER_MESSAGES_H_
