#include "service/core/repository.h"

#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <ranges>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "runtime/base/status.h"
#include "runtime/base/text.h"
#include "runtime/bundle/bundle.h"
#include "runtime/bundle/interface.h"
#include "runtime/bundle/value_spec.h"
#include "spdlog/spdlog.h"

namespace seam {

namespace {

// A push unpacks here, and then turns the link NAME.seam to it in one step.
constexpr char kPushedFolder[] = ".pushed";

absl::Status CheckServable(const Interface& interface) {
  for (const auto* specs : {&interface.inputs, &interface.outputs}) {
    std::vector<ValueSpec> sequences;
    std::ranges::copy_if(*specs, std::back_inserter(sequences), &ValueSpec::sequence);
    if (!sequences.empty())
      return InvalidArgument("the protocol carries only tensors, and these are sequences: ",
                             QuotedNames(sequences));
  }
  return absl::OkStatus();
}

void RemoveUnlessLinked(const Path& pushed) {
  std::error_code ignored;
  for (const Path& entry :
       ListFolder(pushed.parent_path().parent_path()).value_or(std::vector{pushed})) {
    if (std::filesystem::equivalent(entry, pushed, ignored)) return;
  }
  std::filesystem::remove_all(pushed, ignored);
}

// `pack` gives a reason for whatever it decides, so one without any is somebody's declaration.
void WarnOfDeclaredBatching(const std::string& name, const manifest::Batching& batching) {
  const bool is_batched = !batching.row_axis().empty() || !batching.padded_axes().empty();
  if (!is_batched || !batching.reasons().empty()) return;
  spdlog::warn(
      "'{}' is merged and padded as declared, not as proven; check that with seam verify "
      "--in-batch",
      name);
}

}  // namespace

bool ServedModel::HasBatchAxis() const {
  const auto has_rows_first = [&](const ValueSpec& spec) {
    if (listing.max_batch_size) return *listing.max_batch_size > 0 && !spec.shape.empty();
    return model->rules().RowPosition(spec) == 0;
  };
  return std::ranges::all_of(model->interface().inputs, has_rows_first) &&
         std::ranges::all_of(model->interface().outputs, has_rows_first);
}

Repository::Repository(Engine& engine, std::span<const Path> paths)
    : engine_(engine), paths_(paths.begin(), paths.end()) {
  if (const auto folder = std::ranges::find_if(paths, IsFolderOfModels); folder != paths.end())
    folder_ = std::filesystem::canonical(*folder);
}

Repository::~Repository() {
  changer_.reset();
  MutexLock lock(&mutex_);
  entries_.clear();
  // A call may have ended while one of its requests still runs, and holds its model.
  while (live_models_ > 0) lock.Wait(model_destroyed_);
}

absl::StatusOr<std::unique_ptr<Repository>> Repository::Open(Engine& engine,
                                                             std::span<const Path> paths) {
  std::unique_ptr<Repository> repository(new Repository(engine, paths));
  repository->RemoveLeftovers();
  absl::Status first_failure;
  for (const auto& [name, entry] : repository->Index())
    first_failure.Update(repository->LoadNow(name));
  if (repository->models().empty() && repository->folder_.empty())
    SEAM_RETURN_IF_ERROR(first_failure);
  return repository;
}

// Of pushes that a crash cut short. One that is in use is another daemon's.
void Repository::RemoveLeftovers() const {
  if (folder_.empty()) return;
  for (const Path& pushed : EntriesOf(folder_ / kPushedFolder)) {
    if (!TemporaryFolder::IsInUse(pushed)) RemoveUnlessLinked(pushed);
  }
}

Repository::Found Repository::Prepare(const Path& path) {
  SEAM_ASSIGN_OR_RETURN(const ModelSource source, ResolveModel(path));
  auto served = std::make_unique<ServedModel>();
  served->listing = source.listing;
  SEAM_ASSIGN_OR_RETURN(served->model, engine_.Load(source.path, source.labels));
  SEAM_RETURN_IF_ERROR(Annotate(CheckServable(served->model->interface()), path.string()));
  SEAM_RETURN_IF_ERROR(Annotate(served->model->WarmUp(), path.string()));
  const MutexLock lock(&mutex_);
  ++live_models_;
  return std::shared_ptr<const ServedModel>(served.release(), [this](ServedModel* unused) {
    destroyer_.Post([this, unused] { Destroy(std::unique_ptr<ServedModel>(unused)); });
  });
}

void Repository::Destroy(std::unique_ptr<ServedModel> served) {
  const Path files = served->model->folder();
  served.reset();
  if (!folder_.empty() && files.parent_path() == folder_ / kPushedFolder) RemoveUnlessLinked(files);
  malloc_trim(0);
  const MutexLock lock(&mutex_);
  --live_models_;
  model_destroyed_.notify_all();
}

void Repository::Publish(const std::string& name, const Found& served) {
  if (served.ok()) {
    const Model& model = *(*served)->model;
    spdlog::info("loaded '{}' on {}; {}", name, model.device().name,
                 absl::StrJoin(model.manifest().batching().reasons(), "; "));
    WarnOfDeclaredBatching(name, model.manifest().batching());
  } else {
    spdlog::error("cannot load '{}': {}", name, std::string(served.status().message()));
  }
  const MutexLock lock(&mutex_);
  Entry& entry = entries_[name];
  if (served.ok()) entry = {*served};
  if (entry.served == nullptr) entry.reason = std::string(served.status().message());
}

absl::Status Repository::LoadNow(const std::string& name) {
  const std::multimap<std::string, Path> found = FindModels(paths_);
  if (!found.contains(name))
    return absl::NotFoundError(absl::StrCat("the daemon's folders hold no model '", name, "'"));
  const Path& path = found.lower_bound(name)->second;
  const Found model = found.count(name) == 1
                          ? Prepare(path)
                          : InvalidArgument(path.string(), ": another model is also named '", name,
                                            "'; rename one");
  Publish(name, model);
  return model.status();
}

void Repository::Load(std::string name, Done done) {
  changer_->Post([this, name = std::move(name), done = std::move(done)]() mutable {
    std::move(done)(LoadNow(name));
  });
}

void Repository::Unload(std::string name, Done done) {
  changer_->Post([this, name = std::move(name), done = std::move(done)]() mutable {
    const bool known = Index().contains(name);
    if (known) {
      spdlog::info("unloaded '{}'", name);
      const MutexLock lock(&mutex_);
      entries_[name] = {.reason = "unloaded"};
    }
    std::move(done)(known ? absl::OkStatus() : Find(name).status());
  });
}

absl::StatusOr<TemporaryFolder> Repository::Stage(const std::string& name) const {
  constexpr size_t kMaxName = 128;
  if (folder_.empty())
    return absl::FailedPreconditionError(
        "the daemon has nowhere to put it; start it with a folder of models");
  if (name.empty() || name.size() > kMaxName || name.starts_with('.') ||
      absl::StrContains(name, '/') || absl::StrContains(name, ':') || Printable(name) != name) {
    return InvalidArgument("a model's name has 1 to ", kMaxName,
                           " printable characters, no '/' or ':', and no '.' first");
  }
  return TemporaryFolder::Create(folder_ / kPushedFolder / (name + "-"));
}

absl::Status Repository::InstallNow(const std::string& name, TemporaryFolder& staged) {
  const Path link = folder_ / (name + ".seam");
  for (const auto& [other, path] : FindModels(paths_)) {
    std::error_code ignored;
    if (other == name && !std::filesystem::equivalent(path, link, ignored))
      return absl::AlreadyExistsError(
          absl::StrCat("the daemon serves ", path.string(),
                       " under that name; remove it, or push under another"));
  }
  SEAM_RETURN_IF_ERROR(Bundle::CheckReplaceable(link));
  SEAM_ASSIGN_OR_RETURN(const auto model, Prepare(staged.path()));
  const std::set<Path> replaced = Bundle::FilesWrittenBySeam(link);
  const auto is_replaced = [&](const Path& file) { return replaced.contains(file); };
  SEAM_RETURN_IF_ERROR(CarryOverFiles(link, staged.path(), is_replaced).status());
  std::error_code error;
  const Path before = std::filesystem::canonical(link, error);
  // The files are on the disk, and their names must be too before the link is.
  if (const int folder = open(folder_.c_str(), O_RDONLY | O_CLOEXEC); folder >= 0) {
    syncfs(folder);
    close(folder);
  }
  staged.Keep();  // From here on it goes with the model, unless the link names it.
  SEAM_RETURN_IF_ERROR(ReplaceAtomically(link, [&](const Path& temporary) {
    std::filesystem::create_directory_symlink(Path(kPushedFolder) / staged.path().filename(),
                                              temporary, error);
    return absl::ErrnoToStatus(error.value(), "cannot link the bundle");
  }));
  if (!Find(name).ok() && before.parent_path() == folder_ / kPushedFolder)
    RemoveUnlessLinked(before);
  Publish(name, model);
  return absl::OkStatus();
}

void Repository::Install(std::string name, TemporaryFolder staged, Done done) {
  changer_->Post(
      [this, name = std::move(name), staged = std::move(staged), done = std::move(done)]() mutable {
        const absl::Status status = InstallNow(name, staged);
        staged = {};
        std::move(done)(status);
      });
}

Repository::Found Repository::Find(const std::string& name, const std::string& version) const {
  if (!std::ranges::all_of(version, absl::ascii_isdigit))
    return InvalidArgument("the version '", version, "' is not a number");
  const auto unknown = [&](const auto&... why) {
    return absl::NotFoundError(absl::StrCat("Request for unknown model: '", name, "'", why...));
  };
  const MutexLock lock(&mutex_);
  const auto found = entries_.find(name);
  if (found == entries_.end()) {
    const auto keys = std::views::keys(entries_);
    const std::vector<std::string> names(keys.begin(), keys.end());
    return unknown("; this daemon has ", names.empty() ? "none" : absl::StrJoin(names, ", "),
                   Suggestion(name, names));
  }
  const auto& [served, reason] = found->second;
  if (served == nullptr) return unknown(" is not loaded: ", reason);
  if (!version.empty() && version != served->listing.version)
    return unknown(" has only version ", served->listing.version, ", not ", version);
  return served;
}

std::map<std::string, std::shared_ptr<const ServedModel>> Repository::models() const {
  std::map<std::string, std::shared_ptr<const ServedModel>> loaded;
  const MutexLock lock(&mutex_);
  for (const auto& [name, entry] : entries_) {
    if (entry.served != nullptr) loaded[name] = entry.served;
  }
  return loaded;
}

std::map<std::string, Repository::Entry> Repository::Index() const {
  std::map<std::string, Entry> index;
  for (const auto& [name, path] : FindModels(paths_)) index[name].reason = "unloaded";
  const MutexLock lock(&mutex_);
  for (const auto& [name, entry] : entries_) index[name] = entry;
  return index;
}

absl::Status Repository::health() const {
  for (const auto& [name, served] : models())
    SEAM_RETURN_IF_ERROR(Annotate(served->model->health(), "'", name, "'"));
  return absl::OkStatus();
}

absl::Status Repository::readiness() const {
  return models().empty() ? absl::UnavailableError("no model is loaded") : health();
}

}  // namespace seam
