#include "drivers/horizon/bpu.h"

#include <algorithm>
#include <map>
#include <new>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "drivers/horizon/bpu_memory.h"
#include "drivers/horizon/library.h"
#include "drivers/horizon/ports.h"
#include "runtime/base/mutex.h"

namespace seam {
namespace {

// A loaded file. Its models and their scales die with it.
using PackedHandle = std::shared_ptr<void>;

// Tasks that timed out. Releasing one does not stop it at once, so each keeps its buffers and its
// model until it is seen to have ended.
class StuckTasks {
 public:
  struct Task {
    void* handle;
    PackedHandle model;
    std::vector<Value> buffers;
  };

  explicit StuckTasks(std::shared_ptr<const HbLibrary> library) : library_(std::move(library)) {}

  ~StuckTasks() {
    Reap();
    // Leaked, since the BPU may yet write there.
    if (!tasks_.empty()) new (std::nothrow) auto(std::move(tasks_));
  }

  void Add(Task task) {
    const MutexLock lock(&mutex_);
    tasks_.push_back(std::move(task));
  }

  void Reap() {
    const MutexLock lock(&mutex_);
    std::erase_if(tasks_, [&](const Task& task) {
      if (absl::IsDeadlineExceeded(FromHb(library_->wait(task.handle, 1), "wait"))) return false;
      library_->release_task(task.handle);
      return true;
    });
  }

 private:
  std::shared_ptr<const HbLibrary> library_;
  Mutex mutex_;
  std::vector<Task> tasks_ ABSL_GUARDED_BY(mutex_);
};

template <typename Abi>
class Bpu : public Device {
 public:
  Bpu(std::shared_ptr<const HbLibrary> library, const DeviceOptions& options)
      : library_(std::move(library)),
        info_{.name = "horizon",
              .description = absl::StrCat("BPU through ", library_->version),
              .precision = Precision::kInt8,
              .cores = library_->cores,
              .target = library_->target},
        timeout_ms_(static_cast<int32_t>(std::max<int64_t>(
            absl::ToInt64Milliseconds(options.timeout), 1))),  // 0 would wait for ever.
        memory_(library_),
        stuck_(library_) {}

  const DeviceInfo& info() const override { return info_; }

  absl::StatusOr<std::unique_ptr<Segment>> Load(const SegmentSource& source) override {
    auto model = std::make_unique<BpuModel>(*this);
    ASSIGN_OR_RETURN(model->packed, OpenFile(source.converted));
    const char** names = nullptr;
    int32_t count = 0;
    RETURN_IF_ERROR(FromHb(library_->model_names(&names, &count, model->packed.get()),
                           "list the file's models"));
    const std::vector<std::string> known(names, names + count);
    if (source.model.empty() ? count != 1 : std::ranges::count(known, source.model) == 0) {
      return InvalidArgument("it packs the models ", absl::StrJoin(known, ", "),
                             "; name one, as FILE:MODEL");
    }
    RETURN_IF_ERROR(
        FromHb(library_->model_handle(&model->handle, model->packed.get(),
                                      source.model.empty() ? names[0] : source.model.c_str()),
               "open the model"));
    RETURN_IF_ERROR(ReadSide(library_->inputs, model->handle, model->ports.inputs, model->inputs));
    RETURN_IF_ERROR(
        ReadSide(library_->outputs, model->handle, model->ports.outputs, model->outputs));
    return model;
  }

 private:
  // One of the vendor's tensors, and where it lies in a port's buffer.
  struct Plane {
    typename Abi::Properties properties;
    size_t port;
    size_t offset = 0;
  };

  struct BpuModel : Segment {
    explicit BpuModel(Bpu& owner) : bpu(owner) {}

    const Signature& signature() const override { return ports; }
    absl::Status Run(std::span<const Value> in, std::span<Value> out) override {
      return bpu.Run(*this, in, out);
    }

    Bpu& bpu;
    PackedHandle packed;
    void* handle = nullptr;
    Signature ports;
    std::vector<Plane> inputs;
    std::vector<Plane> outputs;
  };

  // The vendor does not say that loading and releasing are safe from several threads.
  absl::StatusOr<PackedHandle> OpenFile(const Path& path) {
    static Mutex loading;
    const MutexLock lock(&loading);
    if (PackedHandle open = files_[IdentityOf(path)].lock()) return open;
    void* packed = nullptr;
    const char* name = path.c_str();
    RETURN_IF_ERROR(FromHb(library_->load(&packed, &name, 1), "load it"));
    PackedHandle handle(packed, [library = library_](void* doomed) {
      const MutexLock releasing(&loading);
      library->release(doomed);
    });
    files_[IdentityOf(path)] = handle;
    return handle;
  }

