#include "service/grpc/server/messages.h"

#include <array>
#include <memory>
#include <utility>

#include "google/protobuf/arena.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/gzip_stream.h"
#include "grpcpp/support/proto_buffer_reader.h"
#include "runtime/base/status.h"

namespace seam {
namespace {

// gRPC would inflate a message to any size, so the daemon has it leave that to this file. No
// request can begin with the first byte of a gzip or a zlib stream.
bool IsCompressed(grpc::ByteBuffer& bytes) {
  constexpr uint8_t kGzip = 0x1F;
  constexpr uint8_t kZlib = 0x78;
  if (bytes.Length() == 0) return false;
  grpc::ProtoBufferReader reader(&bytes);
  const void* data = nullptr;
  int size = 0;
  if (!reader.Next(&data, &size) || size == 0) return false;
  const uint8_t first = *static_cast<const uint8_t*>(data);
  return first == kGzip || first == kZlib;
}

// It stops counting once the size has passed `limit`.
int64_t InflatedSize(grpc::ByteBuffer& bytes, int64_t limit) {
  grpc::ProtoBufferReader reader(&bytes);
  google::protobuf::io::GzipInputStream inflated(&reader);
  const void* data = nullptr;
  int size = 0;
  int64_t total = 0;
  while (total <= limit && inflated.Next(&data, &size)) total += size;
  return total;
}

bool ParseFrom(grpc::ByteBuffer& bytes, bool is_compressed, int size,
               google::protobuf::Message& message) {
  if (size == 0) return true;
  grpc::ProtoBufferReader reader(&bytes);
  if (!is_compressed) return message.ParseFromBoundedZeroCopyStream(&reader, size);
  google::protobuf::io::GzipInputStream inflated(&reader);
  return message.ParseFromBoundedZeroCopyStream(&inflated, size);
}

grpc::Slice SliceOf(const Buffer& buffer, size_t size) {
  using Owner = std::shared_ptr<std::byte>;
  return {buffer.data.get(), size, [](void* owner) { delete static_cast<Owner*>(owner); },
          new Owner(buffer.data)};
}

}  // namespace

bool IsQuickToParse(grpc::ByteBuffer& bytes) {
  constexpr size_t kSmall = 64 << 10;
  return bytes.Length() <= kSmall && !IsCompressed(bytes);
}

absl::Status ParseMessage(grpc::ByteBuffer& bytes, const google::protobuf::Message& prototype,
                          const MemoryPlan& memory,
                          absl::FunctionRef<absl::Status(google::protobuf::Message&)> use) {
  grpc::ByteBuffer received;
  received.Swap(&bytes);
  const bool is_compressed = IsCompressed(received);
  const int64_t size = is_compressed ? InflatedSize(received, memory.max_message)
                                     : static_cast<int64_t>(received.Length());
  if (size > memory.max_message) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the message is larger than the limit of ", memory.max_message >> 20,
                     " MiB; see --max-message-mb and --max-memory-mb"));
  }
  // The contents of strings go to the heap, and all else to the arena.
  Reservation strings(memory.requests);
  SEAM_RETURN_IF_ERROR(strings.Grow(size));
  alignas(std::max_align_t) std::array<char, 4096> first_block;
  google::protobuf::ArenaOptions options;
  options.initial_block = first_block.data();
  options.initial_block_size = first_block.size();
  options.block_alloc = MemoryBudget::Allocate;
  options.block_dealloc = [](void* block, size_t /*size*/) { MemoryBudget::Free(block); };
  google::protobuf::Arena arena(options);
  google::protobuf::Message* message = prototype.New(&arena);
  SEAM_RETURN_IF_ERROR(CatchOutOfMemory([&] {
    const MemoryBudget::Scope scope(memory.requests);
    if (ParseFrom(received, is_compressed, static_cast<int>(size), *message))
      return absl::OkStatus();
    return InvalidArgument("the message is not a ", prototype.GetTypeName());
  }));
  received.Clear();
  return CatchOutOfMemory([&] { return use(*message); });
}

OutgoingMessage::OutgoingMessage(const google::protobuf::Message& message) {
  const size_t size = message.ByteSizeLong();
  const Buffer buffer = AllocateOnHost(size);
  message.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(buffer.data.get()));
  AddPiece(SliceOf(buffer, size));
}

void OutgoingMessage::AddPiece(grpc::Slice piece) {
  size_ += static_cast<int64_t>(piece.size());
  pieces_.push_back(std::move(piece));
}

void OutgoingMessage::AddFieldHeader(int number, uint64_t size) {
  using google::protobuf::io::CodedOutputStream;
  constexpr uint32_t kLengthDelimited = 2;
  std::array<uint8_t, 16> header;
  uint8_t* end = CodedOutputStream::WriteTagToArray(number << 3 | kLengthDelimited, header.data());
  end = CodedOutputStream::WriteVarint64ToArray(size, end);
  AddPiece(grpc::Slice(header.data(), end - header.data()));
}

void OutgoingMessage::AddField(int number, const Buffer& content, size_t size) {
  AddFieldHeader(number, size);
  if (size > 0) AddPiece(SliceOf(content, size));
}

void OutgoingMessage::AddField(int number, const OutgoingMessage& content) {
  AddFieldHeader(number, content.size());
  for (const grpc::Slice& piece : content.pieces_) AddPiece(piece);
}

absl::StatusOr<OutgoingMessage> EncodeMessage(const google::protobuf::Message& message,
                                              const MemoryPlan& memory) {
  return CatchOutOfMemory([&]() -> absl::StatusOr<OutgoingMessage> {
    const MemoryBudget::Scope scope(memory.work);
    return OutgoingMessage(message);
  });
}

}  // namespace seam
