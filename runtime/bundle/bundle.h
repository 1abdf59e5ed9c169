#ifndef SEAM_RUNTIME_BUNDLE_BUNDLE_H_
#define SEAM_RUNTIME_BUNDLE_BUNDLE_H_

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "proto/manifest.pb.h"
#include "runtime/base/files.h"
#include "runtime/bundle/dim_expr.h"

namespace seam {

inline constexpr uint32_t kBundleFormatVersion = 2;
inline constexpr char kManifestFile[] = "manifest.txtpb";
// The files that a push wrote, each name ended by a zero byte.
inline constexpr char kPushedListFile[] = ".pushed-files";

// What `pack` calls a step's nth "input" or "output" in a converted file, since not every name
// suits every converter.
inline std::string PortName(absl::string_view role, size_t n) {
  return absl::StrCat("seam_", role, "_", n);
}

// Visits the steps in bodies and callees too. This is for writing a manifest; readers use
// CheckedManifest.
void ForEachStep(manifest::Manifest& manifest, absl::FunctionRef<void(manifest::Step&)> visit);

AxisSizes SizesOf(const manifest::Variant& variant);

// Reads one file of a bundle, and checks its checksum. Thread-safe.
using FileReader = std::function<absl::StatusOr<std::shared_ptr<const std::string>>()>;

// A manifest and the files that it names, in a folder or still in memory. CheckedManifest says what
// the manifest means.
class Bundle {
 public:
  Bundle() { manifest_.set_format_version(kBundleFormatVersion); }

  // One whose manifest is yet to be written, around files in `folder`.
  explicit Bundle(Path folder) : Bundle() { folder_ = std::move(folder); }

  static bool IsBundle(const Path& folder) { return Exists(folder / kManifestFile); }
  static absl::StatusOr<Bundle> Open(const Path& folder);

  // A syntax error comes with its line. An older format is migrated. `folder` is the bundle's, if
  // it has one.
  static absl::StatusOr<manifest::Manifest> ParseManifest(absl::string_view text,
                                                          const Path& folder = {});

  // An error if writing to `folder` would destroy something other than a bundle.
  static absl::Status CheckReplaceable(const Path& folder);

  // The files in a bundle's folder that `pack` or a push wrote, by their relative paths.
  static std::set<Path> FilesWrittenBySeam(const Path& folder);

  const manifest::Manifest& manifest() const { return manifest_; }
  manifest::Manifest& manifest() { return manifest_; }

  const Path& folder() const { return folder_; }

  // A digest of the manifest and of `files`, which are all that it names.
  absl::StatusOr<std::string> Checksum(const std::set<std::string>& files) const;

  void AddFile(const std::string& name, std::string bytes);
  void AddFilesOf(const Bundle& other) { added_.insert(other.added_.begin(), other.added_.end()); }

  // Both check the file's checksum. A graph is read with the weights that it shares put back into
  // it. Only a bundle in a folder has paths.
  absl::StatusOr<std::shared_ptr<const std::string>> Read(const std::string& name) const;
  absl::StatusOr<Path> Locate(const std::string& name) const;

  // For a file that may be needed much later, when another bundle has taken this one's place.
  FileReader Pin(const std::string& name) const;

  // The bytes that Read would give, or 0 if the file is missing.
  int64_t SizeOfFile(const std::string& name) const;

  // Writes the manifest and the added files, whole or not at all. It replaces an older bundle, but
  // keeps any file in that folder which Seam did not write. Weights that several graphs have are
  // written once.
  absl::Status Write(const Path& folder) const;

 private:
  // The files of weights that a graph shares with others.
  std::vector<std::string> SharedFilesOf(const std::string& graph) const;
  FileReader PinOne(const std::string& name) const;
  std::optional<std::string> ListedChecksum(const std::string& name) const;

  manifest::Manifest manifest_;
  Path folder_;
  std::map<std::string, std::shared_ptr<const std::string>> added_;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_BUNDLE_BUNDLE_H_
