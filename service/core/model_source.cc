#include "service/core/model_source.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "drivers/registry/registry.h"
#include "proto/triton_config.pb.h"
#include "re2/re2.h"
#include "runtime/base/status.h"
#include "runtime/base/text_proto.h"
#include "runtime/bundle/bundle.h"
#include "runtime/bundle/labels.h"
#include "service/core/engine.h"

namespace seam {
namespace {

constexpr char kTritonConfig[] = "config.pbtxt";

bool IsModel(const Path& path) {
  return path.extension() == ".onnx" || path.extension() == ".seam" || Bundle::IsBundle(path) ||
         DriverOfFile(path) != nullptr;
}

// The subfolders whose names are numbers.
std::map<uint64_t, Path> VersionsIn(const Path& folder) {
  std::map<uint64_t, Path> versions;
  for (const Path& entry : EntriesOf(folder)) {
    uint64_t version = 0;
    if (IsFolder(entry) && absl::SimpleAtoi(entry.filename().string(), &version))
      versions[version] = entry;
  }
  return versions;
}

bool HasTritonLayout(const Path& path) {
  if (!IsFolder(path) || Bundle::IsBundle(path)) return false;
  const auto has_model = [](const auto& version) { return Exists(version.second / "model.onnx"); };
  return Exists(path / kTritonConfig) || std::ranges::any_of(VersionsIn(path), has_model);
}

absl::StatusOr<triton::Config> ReadTritonConfig(const Path& file) {
  triton::Config config;
  if (!Exists(file)) return config;
  SEAM_ASSIGN_OR_RETURN(std::string text, ReadFile(file));
  // Protobuf can skip a list that it does not know only if a colon comes before it.
  RE2::GlobalReplace(&text, R"((^|[\s{,])(\w+)(\s*)\[)", R"(\1\2:\3[)");
  SEAM_RETURN_IF_ERROR(Annotate(ParseText(text, config, UnknownFields::kSkip), file.string()));
  return config;
}

absl::StatusOr<Path> ModelInVersion(const Path& folder, const triton::Config& config) {
  const std::string& named = config.default_model_filename();
  SEAM_ASSIGN_OR_RETURN(Path path, PathWithin(folder, named.empty() ? "model.onnx" : named));
  // A model with external data is a folder of that name.
  if (Exists(path / "model.onnx")) return path / "model.onnx";
  if (Exists(path)) return path;
  return absl::NotFoundError(
      absl::StrCat(path.string(), " is missing, and Seam has no other back end"));
}

absl::StatusOr<ModelSource> ResolveTritonModel(const Path& folder) {
  SEAM_ASSIGN_OR_RETURN(const triton::Config config, ReadTritonConfig(folder / kTritonConfig));
  const std::map<uint64_t, Path> versions = VersionsIn(folder);
  if (versions.empty())
    return absl::NotFoundError(
        absl::StrCat(folder.string(), " has no folder for a version, such as 1"));
  const auto& [newest, newest_folder] = *versions.rbegin();
  ModelSource source{.listing = {.version = absl::StrCat(newest)}};
  SEAM_ASSIGN_OR_RETURN(source.path, ModelInVersion(newest_folder, config));
  if (config.has_max_batch_size()) source.listing.max_batch_size = config.max_batch_size();
  for (const triton::Config::Output& output : config.output()) {
    if (output.label_filename().empty()) continue;
    SEAM_ASSIGN_OR_RETURN(const Path file, PathWithin(folder, output.label_filename()));
    SEAM_ASSIGN_OR_RETURN(source.labels[output.name()], ReadLabels(file));
  }
  return source;
}

}  // namespace

bool IsFolderOfModels(const Path& path) {
  return IsFolder(path) && !Bundle::IsBundle(path) && LastPart(path).extension() != ".seam" &&
         !HasTritonLayout(path);
}

std::multimap<std::string, Path> FindModels(std::span<const Path> paths) {
  std::multimap<std::string, Path> found;
  for (const Path& path : paths) {
    const bool is_given = !IsFolderOfModels(path);
    for (const Path& entry : is_given ? std::vector{path} : EntriesOf(path)) {
      if (HasTritonLayout(entry)) {
        found.emplace(LastPart(entry), entry);
      } else if (is_given || IsModel(entry)) {
        found.emplace(ModelName(entry), entry);
      }
    }
  }
  return found;
}

absl::StatusOr<ModelSource> ResolveModel(const Path& path) {
  if (HasTritonLayout(path)) return ResolveTritonModel(path);
  return ModelSource{.path = path};
}

}  // namespace seam
