#ifndef SEAM_RUNTIME_BUNDLE_BUNDLE_H_
#define SEAM_RUNTIME_BUNDLE_BUNDLE_H_

#include <map>
#include <memory>
#include <string>

#include "absl/strings/string_view.h"
#include "proto/manifest.pb.h"
#include "runtime/base/files.h"

namespace seam {

inline constexpr uint32_t kBundleFormatVersion = 1;
inline constexpr char kManifestFile[] = "manifest.txtpb";

// A manifest and the files that it names, in a folder or still in memory.
// Program::Load checks what the manifest says.
class Bundle {
 public:
  Bundle() { manifest_.set_format_version(kBundleFormatVersion); }

  static bool IsBundle(const Path& folder) { return Exists(folder / kManifestFile); }
  static absl::StatusOr<Bundle> Open(const Path& folder);

  // A syntax error comes with its line.
  static absl::StatusOr<manifest::Manifest> ParseManifest(absl::string_view text);

  // An error if writing to `folder` would destroy something other than a bundle.
  static absl::Status CheckReplaceable(const Path& folder);

  const manifest::Manifest& manifest() const { return manifest_; }
  manifest::Manifest& manifest() { return manifest_; }

  void AddFile(const std::string& name, std::string bytes);

  // Both check the file's checksum. Only a bundle in a folder has paths.
  absl::StatusOr<std::shared_ptr<const std::string>> Read(const std::string& name) const;
  absl::StatusOr<Path> Locate(const std::string& name) const;

  // Writes the manifest and the added files, whole or not at all.
  absl::Status Write(const Path& folder) const;

 private:
  manifest::Manifest manifest_;
  Path folder_;
  std::map<std::string, std::shared_ptr<const std::string>> added_;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_BUNDLE_BUNDLE_H_
