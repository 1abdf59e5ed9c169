#include <set>
#include <string>

#include "google/protobuf/descriptor.h"
#include "google/protobuf/descriptor.pb.h"
#include "proto/reflection.pb.h"
#include "service/grpc/server/methods.h"

namespace seam {
namespace {

using google::protobuf::FileDescriptor;

void AddWithImports(const FileDescriptor& file, std::set<const FileDescriptor*>& added,
                    reflection::Response::Files& files) {
  if (!added.insert(&file).second) return;
  google::protobuf::FileDescriptorProto described;
  file.CopyTo(&described);
  files.add_file_descriptor_proto(described.SerializeAsString());
  for (int i = 0; i < file.dependency_count(); ++i)
    AddWithImports(*file.dependency(i), added, files);
}

reflection::Response Reflect(const reflection::Request& request) {
  reflection::Response response;
  *response.mutable_original_request() = request;
  if (request.has_list_services()) {
    for (const char* name : kServiceNames)
      response.mutable_services()->add_service()->set_name(name);
    return response;
  }
  if (request.has_all_extension_numbers_of_type()) {
    response.mutable_extensions()->set_base_type_name(request.all_extension_numbers_of_type());
    return response;
  }
  const google::protobuf::DescriptorPool& pool =
      *google::protobuf::DescriptorPool::generated_pool();
  const FileDescriptor* file =
      request.has_file_by_filename()
          ? pool.FindFileByName(request.file_by_filename())
          : pool.FindFileContainingSymbol(request.file_containing_symbol());
  if (file == nullptr) {
    response.mutable_error()->set_error_code(grpc::NOT_FOUND);
    response.mutable_error()->set_error_message("no such file or symbol");
    return response;
  }
  std::set<const FileDescriptor*> added;
  AddWithImports(*file, added, *response.mutable_files());
  return response;
}

// gRPC's own reflection would answer callers without the token.
class ReflectionCall : public TypedCall<reflection::Request> {
 public:
  ReflectionCall(Backend& backend, std::shared_ptr<Exchange> exchange)
      : TypedCall(backend, std::move(exchange)) {
    set_silence(Silence::kIdle);
  }

 private:
  absl::Status Take(reflection::Request& request) override {
    SEAM_ASSIGN_OR_RETURN(const OutgoingMessage answer,
                          EncodeMessage(Reflect(request), backend().memory));
    Write(answer);
    return absl::OkStatus();
  }

  void OnWritten() override { Read(); }

  absl::Status OnInputEnded() override {
    End(absl::OkStatus());
    return absl::OkStatus();
  }
};

}  // namespace

void AddReflectionMethods(Methods& methods) {
  for (const char* version : {"v1", "v1alpha"}) {
    methods[absl::StrCat("/grpc.reflection.", version, ".ServerReflection/ServerReflectionInfo")] =
        {[](Backend& backend, std::shared_ptr<Exchange> exchange) {
          return std::make_shared<ReflectionCall>(backend, std::move(exchange));
        }};
  }
}

}  // namespace seam
