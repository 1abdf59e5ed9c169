#include "runtime/bundle/bundle.h"

#include <filesystem>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "google/protobuf/text_format.h"
#include "runtime/base/sha256.h"
#include "runtime/base/text_proto.h"
#include "runtime/bundle/migration.h"
#include "runtime/bundle/shared_weights.h"

namespace seam {
namespace {

// A manifest that is cut between two fields would still parse, so `pack` marks both its ends.
constexpr char kFirstLine[] = "# Written by seam pack, down to the line that says \"The end\".\n";
constexpr char kLastLine[] = "# The end.\n";

absl::Status CheckWhole(absl::string_view text) {
  const auto has = [&](absl::string_view line) {
    return absl::StrContains(text, absl::StripSuffix(line, "\n"));
  };
  if (!has(kFirstLine) || has(kLastLine)) return absl::OkStatus();
  return absl::DataLossError("it is cut short; copy or pack the bundle again");
}

// Prints each value's description on one line, which makes a manifest a third as long.
class OneLinePrinter : public google::protobuf::TextFormat::MessagePrinter {
 public:
  void Print(const google::protobuf::Message& message, bool /*single_line_mode*/,
             google::protobuf::TextFormat::BaseTextGenerator* generator) const override {
    google::protobuf::TextFormat::Printer printer;
    printer.SetSingleLineMode(true);
    printer.SetUseUtf8StringEscaping(true);
    std::string line;
    printer.PrintToString(message, &line);
    generator->PrintString(absl::StrCat(absl::StripSuffix(line, " "), "\n"));
  }
};

std::string ManifestText(const manifest::Manifest& manifest) {
  google::protobuf::TextFormat::Printer printer;
  printer.SetUseUtf8StringEscaping(true);
  printer.SetUseShortRepeatedPrimitives(true);
  for (const auto* type : {manifest::ValueInfo::descriptor(), manifest::Variant::descriptor()}) {
    printer.RegisterMessagePrinter(type, new OneLinePrinter);  // Which the printer then owns.
  }
  std::string text;
  printer.PrintToString(manifest, &text);
  return text;
}

absl::StatusOr<std::shared_ptr<const std::string>> CheckContent(
    absl::StatusOr<std::string> bytes, const std::optional<std::string>& checksum,
    const Path& path) {
  SEAM_RETURN_IF_ERROR(bytes.status());
  if (checksum && *checksum != Sha256(*bytes)) {
    return absl::DataLossError(absl::StrCat(
        path.string(),
        " does not match its checksum in the manifest; copy or pack the bundle again"));
  }
  return std::make_shared<const std::string>(*std::move(bytes));
}

void ForEachStepIn(google::protobuf::RepeatedPtrField<manifest::Step>& steps,
                   absl::FunctionRef<void(manifest::Step&)> visit) {
  for (manifest::Step& step : steps) {
    visit(step);
    if (step.has_loop())
      ForEachStepIn(*step.mutable_loop()->mutable_body()->mutable_steps(), visit);
    if (step.has_scan())
      ForEachStepIn(*step.mutable_scan()->mutable_body()->mutable_steps(), visit);
    if (!step.has_if_()) continue;
    ForEachStepIn(*step.mutable_if_()->mutable_then()->mutable_steps(), visit);
    ForEachStepIn(*step.mutable_if_()->mutable_else_()->mutable_steps(), visit);
  }
}

}  // namespace

void ForEachStep(manifest::Manifest& manifest, absl::FunctionRef<void(manifest::Step&)> visit) {
  ForEachStepIn(*manifest.mutable_steps(), visit);
  for (manifest::Manifest& callee : *manifest.mutable_callees()) ForEachStep(callee, visit);
}

AxisSizes SizesOf(const manifest::Variant& variant) {
  AxisSizes sizes;
  for (const auto& entry : variant.sizes()) sizes[entry.axis()] = entry.size();
  return sizes;
}

absl::StatusOr<std::string> Bundle::Checksum(const std::set<std::string>& files) const {
  manifest::Manifest manifest = manifest_;
  for (const std::string& file : files) {
    if (manifest.sha256().contains(file)) continue;
    SEAM_ASSIGN_OR_RETURN(const auto bytes, Read(file));
    (*manifest.mutable_sha256())[file] = Sha256(*bytes);
  }
  return Sha256(ManifestText(manifest));
}

absl::StatusOr<manifest::Manifest> Bundle::ParseManifest(absl::string_view text,
                                                         const Path& folder) {
  manifest::Manifest manifest;
  SEAM_RETURN_IF_ERROR(CheckWhole(text));
  SEAM_RETURN_IF_ERROR(ParseVersionedText(text, kBundleFormatVersion, manifest));
  if (!folder.empty()) SEAM_RETURN_IF_ERROR(CheckFormat1IsWhole(manifest, folder));
  Migrate(manifest);
  return manifest;
}

absl::StatusOr<Bundle> Bundle::Open(const Path& folder) {
  const Path path = folder / kManifestFile;
  SEAM_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  Bundle bundle;
  SEAM_ASSIGN_OR_RETURN(bundle.manifest_, Annotate(ParseManifest(text, folder), path.string()));
  // A push replaces the link, and this bundle's files stay where they are.
  std::error_code ignored;
  bundle.folder_ = std::filesystem::weakly_canonical(folder, ignored);
  return bundle;
}

absl::Status Bundle::CheckReplaceable(const Path& folder) {
  std::error_code error;
  if (!Exists(folder) || IsBundle(folder) ||
      (IsFolder(folder) && std::filesystem::is_empty(folder, error))) {
    return absl::OkStatus();
  }
  return absl::AlreadyExistsError(
      absl::StrCat(folder.string(), " exists and is not a bundle, so it is left alone"));
}

std::set<Path> Bundle::FilesWrittenBySeam(const Path& folder) {
  std::set<Path> files = {kPushedListFile};
  const std::string pushed = ReadFile(folder / kPushedListFile).value_or("");
  for (const absl::string_view name : absl::StrSplit(pushed, '\0', absl::SkipEmpty()))
    files.emplace(std::string(name));
  const absl::StatusOr<Bundle> bundle = Open(folder);
  // A manifest without checksums was written by hand.
  if (!bundle.ok() || bundle->manifest().sha256().empty()) return files;
  files.emplace(kManifestFile);
  for (const auto& [name, checksum] : bundle->manifest().sha256()) files.emplace(name);
  return files;
}

int64_t Bundle::SizeOfFile(const std::string& name) const {
  if (const auto added = added_.find(name); added != added_.end())
    return std::ssize(*added->second);
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(folder_ / name, error);
  if (error) return 0;
  auto total = static_cast<int64_t>(size);
  for (const std::string& file : SharedFilesOf(name)) {
    const uintmax_t shared = std::filesystem::file_size(folder_ / file, error);
    if (!error) total += static_cast<int64_t>(shared);
  }
  return total;
}

std::vector<std::string> Bundle::SharedFilesOf(const std::string& graph) const {
  std::vector<std::string> files;
  for (const manifest::SharedWeights& shared : manifest_.shared_weights()) {
    if (std::ranges::count(shared.graphs(), graph) > 0) files.push_back(shared.file());
  }
  return files;
}

void Bundle::AddFile(const std::string& name, std::string bytes) {
  added_[name] = std::make_shared<const std::string>(std::move(bytes));
}

absl::StatusOr<std::shared_ptr<const std::string>> Bundle::Read(const std::string& name) const {
  if (const auto added = added_.find(name); added != added_.end()) return added->second;
  if (!SharedFilesOf(name).empty()) return Pin(name)();
  SEAM_ASSIGN_OR_RETURN(const Path path, PathWithin(folder_, name));
  return CheckContent(ReadFile(path), ListedChecksum(name), path);
}

std::optional<std::string> Bundle::ListedChecksum(const std::string& name) const {
  const auto checksum = manifest_.sha256().find(name);
  if (checksum == manifest_.sha256().end()) return std::nullopt;
  return checksum->second;
}

FileReader Bundle::Pin(const std::string& name) const {
  if (const auto added = added_.find(name); added != added_.end())
    return [bytes = added->second] { return bytes; };
  std::map<std::string, FileReader> shared;
  for (const std::string& file : SharedFilesOf(name)) shared[file] = PinOne(file);
  if (shared.empty()) return PinOne(name);
  return [name, read_graph = PinOne(name),
          shared]() -> absl::StatusOr<std::shared_ptr<const std::string>> {
    SEAM_ASSIGN_OR_RETURN(const auto graph, read_graph());
    FileContents weights;
    for (const auto& [file, read] : shared) {
      SEAM_ASSIGN_OR_RETURN(weights[file], read());
    }
    SEAM_ASSIGN_OR_RETURN(std::string whole, Annotate(PutWeightsBack(*graph, weights), name));
    return std::make_shared<const std::string>(std::move(whole));
  };
}

FileReader Bundle::PinOne(const std::string& name) const {
  const absl::StatusOr<Path> path = PathWithin(folder_, name);
  if (!path.ok()) return [error = path.status()] { return error; };
  const absl::StatusOr<PinnedFile> file = PinnedFile::Open(*path);
  std::optional<std::string> checksum = ListedChecksum(name);
  // A copy onto the file changes even a pinned one, and that must not go unnoticed.
  if (!checksum && file.ok()) checksum = Sha256(file->Read().value_or(""));
  return [file, checksum, path = *path] {
    if (file.ok()) {
      auto pinned = CheckContent(file->Read(), checksum, path);
      if (pinned.ok()) return pinned;
    }
    // The right file may have been put back under its name.
    return CheckContent(ReadFile(path), checksum, path);
  };
}

absl::StatusOr<Path> Bundle::Locate(const std::string& name) const {
  SEAM_RETURN_IF_ERROR(Read(name).status());
  return PathWithin(folder_, name);
}

absl::Status Bundle::Write(const Path& folder) const {
  SEAM_RETURN_IF_ERROR(CheckReplaceable(folder));
  return ReplaceAtomically(folder, [&](const Path& temporary) {
    manifest::Manifest manifest = manifest_;
    FileContents files = added_;
    ShareWeights(manifest, files);
    for (const auto& [name, bytes] : files) {
      SEAM_RETURN_IF_ERROR(WriteFile(temporary / name, *bytes));
      (*manifest.mutable_sha256())[name] = Sha256(*bytes);
    }
    SEAM_RETURN_IF_ERROR(WriteFile(temporary / kManifestFile,
                                   absl::StrCat(kFirstLine, ManifestText(manifest), kLastLine)));
    const std::set<Path> own = FilesWrittenBySeam(folder);
    return CarryOverFiles(folder, temporary, [&](const Path& file) { return own.contains(file); })
        .status();
  });
}

}  // namespace seam
