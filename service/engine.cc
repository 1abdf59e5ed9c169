#include "service/engine.h"

#include <malloc.h>

#include <utility>

#include "drivers/registry.h"
#include "runtime/pack/graph/model_file.h"
#include "runtime/pack/pack.h"

namespace seam {

absl::StatusOr<std::unique_ptr<Engine>> Engine::Create(EngineOptions options) {
  ASSIGN_OR_RETURN(auto cpu, OpenDevice("cpu", {.cpu_threads_per_call =
                                                    options.one_at_a_time ? options.threads : 1}));
  return std::unique_ptr<Engine>(new Engine(std::move(options), std::move(cpu)));
}

Engine::Engine(EngineOptions options, std::unique_ptr<Device> cpu)
    : options_(std::move(options)),
      cpu_(std::move(cpu)),
      cpu_threads_(options_.one_at_a_time ? 1 : options_.threads) {}

absl::StatusOr<Bundle> Engine::OpenBundle(const Path& path) {
  if (IsFolder(path)) return Bundle::Open(path);
  ASSIGN_OR_RETURN(onnx::ModelProto model, ReadOnnxModel(path));
  ASSIGN_OR_RETURN(const Target* target, FindTarget("cpu"));
  ASSIGN_OR_RETURN(
      Packed packed,
      Annotate(Pack(std::move(model), {.target = target, .check = false}, *cpu_), path.string()));
  return std::move(packed.bundle);
}

absl::StatusOr<Processors> Engine::ProcessorsFor(const manifest::Manifest& manifest) {
  Processors processors{.cpu = cpu_.get(), .cpu_threads = &cpu_threads_};
  ASSIGN_OR_RETURN(const Target* target, FindTarget(manifest.target()));
  const std::string& name = options_.device.empty() ? target->device : options_.device;
  if (name == "cpu") return processors;
  if (name != target->device) {
    return InvalidArgument("it is a model for the target ", target->name, ", which the device '",
                           name, "' does not run; see seam pack --target");
  }
  if (!accelerators_.contains(name)) {
    absl::StatusOr<std::unique_ptr<Device>> device = OpenDevice(name, {});
    if (!device.ok()) {
      return absl::Status(device.status().code(),
                          absl::StrCat(device.status().message(),
                                       ". To run it on the CPU instead, add --device cpu"));
    }
    accelerators_[name].device = *std::move(device);
  }
  processors.accelerator = accelerators_[name].device.get();
  processors.accelerator_thread = &accelerators_[name].thread;
  return processors;
}

absl::StatusOr<std::unique_ptr<Model>> Engine::Load(const Path& path) {
  ASSIGN_OR_RETURN(Bundle bundle, OpenBundle(path));
  ASSIGN_OR_RETURN(const Processors processors,
                   Annotate(ProcessorsFor(bundle.manifest()), path.string()));
  absl::StatusOr<std::unique_ptr<Model>> model = Model::Load(std::move(bundle), processors);
  malloc_trim(0);  // Loading leaves several freed copies of the weights in the heap.
  return Annotate(std::move(model), path.string());
}

std::vector<DeviceInfo> Engine::devices() const {
  std::vector<DeviceInfo> infos = {cpu_->info()};
  for (const auto& [name, accelerator] : accelerators_) infos.push_back(accelerator.device->info());
  return infos;
}

std::string ModelName(const Path& path) { return LastPart(path).stem(); }

}  // namespace seam
