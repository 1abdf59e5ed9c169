#ifndef SEAM_SERVICE_CORE_ENGINE_H_
#define SEAM_SERVICE_CORE_ENGINE_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/base/machine.h"
#include "runtime/base/mutex.h"
#include "runtime/base/work_queue.h"
#include "runtime/device/device_queue.h"
#include "runtime/serve/model.h"

namespace seam {

struct EngineOptions {
  std::string device;  // Empty: the one that each bundle was packed for.
  int threads = AvailableCores();

  int calls_per_core = DeviceOptions().calls_per_core;
  absl::Duration device_timeout = DeviceQueue::kDefaultTimeout;

  RunLimits run_limits;
  QueueLimits queue_limits;
  Timeline* timeline = nullptr;
};

// The devices and threads of a process. It must outlive the models that it loads. One thread at a
// time may load.
class Engine {
 public:
  static absl::StatusOr<std::unique_ptr<Engine>> Create(EngineOptions options);

  // A bundle's folder, an ONNX file, which is packed for the CPU on the way, or a vendor's file.
  absl::StatusOr<Bundle> OpenBundle(const Path& path);

  // `labels` has the names of classes for some of the model's outputs, in place of its own.
  using Labels = std::map<std::string, std::vector<std::string>>;
  absl::StatusOr<std::unique_ptr<Model>> Load(const Path& path, const Labels& labels = {});

  absl::StatusOr<std::unique_ptr<Model>> Load(const Bundle& bundle);

  // Those that have been opened.
  std::vector<DeviceInfo> devices() const;

 private:
  struct Accelerator {
    std::unique_ptr<Device> device;
    std::unique_ptr<DeviceQueue> queue;
  };

  Engine(EngineOptions options, std::unique_ptr<Device> cpu);

  absl::StatusOr<Reservation> ReserveToPack(const Path& onnx) const;
  absl::StatusOr<Accelerator*> Open(const std::string& device);
  absl::StatusOr<Processors> ProcessorsFor(const manifest::Manifest& manifest);

  const EngineOptions options_;
  const std::unique_ptr<Device> cpu_;
  WorkQueue cpu_threads_;
  mutable Mutex mutex_;
  // A device's threads post to the CPU's, so the devices must be the first to go.
  std::map<std::string, Accelerator> accelerators_ ABSL_GUARDED_BY(mutex_);
};

// The stem of its file or folder, or the NAME of a packed file's "FILE:NAME".
std::string ModelName(const Path& path);

}  // namespace seam

#endif  // SEAM_SERVICE_CORE_ENGINE_H_
