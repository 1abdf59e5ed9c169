#ifndef SEAM_SERVICE_REPOSITORY_H_
#define SEAM_SERVICE_REPOSITORY_H_

#include <map>
#include <memory>
#include <span>
#include <string>

#include "service/engine.h"

namespace seam {

// The models that a daemon serves, by name.
class Repository {
 public:
  // Every model has this one version.
  static constexpr char kVersion[] = "1";

  // Each path is a model or a folder of models.
  static absl::StatusOr<Repository> Load(Engine& engine, std::span<const Path> paths);

  // An empty version means the one there is.
  absl::StatusOr<Model*> Find(const std::string& name, const std::string& version = "") const;

  const std::map<std::string, std::unique_ptr<Model>>& models() const { return models_; }

 private:
  absl::Status Add(Engine& engine, const Path& path);

  std::map<std::string, std::unique_ptr<Model>> models_;
};

}  // namespace seam

#endif  // SEAM_SERVICE_REPOSITORY_H_
