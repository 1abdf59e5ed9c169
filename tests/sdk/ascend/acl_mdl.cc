// Stands in for AscendCL's models. ONNX Runtime computes a graph that atc's stand-in has made round
// and saturate as the chip does.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <map>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tests/sdk/ascend/om_file.h"
#include "tests/sdk/ascend/state.h"

namespace seam::standin {
namespace {

constexpr size_t kAll = -1;

struct IoDims {
  char name[128];
  size_t count;
  int64_t dims[128];
};
struct Table {
  size_t count;
  int64_t values[256];
};
struct DataBuffer {
  void* address;
  size_t size;
};
struct TensorDesc {
  Sizes sizes;
};
struct Dataset {
  std::vector<DataBuffer*> buffers;
  std::map<size_t, TensorDesc> descriptions;
};
struct Loaded {
  OmFile file;
  void* context;
  size_t gear = 0;
  bool running = false;
  std::vector<std::string> output_names;
  std::vector<OmTensor> inputs;  // The file's, and then the hidden ones.
  DataBuffer work_area{};        // Null if the runtime has allocated one for this model alone.
};
struct ModelDesc {
  uint32_t id = 0;
};

AclState& State() { return AclState::Get(); }

std::map<uint32_t, Loaded>& Models() {
  static auto* const models = new std::map<uint32_t, Loaded>;
  return *models;
}

Loaded& ById(uint32_t id) {
  Require(Models().contains(id), 145003, "an unknown model id");
  return Models().at(id);
}

Loaded& InContext(uint32_t id) {
  State().RequireContext();
  Require(ById(id).context == AclState::CurrentContext(), 107004, "a model of another context");
  Require(!ById(id).running, 500002, "a model that is still running");
  return ById(id);
}

Loaded& Described(void* description) {
  return ById(State().Use<ModelDesc>(description, "description").id);
}
Dataset& DatasetOf(void* handle) { return State().Use<Dataset>(handle, "dataset"); }

OmTensor InputOf(const Loaded& model, size_t index) {
  Require(index < model.inputs.size(), 100000, "no such input");
  return model.inputs[index];
}

std::vector<OmTensor> WithHiddenInputs(const OmFile& file) {
  std::vector<OmTensor> inputs = file.inputs;
  if (file.HasGears()) {
    inputs.push_back(
        {"ascend_mbatch_shape_data", 6, "plain", {{std::ssize(file.Settings().front())}}});
  }
  if (inputs.front().form == "dynamic_aipp")
    inputs.push_back({"ascend_dynamic_aipp_data", 2, "plain", {{160}}});
  return inputs;
}

OmFile ReadOm(const char* path) {
  try {
    return OmFile::Read(path);
  } catch (const std::exception& error) {
    throw AclFailure{145002, error.what(), false};
  }
}

// A real one holds the inner tensors. Here it is as large as the first output.
size_t WorkBytes(const OmFile& file) {
  return file.kind == "range" ? 0 : file.outputs.front().LargestBytes();
}

void CountModels() {
  std::set<const void*> areas;
  for (const auto& [id, model] : Models())
    areas.insert(model.work_area.address != nullptr ? model.work_area.address : &model);
  State().counters["models"] = std::ssize(Models());
  State().counters["work areas"] = std::ssize(areas);
}

const OmTensor& OutputOf(const Loaded& model, size_t index) {
  Require(index < model.file.outputs.size(), 100000, "no such output");
  return model.file.outputs[index];
}

void WriteDims(Sizes sizes, IoDims& dims) {
  // Releases differ on a scalar's rank, and so do the two stand-ins.
  if (sizes.empty() && State().device_mode) sizes = {1};
  dims.count = sizes.size();
  std::ranges::copy(sizes, dims.dims);
}

std::byte* DeviceBytes(const DataBuffer& buffer, size_t needed) {
  std::byte* bytes = State().Resolve(buffer.address, buffer.size);
  Require(bytes != nullptr, 145000, "a buffer that is not device memory");
  Require(buffer.size >= needed, 145000, "a buffer that is too small");
  return bytes;
}

int SetGear(uint32_t id, void* dataset, size_t index, const std::string& kind,
            const Sizes& setting) {
  return AclCall([&] {
    Loaded& model = InContext(id);
    Require(model.file.kind == kind, 145012, "a setter of another kind of model");
    Require(index == model.file.inputs.size() && index < DatasetOf(dataset).buffers.size(), 145012,
            "not the gear input");
    const DataBuffer& hidden = *DatasetOf(dataset).buffers[index];
    Require(hidden.address != nullptr, 145011, "a gear input without a buffer");
    const std::vector<Sizes> settings = model.file.Settings();
    Require(setting.size() == settings.front().size(), 145012, "a gear of the wrong length");
    Require(std::ranges::count(settings, setting) > 0, 145013, "no such gear");
    // The setter takes the width of an element from the buffer's length.
    Require(hidden.size == InputOf(model, index).LargestBytes(), 145012,
            "a gear buffer of another length");
    model.gear = std::ranges::find(settings, setting) - settings.begin();
    *DeviceBytes(hidden, InputOf(model, index).LargestBytes()) = static_cast<std::byte>(model.gear);
  });
}

Sizes ShapeInRange(const OmTensor& input, const Dataset& dataset, size_t index) {
  if (input.Declared() == input.shapes.front()) return input.shapes.front();
  Require(dataset.descriptions.contains(index), 100000,
          "a variable input without a tensor description");
  const Sizes& sizes = dataset.descriptions.at(index).sizes;
  Require(std::ranges::count(sizes, 0) == 0, 100000, "an empty tensor");
  if (!std::ranges::equal(input.shapes.front(), sizes, std::less_equal()) ||
      !std::ranges::equal(sizes, input.shapes.back(), std::less_equal())) {
    throw AclFailure{100000, "a shape outside the range", false};
  }
  return sizes;
}

void Execute(Loaded& model, const Dataset& in, Dataset& out, bool may_allocate) {
  model.running = false;
  const OmFile& file = model.file;
  Require(in.buffers.size() == model.inputs.size() && out.buffers.size() == file.outputs.size(),
          145000, "the wrong number of buffers");
  if (model.work_area.address != nullptr) DeviceBytes(model.work_area, WorkBytes(file));
  Require(file.kind == "range" || in.descriptions.empty(), 100000,
          "a tensor description for a model without ranges");
  Require(
      !file.HasGears() || static_cast<size_t>(*DeviceBytes(*in.buffers.back(), 1)) == model.gear,
      145012, "a gear input that no setter filled");
  std::vector<OmValue> inputs;
  for (size_t i = 0; i < file.inputs.size(); ++i) {
    const OmTensor& input = file.inputs[i];
    const Sizes sizes =
        file.kind == "range" ? ShapeInRange(input, in, i) : input.shapes[model.gear];
    const size_t bytes = input.Bytes(sizes);
    inputs.push_back({sizes,
                      {reinterpret_cast<char*>(DeviceBytes(
                           *in.buffers[i], file.kind == "range" ? bytes : input.LargestBytes())),
                       bytes}});
  }
  if (State().failures_to_inject > 0) {
    --State().failures_to_inject;
    throw AclFailure{507011, "an injected AI Core fault", false};
  }
  const Faults& faults = Faults::Get();
  if (++State().counters["runs"] % (faults.fail_every > 0 ? faults.fail_every : INT64_MAX) == 0)
    throw AclFailure{507011, "an injected AI Core fault", false};
  const size_t elements = inputs.front().bytes.size() / file.inputs.front().Bytes({});
  const int64_t rows = inputs.front().sizes.empty() ? 1 : inputs.front().sizes.front();
  const double microseconds = faults.call_microseconds +
                              faults.element_microseconds * static_cast<double>(elements) +
                              faults.row_microseconds * static_cast<double>(rows);
  State().busy_until =
      std::chrono::steady_clock::now() + std::chrono::microseconds(std::lround(microseconds));
  std::vector<OmValue> outputs;
  try {
    outputs = file.run(std::move(inputs));
  } catch (const std::exception& error) {
    throw AclFailure{507011, error.what(), false};
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto& [sizes, bytes] = outputs[i];
    DataBuffer& buffer = *out.buffers[i];
    if (buffer.address == nullptr && file.kind == "range" && may_allocate)
      buffer = {State().Allocate(bytes.size() + 1), bytes.size()};
    std::memcpy(
        DeviceBytes(buffer, file.kind == "range" ? bytes.size() : file.outputs[i].LargestBytes()),
        bytes.data(), bytes.size());
    if (file.kind == "range") out.descriptions[i] = {sizes};
  }
}

int ListSettings(void* description, const std::string& kind, Table& table) {
  return AclCall([&] {
    table.count = 0;
    if (Described(description).file.kind != kind) return;
    for (const Sizes& setting : Described(description).file.Settings())
      std::ranges::copy(setting, table.values + setting.size() * table.count++);
  });
}

}  // namespace

extern "C" {

int aclmdlQuerySize(const char* path, size_t* work_bytes, size_t* weight_bytes) {
  return AclCall([&] {
    *work_bytes = WorkBytes(ReadOm(path));
    *weight_bytes = 0;
  });
}

int aclmdlLoadFromFileWithMem(const char* path, uint32_t* id, void* work, size_t work_bytes,
                              void* /*weights*/, size_t /*weight_bytes*/) {
  return AclCall([&] {
    State().RequireContext();
    Loaded model{.file = ReadOm(path), .context = AclState::CurrentContext()};
    model.inputs = WithHiddenInputs(model.file);
    if (work != nullptr && model.file.kind != "range") {
      model.work_area = {work, work_bytes};
      DeviceBytes(model.work_area, WorkBytes(model.file));
    }
    if (model.file.soc != State().soc)
      throw AclFailure{
          545001, "the model is for " + model.file.soc + ", and the chip is " + State().soc, false};
    Require(model.file.kind != "range" || !State().device_mode, 545001, "a range model on a 310B");
    model.gear = model.file.HasGears() ? model.file.Settings().size() - 1 : 0;
    for (const OmTensor& output : model.file.outputs)
      model.output_names.push_back("/fused:node:0:" + output.name);
    static uint32_t last_id = 0;
    *id = ++last_id;
    ++State().dependents[model.context];
    Models().emplace(*id, std::move(model));
    CountModels();
  });
}

int aclmdlLoadFromFile(const char* path, uint32_t* id) {
  return aclmdlLoadFromFileWithMem(path, id, nullptr, 0, nullptr, 0);
}

int aclmdlUnload(uint32_t id) {
  return AclCall([&] {
    --State().dependents[InContext(id).context];
    Models().erase(id);
    CountModels();
  });
}

void* aclmdlCreateDesc() {
  return AclValue<void*>(nullptr, [] { return State().Track(new ModelDesc, "description"); });
}
int aclmdlDestroyDesc(void* description) {
  return AclCall([&] { State().Destroy<ModelDesc>(description, "description"); });
}
int aclmdlGetDesc(void* description, uint32_t id) {
  return AclCall([&] {
    ById(id);
    State().Use<ModelDesc>(description, "description").id = id;
  });
}

size_t aclmdlGetNumInputs(void* model) {
  return AclValue<size_t>(0, [&] { return Described(model).inputs.size(); });
}
size_t aclmdlGetNumOutputs(void* model) {
  return AclValue<size_t>(0, [&] { return Described(model).file.outputs.size(); });
}
size_t aclmdlGetInputSizeByIndex(void* model, size_t index) {
  return AclValue<size_t>(0, [&] { return InputOf(Described(model), index).LargestBytes(); });
}
size_t aclmdlGetOutputSizeByIndex(void* model, size_t index) {
  return AclValue<size_t>(0, [&] { return OutputOf(Described(model), index).LargestBytes(); });
}
int aclmdlGetInputDataType(void* model, size_t index) {
  return AclValue<int>(-1, [&] { return InputOf(Described(model), index).AclType(); });
}
int aclmdlGetOutputDataType(void* model, size_t index) {
  return AclValue<int>(-1, [&] { return OutputOf(Described(model), index).AclType(); });
}
const char* aclmdlGetInputNameByIndex(void* model, size_t index) {
  return AclValue<const char*>("", [&] { return Described(model).inputs.at(index).name.c_str(); });
}
const char* aclmdlGetOutputNameByIndex(void* model, size_t index) {
  return AclValue<const char*>("", [&] { return Described(model).output_names.at(index).c_str(); });
}

int aclmdlGetInputDimsV2(void* model, size_t index, IoDims* dims) {
  return AclCall([&] { WriteDims(InputOf(Described(model), index).Declared(), *dims); });
}
int aclmdlGetInputDims(void* model, size_t index, IoDims* dims) {
  return AclCall([&] {
    const OmTensor input = InputOf(Described(model), index);
    const Sizes stored = input.Declared();
    WriteDims(input.form == "nv12" ? Sizes{stored[0], stored[1] / 3 * 2, stored[2], 3} : stored,
              *dims);
  });
}
int aclmdlGetInputDimsRange(void* model, size_t index, Table* ranges) {
  return AclCall([&] {
    const OmTensor input = InputOf(Described(model), index);
    ranges->count = Described(model).file.kind == "range" ? input.shapes.front().size() : 0;
    for (size_t i = 0; i < 2 * ranges->count; ++i) ranges->values[i] = input.shapes[i % 2][i / 2];
  });
}
int aclmdlGetOutputDims(void* model, size_t index, IoDims* dims) {
  return AclCall([&] { WriteDims(OutputOf(Described(model), index).Declared(), *dims); });
}
int aclmdlGetCurOutputDims(void* model, size_t index, IoDims* dims) {
  return AclCall([&] {
    Require(Described(model).file.kind != "range", 200001, "current dims of a range model");
    Sizes sizes = OutputOf(Described(model), index).shapes[Described(model).gear];
    // A gear's shapes are stored as text, and a scalar's empty list is read back as a zero.
    if (sizes.empty() && Described(model).file.HasGears()) sizes = {0};
    WriteDims(sizes, *dims);
  });
}

int aclmdlGetDynamicBatch(void* model, Table* batches) {
  return ListSettings(model, "batch", *batches);
}
int aclmdlGetDynamicHW(void* model, size_t /*index*/, Table* sizes) {
  return ListSettings(model, "size", *sizes);
}
int aclmdlGetInputDynamicGearCount(void* model, size_t index, size_t* count) {
  return AclCall([&] {
    Require(index == kAll, 100000, "gears of one input");
    *count = Described(model).file.kind == "dims" ? Described(model).file.Settings().size() : 0;
  });
}
int aclmdlGetInputDynamicDims(void* model, size_t index, IoDims* gears, size_t count) {
  return AclCall([&] {
    const std::vector<Sizes> settings = Described(model).file.Settings();
    Require(index == kAll && count >= settings.size(), 100000, "gears of one input");
    for (const Sizes& setting : settings) WriteDims(setting, *gears++);
  });
}
int aclmdlSetDynamicBatchSize(uint32_t id, void* dataset, size_t index, int64_t batch) {
  return SetGear(id, dataset, index, "batch", {batch});
}
int aclmdlSetDynamicHWSize(uint32_t id, void* dataset, size_t index, int64_t height,
                           int64_t width) {
  return SetGear(id, dataset, index, "size", {height, width});
}
int aclmdlSetInputDynamicDims(uint32_t id, void* dataset, size_t index, const IoDims* dims) {
  return SetGear(id, dataset, index, "dims", {dims->dims, dims->dims + dims->count});
}

void* aclCreateDataBuffer(void* address, size_t size) {
  return AclValue<void*>(nullptr,
                         [&] { return State().Track(new DataBuffer{address, size}, "buffer"); });
}
int aclUpdateDataBuffer(void* buffer, void* address, size_t size) {
  return AclCall([&] { State().Use<DataBuffer>(buffer, "buffer") = {address, size}; });
}
int aclDestroyDataBuffer(void* buffer) {
  return AclCall([&] { State().Destroy<DataBuffer>(buffer, "buffer"); });
}
void* aclGetDataBufferAddr(void* buffer) {
  return AclValue<void*>(nullptr,
                         [&] { return State().Use<DataBuffer>(buffer, "buffer").address; });
}

void* aclmdlCreateDataset() {
  return AclValue<void*>(nullptr, [] { return State().Track(new Dataset, "dataset"); });
}
int aclmdlDestroyDataset(void* dataset) {
  return AclCall([&] { State().Destroy<Dataset>(dataset, "dataset"); });
}
int aclmdlAddDatasetBuffer(void* dataset, void* buffer) {
  return AclCall(
      [&] { DatasetOf(dataset).buffers.push_back(&State().Use<DataBuffer>(buffer, "buffer")); });
}

void* aclCreateTensorDesc(int /*type*/, int rank, const int64_t* sizes, int /*format*/) {
  return AclValue<void*>(
      nullptr, [&] { return State().Track(new TensorDesc{{sizes, sizes + rank}}, "tensor"); });
}
void aclDestroyTensorDesc(void* tensor) {
  AclCall([&] { State().Destroy<TensorDesc>(tensor, "tensor"); });
}
size_t aclGetTensorDescNumDims(void* tensor) {
  return static_cast<TensorDesc*>(tensor)->sizes.size();
}
int aclGetTensorDescDimV2(void* tensor, size_t axis, int64_t* size) {
  *size = static_cast<TensorDesc*>(tensor)->sizes.at(axis);
  return 0;
}
int aclmdlSetDatasetTensorDesc(void* dataset, void* tensor, size_t index) {
  return AclCall(
      [&] { DatasetOf(dataset).descriptions[index] = State().Use<TensorDesc>(tensor, "tensor"); });
}
void* aclmdlGetDatasetTensorDesc(void* dataset, size_t index) {
  return AclValue<void*>(nullptr, [&] {
    return DatasetOf(dataset).descriptions.contains(index) ? &DatasetOf(dataset).descriptions[index]
                                                           : nullptr;
  });
}

int aclmdlExecute(uint32_t id, void* inputs, void* outputs) {
  return AclCall([&] {
    Execute(InContext(id), DatasetOf(inputs), DatasetOf(outputs), /*may_allocate=*/true);
  });
}
int aclmdlExecuteAsync(uint32_t id, void* inputs, void* outputs, void* stream) {
  return AclCall([&] {
    auto& queue = State().Use<AclState::Stream>(stream, "stream").queued;
    void* const area = InContext(id).work_area.address;
    for (const auto& [other_id, other] : Models()) {
      Require(area == nullptr || other.work_area.address != area || !other.running, 500002,
              "a work area that another model is using");
    }
    ById(id).running = true;
    queue.emplace_back(
        [=] { Execute(ById(id), DatasetOf(inputs), DatasetOf(outputs), /*may_allocate=*/false); });
  });
}

}  // extern "C"

}  // namespace seam::standin
