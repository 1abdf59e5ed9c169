#include "service/core/engine.h"

#include <malloc.h>

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "drivers/registry/registry.h"
#include "runtime/base/text.h"
#include "runtime/bundle/labels.h"
#include "runtime/graph/ir/model_file.h"
#include "runtime/pack/pack.h"
#include "runtime/pack/wrap.h"
#include "runtime/serve/memory_need.h"
#include "spdlog/spdlog.h"

namespace seam {

absl::StatusOr<std::unique_ptr<Engine>> Engine::Create(EngineOptions options) {
  // Otherwise the heap would hand a run's tensors back to the kernel, and fault them in again.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  SEAM_ASSIGN_OR_RETURN(auto cpu, OpenDevice("cpu", {.cpu_threads_per_call = options.threads}));
  return std::unique_ptr<Engine>(new Engine(std::move(options), std::move(cpu)));
}

Engine::Engine(EngineOptions options, std::unique_ptr<Device> cpu)
    : options_(std::move(options)), cpu_(std::move(cpu)), cpu_threads_(options_.threads) {}

absl::StatusOr<Reservation> Engine::ReserveToPack(const Path& onnx) const {
  constexpr int64_t kCopiesWhilePacking = 3;
  const std::shared_ptr<MemoryBudget>& budget = options_.run_limits.shared_memory;
  Reservation reservation(budget);
  if (budget == nullptr) return reservation;
  const int64_t bytes = Bundle(onnx.parent_path()).SizeOfFile(onnx.filename());
  const MemoryNeed need{.weights = bytes, .loading = kCopiesWhilePacking * bytes};
  SEAM_RETURN_IF_ERROR(need.CheckFits(*budget));
  SEAM_RETURN_IF_ERROR(reservation.Grow(need.weights + need.loading));
  return reservation;
}

absl::StatusOr<Bundle> Engine::OpenBundle(const Path& path) {
  if (IsFolder(path)) return Bundle::Open(path);
  const ConvertedFile file = ConvertedFile::Parse(path);
  if (!Exists(file.path)) {
    std::vector<std::string> beside;
    for (const Path& other : EntriesOf(path.has_parent_path() ? path.parent_path() : "."))
      beside.push_back(other.filename());
    return absl::NotFoundError(absl::StrCat(path.string(), ": No such file or directory",
                                            Suggestion(path.filename().string(), beside)));
  }
  if (const Driver* driver = DriverOfFile(file.path)) {
    SEAM_ASSIGN_OR_RETURN(
        const Accelerator* accelerator,
        Annotate(
            Open(options_.device.starts_with(driver->device) ? options_.device : driver->device),
            path.string()));
    return WrapInPlace(file, *accelerator->device);
  }
  SEAM_ASSIGN_OR_RETURN(const Reservation packing, Annotate(ReserveToPack(path), path.string()));
  SEAM_ASSIGN_OR_RETURN(onnx::ModelProto model, ReadOnnxModel(path));
  SEAM_ASSIGN_OR_RETURN(const Target* target, FindTarget("cpu"));
  SEAM_ASSIGN_OR_RETURN(
      Packed packed,
      Annotate(Pack(std::move(model), {.target = target, .check = false}, *cpu_), path.string()));
  return std::move(packed.bundle);
}

absl::StatusOr<Engine::Accelerator*> Engine::Open(const std::string& device) {
  const MutexLock lock(&mutex_);
  if (!accelerators_.contains(device)) {
    SEAM_ASSIGN_OR_RETURN(std::unique_ptr<Device> opened,
                          OpenDevice(device, {.calls_per_core = options_.calls_per_core}));
    auto queue = std::make_unique<DeviceQueue>(*opened, options_.device_timeout);
    accelerators_[device] = {std::move(opened), std::move(queue)};
  }
  return &accelerators_[device];
}

absl::StatusOr<Processors> Engine::ProcessorsFor(const manifest::Manifest& manifest) {
  Processors processors{.cpu = cpu_.get(),
                        .cpu_threads = &cpu_threads_,
                        .limits = options_.run_limits,
                        .timeline = options_.timeline};
  SEAM_ASSIGN_OR_RETURN(const Target* target, FindTarget(manifest.target()));
  const std::string& name = options_.device.empty() ? target->device : options_.device;
  if (name == "cpu") return processors;
  if (name.substr(0, name.find(':')) != target->device) {
    return InvalidArgument("it is a model for the target ", target->name, ", which the device '",
                           name, "' does not run; see seam pack --target");
  }
  const absl::StatusOr<Accelerator*> accelerator = Open(name);
  if (!accelerator.ok()) {
    return absl::Status(accelerator.status().code(),
                        absl::StrCat(accelerator.status().message(),
                                     ". To run it on the CPU instead, add --device cpu"));
  }
  const DeviceInfo& info = (*accelerator)->device->info();
  if (info.target != target->name)
    return absl::FailedPreconditionError(absl::StrCat("it is packed for ", target->name,
                                                      ", but this device is ", info.target, ": ",
                                                      info.description));
  processors.accelerator = (*accelerator)->queue.get();
  return processors;
}

absl::StatusOr<std::unique_ptr<Model>> Engine::Load(const Path& path, const Labels& labels) {
  SEAM_ASSIGN_OR_RETURN(Bundle bundle, OpenBundle(path));
  for (const auto& [output, names] : labels)
    SEAM_RETURN_IF_ERROR(Annotate(SetLabels(output, names, bundle.manifest()), path.string()));
  for (const std::string& note : bundle.manifest().migration_notes())
    spdlog::warn("{}: Seam {}", path.string(), note);
  return Annotate(Load(bundle), path.string());
}

absl::StatusOr<std::unique_ptr<Model>> Engine::Load(const Bundle& bundle) {
  SEAM_ASSIGN_OR_RETURN(const Processors processors, ProcessorsFor(bundle.manifest()));
  const std::string& toolchain = bundle.manifest().toolchain();
  absl::StatusOr<std::unique_ptr<Model>> model =
      Model::Load(bundle, processors, options_.queue_limits);
  malloc_trim(0);  // Loading leaves several freed copies of the weights in the heap.
  if (toolchain.empty() || !absl::IsFailedPrecondition(model.status())) return model;
  return Annotate(model.status(), "converted by ", toolchain, ", and loaded on ",
                  processors.device_info().description);
}

std::vector<DeviceInfo> Engine::devices() const {
  std::vector<DeviceInfo> infos = {cpu_->info()};
  const MutexLock lock(&mutex_);
  for (const auto& [name, accelerator] : accelerators_) infos.push_back(accelerator.device->info());
  return infos;
}

std::string ModelName(const Path& path) {
  const std::string packed = ConvertedFile::Parse(path).model;
  return packed.empty() ? LastPart(path).stem().string() : packed;
}

}  // namespace seam
