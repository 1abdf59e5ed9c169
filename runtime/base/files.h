#ifndef SEAM_RUNTIME_BASE_FILES_H_
#define SEAM_RUNTIME_BASE_FILES_H_

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "runtime/base/status.h"

namespace seam {

using Path = std::filesystem::path;

absl::StatusOr<std::string> ReadFile(const Path& path);

// A file that stays readable after it has been deleted, or another has taken its name.
class PinnedFile {
 public:
  static absl::StatusOr<PinnedFile> Open(const Path& path);

  // Thread-safe.
  absl::StatusOr<std::string> Read() const;

 private:
  Path path_;
  std::shared_ptr<FILE> file_;
};

// Writes a new file in pieces.
class FileWriter {
 public:
  // Creates missing folders.
  static absl::StatusOr<FileWriter> Open(const Path& path);
  absl::Status Append(absl::string_view bytes) const;
  // Returns once the bytes are on the disk.
  absl::Status Sync() const;

 private:
  Path path_;
  std::shared_ptr<FILE> file_;
};

// Creates missing folders, and returns once the bytes are on the disk.
absl::Status WriteFile(const Path& path, absl::string_view bytes);

// Has `write` make a file or folder under a temporary name, then puts it at `path` in one step.
// After a failure, whatever was at `path` is still there.
absl::Status ReplaceAtomically(const Path& path,
                               absl::FunctionRef<absl::Status(const Path&)> write);

// Both of those at once.
absl::Status ReplaceFile(const Path& path, absl::string_view bytes);

// For a folder that is about to take the place of `from`: gives `to` every file below `from` that
// `is_own` does not claim, by its relative path. If `to` has another file of that name, the old one
// becomes NAME.~1~ or the like. Returns the files' paths in `to`.
absl::StatusOr<std::vector<Path>> CarryOverFiles(const Path& from, const Path& to,
                                                 absl::FunctionRef<bool(const Path&)> is_own);

// A folder that goes, with its content, when this does or when the process is interrupted.
class TemporaryFolder {
 public:
  // Its name is `prefix` and six more characters.
  static absl::StatusOr<TemporaryFolder> Create(const Path& prefix);
  // For a process that is about to end. No file can be written after it.
  static void RemoveAll();

  // Whether a living process has the folder as a temporary one.
  static bool IsInUse(const Path& folder);

  const Path& path() const { return *path_; }
  // Leaves the folder in place.
  void Keep();

 private:
  struct Remover {
    void operator()(Path* path) const;
  };
  std::shared_ptr<FILE> lock_;
  std::unique_ptr<Path, Remover> path_;
};

// One in the system's place for them.
absl::StatusOr<TemporaryFolder> MakeScratchFolder();

// The entries that are not hidden, with "case2" before "case10".
absl::StatusOr<std::vector<Path>> ListFolder(const Path& folder);

// The same, with none for what is not a folder that can be read.
inline std::vector<Path> EntriesOf(const Path& folder) {
  return ListFolder(folder).value_or(std::vector<Path>());
}

// Differs between files, and between a file and what later takes its place.
std::string IdentityOf(const Path& path);

bool Exists(const Path& path);
bool IsFolder(const Path& path);

// The last part of a path, however the shell completed it: "a/b/" and "a/b/." give "b".
Path LastPart(const Path& path);

// `folder / relative`, for a path that came from a file and must not lead out of the folder.
absl::StatusOr<Path> PathWithin(const Path& folder, const Path& relative);

}  // namespace seam

#endif  // SEAM_RUNTIME_BASE_FILES_H_
