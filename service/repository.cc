#include "service/repository.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "drivers/registry.h"
#include "spdlog/spdlog.h"

namespace seam {
namespace {

absl::StatusOr<std::vector<Path>> ModelsAt(const Path& path) {
  if (!IsFolder(path) || Bundle::IsBundle(path) || LastPart(path).extension() == ".seam")
    return std::vector{path};
  ASSIGN_OR_RETURN(std::vector<Path> models, ListFolder(path));
  std::erase_if(models, [](const Path& entry) {
    return entry.extension() != ".onnx" && entry.extension() != ".seam" &&
           !Bundle::IsBundle(entry) && DriverOfFile(entry) == nullptr;
  });
  if (models.empty())
    return InvalidArgument(path.string(), " holds no bundle, ONNX file or converted model");
  return models;
}

}  // namespace

absl::StatusOr<Repository> Repository::Load(Engine& engine, std::span<const Path> paths) {
  Repository repository;
  for (const Path& path : paths) {
    ASSIGN_OR_RETURN(const std::vector<Path> models, ModelsAt(path));
    for (const Path& model : models) RETURN_IF_ERROR(repository.Add(engine, model));
  }
  return repository;
}

absl::Status Repository::Add(Engine& engine, const Path& path) {
  const std::string name = ModelName(path);
  if (models_.contains(name))
    return InvalidArgument(path.string(), ": another model is already named '", name,
                           "'; rename one");
  ASSIGN_OR_RETURN(std::unique_ptr<Model> model, engine.Load(path));
  for (const auto* specs : {&model->interface().inputs, &model->interface().outputs}) {
    std::vector<ValueSpec> sequences;
    std::ranges::copy_if(*specs, std::back_inserter(sequences), &ValueSpec::sequence);
    if (sequences.empty()) continue;
    return InvalidArgument(
        path.string(),
        ": the protocol carries only tensors, and these are sequences: ", QuotedNames(sequences));
  }
  spdlog::info("loaded '{}' on {}; {}", name, model->device().name,
               absl::StrJoin(model->manifest().batching().reasons(), "; "));
  models_[name] = std::move(model);
  return absl::OkStatus();
}

absl::StatusOr<Model*> Repository::Find(const std::string& name, const std::string& version) const {
  if (!std::ranges::all_of(version, absl::ascii_isdigit))
    return InvalidArgument("the version '", version, "' is not a number");
  const auto found = models_.find(name);
  if (found == models_.end()) {
    const auto names = std::views::keys(models_);
    return absl::NotFoundError(absl::StrCat("Request for unknown model: '", name,
                                            "'; this daemon serves ",
                                            absl::StrJoin(names.begin(), names.end(), ", ")));
  }
  if (!version.empty() && version != kVersion) {
    return absl::NotFoundError(absl::StrCat("Request for unknown model: '", name,
                                            "' has only version ", kVersion, ", not ", version));
  }
  return found->second.get();
}

}  // namespace seam