  absl::Status ReadSide(const HbLibrary::Side& side, void* model, std::vector<Port>& ports,
                        std::vector<Plane>& planes) {
    const bool is_input = &side == &library_->inputs;
    int32_t count = 0;
    RETURN_IF_ERROR(FromHb(side.count(&count, model), "count the model's tensors"));
    for (int32_t i = 0; i < count; ++i) {
      const char* name = nullptr;
      typename Abi::Properties properties[4] =
          {};  // Room to spare, should a newer library write more.
      RETURN_IF_ERROR(FromHb(side.name(&name, model, i), "name a tensor"));
      RETURN_IF_ERROR(FromHb(side.properties(properties, model, i), "describe a tensor"));
      const bool image_plane = is_input && properties[0].strides[0] < 0;
      ASSIGN_OR_RETURN(Port port,
                       Annotate(ReadPort<Abi>(name, properties[0], library_->image_row_alignment),
                                "'", name, "'"));
      if (image_plane && !ports.empty() && AreNv12Planes(ports.back().layout, port.layout)) {
        Port& image = ports.back();
        planes.push_back(
            {properties[0], ports.size() - 1, static_cast<size_t>(image.layout.strides[0])});
        image.name = std::string(absl::StripSuffix(image.name, "_y"));
        image.layout =
            Nv12Layout(1, image.layout.shape[1], image.layout.shape[2], image.layout.strides[1]);
        image.min_bytes = planes.back().offset + port.min_bytes;
        continue;
      }
      port.memory = &memory_;
      port.zero_gaps = is_input;
      planes.push_back({properties[0], ports.size()});
      ports.push_back(std::move(port));
    }
    return absl::OkStatus();
  }

  static std::vector<typename Abi::Tensor> TensorsFor(const std::vector<Plane>& planes,
                                                      std::span<const Value> values) {
    std::vector<typename Abi::Tensor> tensors;
    tensors.reserve(planes.size());
    for (const Plane& plane : planes) {
      tensors.push_back(
          {{BpuMemory<Abi>::BlockOf(std::get<Tensor>(values[plane.port]).buffer(), plane.offset)},
           plane.properties});
    }
    return tensors;
  }

  absl::Status Submit(void*& task, const BpuModel& model, const typename Abi::Tensor* inputs,
                      typename Abi::Tensor* outputs) const {
    if (library_->generation == HbGeneration::kDnn) {
      HbControl control{};
      return FromHb(
          library_->dnn_infer(&task, static_cast<void*>(&outputs), inputs, model.handle, &control),
          "start the task");
    }
    RETURN_IF_ERROR(
        FromHb(library_->ucp_infer(&task, outputs, inputs, model.handle), "create the task"));
    UcpSchedule schedule{};
    return FromHb(library_->ucp_submit(task, &schedule), "submit the task");
  }

  absl::Status Run(const BpuModel& model, std::span<const Value> in, std::span<Value> out) {
    stuck_.Reap();
    // The runtime may read these descriptions for as long as the task lasts.
    auto tensors = std::make_shared<
        std::pair<std::vector<typename Abi::Tensor>, std::vector<typename Abi::Tensor>>>(
        TensorsFor(model.inputs, in), TensorsFor(model.outputs, out));
    void* task = nullptr;
    absl::Status status = Submit(task, model, tensors->first.data(), tensors->second.data());
    if (status.ok()) status = FromHb(library_->wait(task, timeout_ms_), "finish the task");
    if (task != nullptr && absl::IsDeadlineExceeded(status)) {
      std::vector<Value> buffers(in.begin(), in.end());
      buffers.insert(buffers.end(), out.begin(), out.end());
      stuck_.Add({task,
                  std::make_shared<std::pair<PackedHandle, PackedHandle>>(model.packed,
                                                                          std::move(tensors)),
                  std::move(buffers)});
    } else if (task != nullptr) {
      library_->release_task(task);
    }
    return status;
  }

  const std::shared_ptr<const HbLibrary> library_;
  const DeviceInfo info_;
  const int32_t timeout_ms_;
  BpuMemory<Abi> memory_;
  std::map<std::string, std::weak_ptr<void>> files_;
  StuckTasks stuck_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> OpenBpuThrough(const std::string& library,
                                                       const DeviceOptions& options) {
  ASSIGN_OR_RETURN(HbLibrary opened, HbLibrary::Open(library));
  auto shared = std::make_shared<const HbLibrary>(std::move(opened));
  if (shared->generation == HbGeneration::kDnn)
    return std::make_unique<Bpu<DnnAbi>>(std::move(shared), options);
  if (shared->generation == HbGeneration::kUcp8)
    return std::make_unique<Bpu<UcpAbi<8>>>(std::move(shared), options);
  return std::make_unique<Bpu<UcpAbi<10>>>(std::move(shared), options);
}

absl::StatusOr<std::unique_ptr<Device>> OpenBpu(const DeviceOptions& options) {
  return OpenBpuThrough("libdnn.so", options);
}

}  // namespace seam
