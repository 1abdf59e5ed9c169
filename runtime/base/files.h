#ifndef SEAM_RUNTIME_BASE_FILES_H_
#define SEAM_RUNTIME_BASE_FILES_H_

#include <filesystem>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "runtime/base/status.h"

namespace seam {

using Path = std::filesystem::path;

absl::StatusOr<std::string> ReadFile(const Path& path);

// Creates missing folders, and returns once the bytes are on the disk.
absl::Status WriteFile(const Path& path, absl::string_view bytes);

// Has `write` make a file or folder under a temporary name, then puts it at `path` in one step.
// After a failure, whatever was at `path` is still there.
absl::Status ReplaceAtomically(const Path& path,
                               absl::FunctionRef<absl::Status(const Path&)> write);

// The entries that are not hidden, with "case2" before "case10".
absl::StatusOr<std::vector<Path>> ListFolder(const Path& folder);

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
