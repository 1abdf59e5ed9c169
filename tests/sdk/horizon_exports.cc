// The C interface of the stand-in libdnn. It is built once for each generation.
#include <algorithm>
#include <mutex>
#include <thread>

#include "tests/sdk/horizon/runtime.h"

namespace {

using seam::standin::File;
using seam::standin::Model;
using seam::standin::Runtime;

Runtime& TheRuntime() {
  static auto* const runtime =
      new Runtime({STANDIN_UCP != 0, STANDIN_MAX_RANK, STANDIN_VERSION " (stand-in, not a board)",
                   STANDIN_MARCH, STANDIN_ROW_ALIGNMENT});
  return *runtime;
}

// Holds the lock for the rest of the expression.
struct Locked {
  Runtime* operator->() const { return &TheRuntime(); }
  std::lock_guard<std::mutex> lock{TheRuntime().mutex};
};

int Count(int32_t* count, void* model, bool inputs) {
  *count = static_cast<int32_t>(Locked()->Tensors(model, inputs).size());
  return 0;
}

int Name(const char** name, void* model, bool inputs, int index) {
  *name = Locked()->Tensors(model, inputs).at(index).name.c_str();
  return 0;
}

}  // namespace

extern "C" {

const char* StandinControl(const char* command) { return Locked()->Control(command); }

int hbrtSetLogLevel(int32_t level);

const char* hbDNNGetVersion() { return Locked()->version(); }
int hbDNNInitializeFromFiles(void** packed, const char** paths, int32_t /*count*/) {
#if !STANDIN_UCP
  static std::once_flag started;
  std::call_once(started, hbrtSetLogLevel, 0);
#endif
  return Locked()->Load(packed, paths[0]);
}
int hbDNNRelease(void* packed) { return Locked()->Release(packed); }

int hbDNNGetModelNameList(const char*** names, int32_t* count, void* packed) {
  *names = static_cast<File*>(packed)->names.data();
  *count = static_cast<int32_t>(static_cast<File*>(packed)->names.size());
  return 0;
}

int hbDNNGetModelHandle(void** model, void* packed, const char* name) {
  auto& models = static_cast<File*>(packed)->models;
  const auto found = std::ranges::find(models, name, &Model::name);
  if (found == models.end()) return Locked()->Refuse("an unknown model");
  *model = &*found;
  return 0;
}

int hbDNNGetInputCount(int32_t* count, void* model) { return Count(count, model, true); }
int hbDNNGetOutputCount(int32_t* count, void* model) { return Count(count, model, false); }
int hbDNNGetInputName(const char** name, void* model, int32_t index) {
  return Name(name, model, true, index);
}
int hbDNNGetOutputName(const char** name, void* model, int32_t index) {
  return Name(name, model, false, index);
}
int hbDNNGetInputTensorProperties(void* properties, void* model, int32_t index) {
  return Locked()->Describe(properties, model, true, index);
}
int hbDNNGetOutputTensorProperties(void* properties, void* model, int32_t index) {
  return Locked()->Describe(properties, model, false, index);
}

#if STANDIN_UCP
const char* hbUCPGetVersion() { return Locked()->version(); }
const char* hbUCPGetSocName() { return STANDIN_CHIP; }
int hbDNNGetCompileBpuCoreNum(int32_t* cores, void* model) {
  *cores = static_cast<Model*>(model)->cores;
  return 0;
}
int hbUCPMallocCached(void* memory, uint64_t size, int32_t /*device*/) {
  return Locked()->Allocate(memory, size);
}
int hbUCPMemFlush(void* memory, int32_t flag) { return Locked()->Flush(memory, flag); }
int hbUCPFree(void* memory) { return Locked()->Free(memory); }
int hbDNNInferV2(void** task, void* outputs, const void* inputs, void* model) {
  return Locked()->CreateTask(task, outputs, inputs, model, false);
}
int hbUCPSubmitTask(void* task, void* schedule) { return Locked()->Submit(task, schedule); }
int hbUCPWaitTaskDone(void* task, int32_t milliseconds) {
  return Locked()->Wait(task, milliseconds);
}
int hbUCPReleaseTask(void* task) { return Locked()->ReleaseTask(task); }

// UCP has the old names too, over other structures.
int hbDNNInfer() { return Locked()->Refuse("a libdnn 1.x call"); }
int hbDNNWaitTaskDone() { return hbDNNInfer(); }
int hbDNNReleaseTask() { return hbDNNInfer(); }
int hbSysAllocCachedMem() { return hbDNNInfer(); }
int hbSysFlushMem() { return hbDNNInfer(); }
int hbSysFreeMem() { return hbDNNInfer(); }
#else
int hbDNNGetInputSource(int32_t* source, void* model, int32_t index) {
  const seam::standin::TensorInfo& input = static_cast<Model*>(model)->inputs.at(index);
  *source = input.IsImage() ? 2 : 0;  // The pyramid, or plain memory.
  if (input.from_resizer) *source = 1;
  return 0;
}
int hbSysAllocCachedMem(void* memory, uint32_t size) { return Locked()->Allocate(memory, size); }
int hbSysFlushMem(void* memory, int32_t flag) { return Locked()->Flush(memory, flag); }
int hbSysFreeMem(void* memory) { return Locked()->Free(memory); }
int hbDNNInfer(void** task, void* outputs, const void* inputs, void* model, void* /*control*/) {
  return Locked()->CreateTask(task, *static_cast<void**>(outputs), inputs, model, true);
}
int hbDNNWaitTaskDone(void* task, int32_t milliseconds) {
  const auto end = Locked()->EndOf(task);
  std::this_thread::sleep_until(end);
  return Locked()->Wait(task, milliseconds);
}
int hbDNNReleaseTask(void* task) { return Locked()->ReleaseTask(task); }
#endif

#if STANDIN_X3
int hbDNNResize() { return Locked()->Refuse("a resize"); }
#endif
}
