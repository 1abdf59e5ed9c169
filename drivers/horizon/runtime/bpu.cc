#include "drivers/horizon/runtime/bpu.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "drivers/horizon/common/horizon_bin.pb.h"
#include "drivers/horizon/runtime/bpu_memory.h"
#include "drivers/horizon/runtime/bpu_model.h"
#include "drivers/horizon/runtime/library.h"
#include "runtime/base/mutex.h"

namespace seam {
namespace {

constexpr int kMaxTasks = 32;  // The runtime refuses more.

std::unique_ptr<Memory> MakeBpuMemory(const std::shared_ptr<const HbLibrary>& library) {
  if (library->generation == HbGeneration::kDnn)
    return std::make_unique<BpuMemory<HbMemory<uint32_t>>>(library);
  return std::make_unique<BpuMemory<HbMemory<uint64_t>>>(library);
}

// libhbrt keeps the architecture of the first file that it accepts, and an X5's accepts an Ultra's.
// One such file would make every later load fail. What is no .bin is left to the runtime to judge.
absl::Status CheckMarch(const Path& path, const HorizonChip& chip) {
  if (chip.family == BpuFamily::kNash) return absl::OkStatus();
  SEAM_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  horizon::Bin bin;
  if (!bin.ParseFromString(bytes)) return absl::OkStatus();
  for (const horizon::Bin::Notes& notes : bin.notes()) {
    const auto march = notes.entries().find("MARCH");
    if (march == notes.entries().end() || march->second == chip.march) continue;
    return absl::FailedPreconditionError(absl::StrCat(
        "it is compiled for ", march->second, ", and this device is ", chip.target, ", which runs ",
        chip.march, ". If the board is another, name its target in ", kHorizonTargetVariable));
  }
  return absl::OkStatus();
}

class Bpu : public Device {
 public:
  Bpu(const std::shared_ptr<const HbLibrary>& library, int calls_per_core)
      : info_{.name = "horizon",
              .description = absl::StrCat("BPU through ", library->version),
              .precision = Precision::kInt8,
              .calls_in_flight = std::min(library->chip->cores * calls_per_core, kMaxTasks),
              .target = std::string(library->chip->target)},
        context_{.library = library, .memory = MakeBpuMemory(library)} {}

  const DeviceInfo& info() const override { return info_; }

  absl::StatusOr<std::unique_ptr<Segment>> Load(const SegmentSource& source) override {
    const HbLibrary& library = *context_.library;
    SEAM_ASSIGN_OR_RETURN(PackedHandle packed, OpenFile(source.converted));
    const char** names = nullptr;
    int32_t count = 0;
    SEAM_RETURN_IF_ERROR(
        FromHb(library.model_names(&names, &count, packed.get()), "list the file's models"));
    const std::vector<std::string> known(names, names + count);
    if (source.model.empty() ? count != 1 : std::ranges::count(known, source.model) == 0) {
      return InvalidArgument("it packs the models ", absl::StrJoin(known, ", "),
                             "; name one, as FILE:MODEL");
    }
    const std::string& name = source.model.empty() ? known.front() : source.model;
    void* model = nullptr;
    SEAM_RETURN_IF_ERROR(
        FromHb(library.model_handle(&model, packed.get(), name.c_str()), "open the model"));
    return OpenBpuModel(context_, std::move(packed), model);
  }

 private:
  // The vendor does not say that loading and releasing are safe from several threads.
  absl::StatusOr<PackedHandle> OpenFile(const Path& path) {
    static Mutex loading;
    const MutexLock lock(&loading);
    if (PackedHandle open = files_[IdentityOf(path)].lock()) return open;
    SEAM_RETURN_IF_ERROR(CheckMarch(path, *context_.library->chip));
    void* packed = nullptr;
    const char* name = path.c_str();
    SEAM_RETURN_IF_ERROR(FromHb(context_.library->load(&packed, &name, 1), "load it"));
    PackedHandle handle(packed, [library = context_.library](void* doomed) {
      const MutexLock releasing(&loading);
      library->release(doomed);
    });
    files_[IdentityOf(path)] = handle;
    return handle;
  }

  const DeviceInfo info_;
  std::map<std::string, std::weak_ptr<void>> files_;
  BpuContext context_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> OpenBpuThrough(const std::string& library,
                                                       const DeviceOptions& options) {
  SEAM_ASSIGN_OR_RETURN(HbLibrary opened, HbLibrary::Open(library));
  return std::make_unique<Bpu>(std::make_shared<const HbLibrary>(std::move(opened)),
                               options.calls_per_core);
}

absl::StatusOr<std::unique_ptr<Device>> OpenBpu(const DeviceOptions& options) {
  return OpenBpuThrough("libdnn.so", options);
}

}  // namespace seam
