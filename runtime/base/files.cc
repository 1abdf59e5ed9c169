#include "runtime/base/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"

namespace seam {
namespace {

struct FileCloser {
  void operator()(FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<FILE, FileCloser>;

absl::Status FileError(int error, absl::string_view action, const Path& path) {
  return absl::ErrnoToStatus(error, absl::StrCat("cannot ", action, " ", path.string()));
}

Path Normalize(const Path& path) {
  const Path normal = std::filesystem::absolute(path.empty() ? "." : path).lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const Path& path) {
  std::error_code error;
  std::string bytes;
  const uintmax_t size = std::filesystem::file_size(path, error);
  if (error) return FileError(error.value(), "read", path);
  bytes.resize(size);
  const File file(std::fopen(path.c_str(), "rbe"));
  if (file == nullptr) return FileError(errno, "read", path);
  if (std::fread(bytes.data(), 1, size, file.get()) != size) return FileError(EIO, "read", path);
  return bytes;
}

absl::Status WriteFile(const Path& path, absl::string_view bytes) {
  std::error_code error;
  std::filesystem::create_directories(Normalize(path).parent_path(), error);
  if (error) return FileError(error.value(), "write", path);
  const File file(std::fopen(path.c_str(), "wbe"));
  if (file == nullptr || std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size() ||
      std::fflush(file.get()) != 0 || fsync(fileno(file.get())) != 0) {
    return FileError(errno, "write", path);
  }
  return absl::OkStatus();
}

absl::Status ReplaceAtomically(const Path& path,
                               absl::FunctionRef<absl::Status(const Path&)> write) {
  const Path final_path = Normalize(path);
  const Path temporary =
      final_path.parent_path() / absl::StrCat(".", final_path.filename().string(), ".", gettid());
  const absl::Cleanup remove = [&] {
    std::error_code ignored;
    std::filesystem::remove_all(temporary, ignored);
  };
  RETURN_IF_ERROR(write(temporary));
  // rename() will not replace a folder that has content, so two folders trade places.
  const unsigned flags = IsFolder(temporary) && IsFolder(final_path) ? RENAME_EXCHANGE : 0;
  if (renameat2(AT_FDCWD, temporary.c_str(), AT_FDCWD, final_path.c_str(), flags) != 0) {
    return FileError(errno, "replace", path);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Path>> ListFolder(const Path& folder) {
  std::error_code error;
  std::vector<Path> entries;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    if (!entry.path().filename().string().starts_with('.')) entries.push_back(entry.path());
  }
  if (error) return FileError(error.value(), "list", folder);
  std::ranges::sort(
      entries, [](const Path& a, const Path& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  return entries;
}

std::string IdentityOf(const Path& path) {
  struct stat file{};
  stat(path.c_str(), &file);
  return absl::StrCat(file.st_ino, " ", file.st_ctim.tv_sec, ".", file.st_ctim.tv_nsec, " ",
                      path.string());
}

bool Exists(const Path& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

bool IsFolder(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

Path LastPart(const Path& path) { return Normalize(path).filename(); }

absl::StatusOr<Path> PathWithin(const Path& folder, const Path& relative) {
  const Path normal = relative.lexically_normal();
  if (normal.empty() || normal.is_absolute() || *normal.begin() == "..") {
    return InvalidArgument("the path '", relative.string(), "' does not stay inside its folder");
  }
  return folder / normal;
}

}  // namespace seam
