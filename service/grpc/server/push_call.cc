#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "runtime/base/files.h"
#include "runtime/base/sha256.h"
#include "runtime/base/status.h"
#include "runtime/bundle/bundle.h"
#include "service/core/describe.h"
#include "service/grpc/server/methods.h"

namespace seam {

namespace {

class PushCall : public TypedCall<v1::PushRequest> {
 public:
  using TypedCall::TypedCall;

 private:
  static constexpr uint32_t kMaxFiles = 100'000;

  absl::Status Take(v1::PushRequest& message) override {
    SEAM_RETURN_IF_ERROR(Store(message));
    Read();
    return absl::OkStatus();
  }

  absl::Status Store(const v1::PushRequest& message) {
    if (!staged_) {
      if (message.file_count() > kMaxFiles)
        return InvalidArgument("a bundle has at most ", kMaxFiles, " files");
      SEAM_ASSIGN_OR_RETURN(staged_, backend().repository.Stage(message.model_name()));
      name_ = message.model_name();
      files_to_come_ = message.file_count();
    }
    if (message.has_file()) {
      SEAM_RETURN_IF_ERROR(EndFile());
      if (files_to_come_-- == 0)
        return InvalidArgument("the push has more files than it announced");
      SEAM_ASSIGN_OR_RETURN(const Path path, PathWithin(staged_->path(), message.file().name()));
      SEAM_ASSIGN_OR_RETURN(writer_, FileWriter::Open(path));
      absl::StrAppend(&written_, path.lexically_relative(staged_->path()).string(),
                      std::string(1, '\0'));
      header_ = message.file();
      digest_ = {};
    }
    if (message.data().empty()) return absl::OkStatus();
    if (!writer_) return InvalidArgument("data came before any file");
    digest_.Add(message.data());
    return writer_->Append(message.data());
  }

  absl::Status EndFile() {
    if (!writer_) return absl::OkStatus();
    SEAM_RETURN_IF_ERROR(writer_->Sync());
    if (digest_.Finish() == header_.sha256()) return absl::OkStatus();
    return absl::DataLossError(
        absl::StrCat(header_.name(), " does not match its checksum; push it again"));
  }

  // A client that dies ends the stream too.
  absl::Status OnInputEnded() override {
    if (!staged_ || files_to_come_ > 0)
      return absl::AbortedError("the push ended before its last file");
    SEAM_RETURN_IF_ERROR(EndFile());
    SEAM_RETURN_IF_ERROR(WriteFile(staged_->path() / kPushedListFile, written_));
    backend().repository.Install(name_, *std::move(staged_),
                                 [this, self = shared_from_this()](const absl::Status& status) {
                                   if (const absl::Status outcome = Describe(status); !outcome.ok())
                                     End(outcome);
                                 });
    return absl::OkStatus();
  }

  absl::Status Describe(const absl::Status& installed) {
    SEAM_RETURN_IF_ERROR(installed);
    SEAM_ASSIGN_OR_RETURN(const auto served, backend().repository.Find(name_));
    Answer(DescribeModel(name_, *served->model));
    return absl::OkStatus();
  }

  std::string written_;  // The content of kPushedListFile.
  std::string name_;
  std::optional<TemporaryFolder> staged_;
  uint32_t files_to_come_ = 0;
  // Of the file that is coming in.
  v1::PushRequest::File header_;
  std::optional<FileWriter> writer_;
  Sha256Stream digest_;
};

}  // namespace

std::shared_ptr<Call> NewPushCall(Backend& backend, std::shared_ptr<Exchange> exchange) {
  return std::make_shared<PushCall>(backend, std::move(exchange));
}

}  // namespace seam
