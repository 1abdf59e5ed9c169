#include "tests/sdk/horizon/runtime.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <iostream>
#include <iterator>
#include <utility>

namespace seam {

namespace standin {
namespace {

constexpr char kPoison = 0x5b;
constexpr uint64_t kPhysicalMask = 0x5500000000000000;

template <typename T>
void Put(void* base, size_t offset, T value) {
  std::memcpy(static_cast<char*>(base) + offset, static_cast<const void*>(&value), sizeof(T));
}

template <typename T>
T Get(const void* base, size_t offset) {
  T value;
  std::memcpy(static_cast<void*>(&value), static_cast<const char*>(base) + offset, sizeof(T));
  return value;
}

void PutShape(void* base, size_t offset, int max_rank, const std::vector<int64_t>& sizes) {
  for (size_t i = 0; i < sizes.size(); ++i)
    Put(base, offset + 4 * i, static_cast<int32_t>(sizes[i]));
  Put(base, offset + size_t{4} * max_rank, static_cast<int32_t>(sizes.size()));
}

template <typename T>
void PutArray(void* base, size_t offset, const std::vector<T>& items) {
  Put(base, offset, static_cast<int32_t>(items.size()));
  Put(base, offset + 8, items.data());
}

// Each element's place, in row-major order.
std::vector<size_t> Offsets(const std::vector<int64_t>& sizes,
                            const std::vector<int64_t>& strides) {
  std::vector<size_t> offsets = {0};
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    for (const size_t outer : std::exchange(offsets, {})) {
      for (int64_t i = 0; i < sizes[axis]; ++i) offsets.push_back(outer + i * strides[axis]);
    }
  }
  return offsets;
}

int32_t UcpTypeOf(const std::string& type) {
  static const std::map<std::string, int32_t> kTypes = {
      {"s8", 2}, {"u8", 3}, {"s16", 5}, {"f32", 7}, {"s32", 8}, {"s64", 11}, {"bool", 13}};
  return kTypes.at(type);
}

int32_t DnnTypeOf(const std::string& type) {
  if (type == "gray") return 0;
  if (type == "nv12") return 1;
  return 6 + UcpTypeOf(type == "bool" ? "u8" : type);  // It has no bool.
}

int64_t HeightOf(const TensorInfo& image) {
  return image.type == "nv12" ? image.sizes[1] * 2 / 3 : image.sizes[1];
}

// libdnn reports an image by its channels, and not by its bytes.
std::vector<int64_t> PictureShape(const TensorInfo& image) {
  const int64_t channels = image.type == "nv12" ? 3 : 1;
  if (image.layout == kNhwc) return {1, HeightOf(image), image.sizes[2], channels};
  return {1, channels, HeightOf(image), image.sizes[2]};
}

// The inputs that UCP lists for an image. What comes from the resizer may have any size.
std::vector<TensorInfo> PlanesOf(const TensorInfo& image) {
  const int64_t height = HeightOf(image);
  const int64_t width = image.sizes[2];
  std::vector<TensorInfo> planes = {
      {.name = image.name + "_y", .type = image.type, .sizes = {1, height, width, 1}}};
  if (image.type == "nv12") {
    planes.push_back(
        {.name = image.name + "_uv", .type = image.type, .sizes = {1, height / 2, width / 2, 2}});
  }
  if (!image.from_resizer) return planes;
  for (TensorInfo& plane : planes) std::fill_n(&plane.sizes[1], 2, -1);
  planes.push_back(
      {.name = image.name + "_roi", .type = "s32", .sizes = {1, 4}, .aligned = {1, 4}});
  return planes;
}

}  // namespace

int Runtime::Refuse(const std::string& rule, int dnn_code, int ucp_code) {
  violation_ = rule;
  if (std::getenv("SEAM_STANDIN_QUIET") == nullptr)
    std::cerr << "stand-in libdnn: " << rule << '\n';
  return abi_.ucp ? ucp_code : dnn_code;
}

const char* Runtime::Control(const std::string& command) {
  if (command == "handles")
    answer_ = std::to_string(files_.size() + blocks_.size() + tasks_.size());
  if (command == "violation") answer_ = std::exchange(violation_, "");
  if (command == "fail") fail_next_ = true;
  if (command == "hang" || command == "resume") hung_ = command == "hang";
  if (command.starts_with("version"))
    version_ = command == "version" ? abi_.version : command.substr(8);
  return answer_.c_str();
}

int Runtime::Load(void** packed, const char* path) {
  try {
    File file = ReadModelFile(path);
    if (file.march != abi_.march && file.march != "any")
      return Refuse("a model for another march", -6000014, -600004);
    *packed = &files_.emplace_back(std::move(file));
    return 0;
  } catch (const std::exception& error) {
    return Refuse(error.what(), -6000002, -600002);
  }
}

int Runtime::Release(void* packed) {
  for (const Model& model : static_cast<File*>(packed)->models) {
    if (std::ranges::count(tasks_, &model, &Task::model) > 0)
      return Refuse("a model released before its tasks", -6000013, -600003);
    std::erase_if(tensors_, [&](const auto& entry) { return entry.first.first == &model; });
  }
  files_.remove_if([&](const File& file) { return &file == packed; });
  return 0;
}

std::vector<TensorInfo>& Runtime::Tensors(const void* model, bool inputs) {
  const auto [entry, is_new] = tensors_.try_emplace({model, inputs});
  std::vector<TensorInfo>& listed = entry->second;
  if (!is_new) return listed;
  for (const TensorInfo& tensor : inputs ? static_cast<const Model*>(model)->inputs
                                         : static_cast<const Model*>(model)->outputs) {
    if (abi_.ucp && tensor.IsImage()) {
      std::ranges::move(PlanesOf(tensor), std::back_inserter(listed));
    } else {
      listed.push_back(tensor);
    }
  }
  return listed;
}

std::vector<int64_t> Runtime::Strides(const TensorInfo& tensor) const {
  if (tensor.IsImage())
    return abi_.ucp ? std::vector<int64_t>{-1, -1, tensor.sizes[3], 1} : std::vector<int64_t>(4);
  std::vector<int64_t> strides(tensor.sizes.size(), tensor.ElementBytes());
  for (size_t axis = strides.size() - 1; axis-- > 0;)
    strides[axis] = strides[axis + 1] * tensor.aligned[axis + 1];
  return strides;
}

void Runtime::DescribeUcp(void* properties, const TensorInfo& tensor) const {
  const std::vector<int64_t> strides = Strides(tensor);
  const size_t more = size_t{4} * (abi_.max_rank - 8);
  PutShape(properties, 0, abi_.max_rank, tensor.sizes);
  Put(properties, 36 + more, UcpTypeOf(tensor.IsImage() ? "u8" : tensor.type));
  PutArray(properties, 40 + more, tensor.scales);
  PutArray(properties, 56 + more, tensor.zero_points);
  Put<int32_t>(properties, 72 + more, tensor.quantization == "scale" ? 1 : 0);
  Put<int32_t>(properties, 76 + more, tensor.scales.size() == 1 ? -1 : tensor.axis);
  Put<int64_t>(properties, 80 + more, tensor.IsImage() ? -1 : strides[0] * tensor.aligned[0]);
  for (size_t i = 0; i < strides.size(); ++i) Put(properties, 88 + more + 8 * i, strides[i]);
}

void Runtime::DescribeDnn(void* properties, const TensorInfo& tensor) const {
  const std::vector<int64_t> strides = Strides(tensor);
  const bool image = tensor.IsImage();
  PutShape(properties, 0, 8, image ? PictureShape(tensor) : tensor.sizes);
  PutShape(properties, 36, 8, image ? PictureShape(tensor) : tensor.aligned);
  Put(properties, 72, tensor.layout);
  Put(properties, 76, DnnTypeOf(tensor.type));
  if (tensor.quantization == "shift") {
    PutArray(properties, 80, tensor.shifts);
    Put<int32_t>(properties, 128, 1);
  } else if (tensor.quantization == "scale") {
    PutArray(properties, 96, tensor.scales);
    Put<int32_t>(properties, 128, 2);
  }
  PutArray(properties, 112, tensor.narrow_zero_points);
  Put(properties, 132, tensor.axis);
  Put(properties, 136,
      static_cast<int32_t>(image ? tensor.Count() : strides[0] * tensor.aligned[0]));
  for (size_t i = 0; i < strides.size(); ++i)
    Put(properties, 140 + 4 * i, static_cast<int32_t>(strides[i]));
}

int Runtime::Describe(void* properties, const void* model, bool inputs, int index) {
  const TensorInfo& tensor = Tensors(model, inputs).at(index);
  std::memset(properties, 0, PropertiesSize());
  if (abi_.ucp) {
    DescribeUcp(properties, tensor);
  } else {
    DescribeDnn(properties, tensor);
  }
  return 0;
}

// The caller chooses it: in UCP as a stride, and in libdnn as the aligned width.
int64_t Runtime::RowBytesOf(const void* properties, const TensorInfo& image) const {
  if (abi_.ucp) return Get<int64_t>(properties, 96 + size_t{4} * (abi_.max_rank - 8));
  return Get<int32_t>(properties, image.layout == kNhwc ? 44 : 48);
}

int Runtime::Allocate(void* memory, uint64_t size) {
  if (size == 0) return Refuse("an empty allocation");
  Block& block =
      blocks_.emplace_back(std::vector<char>(size, kPoison), std::vector<char>(size, kPoison));
  Put(memory, 0, reinterpret_cast<uint64_t>(block.cpu.data()) ^ kPhysicalMask);
  Put(memory, 8, block.cpu.data());
  abi_.ucp ? Put(memory, 16, size) : Put(memory, 16, static_cast<uint32_t>(size));
  return 0;
}

Runtime::Block* Runtime::FindBlock(const void* memory, size_t* offset) {
  const auto address = Get<uint64_t>(memory, 8);
  const uint64_t size = abi_.ucp ? Get<uint64_t>(memory, 16) : Get<uint32_t>(memory, 16);
  for (Block& block : blocks_) {
    *offset = address - reinterpret_cast<uint64_t>(block.cpu.data());
    if (*offset < block.cpu.size() && size <= block.cpu.size() - *offset &&
        (Get<uint64_t>(memory, 0) ^ kPhysicalMask) == address)
      return &block;
  }
  return nullptr;
}

int Runtime::Flush(const void* memory, int flag) {
  size_t offset = 0;
  Block* block = FindBlock(memory, &offset);
  if (block == nullptr || (flag != 1 && flag != 2))
    return Refuse("memory that is not the allocator's");
  flag == 2 ? std::ranges::copy(block->cpu, block->device.begin())
            : std::ranges::copy(block->device, block->cpu.begin());
  return 0;
}

int Runtime::Free(const void* memory) {
  size_t offset = 0;
  const Block* block = FindBlock(memory, &offset);
  if (block == nullptr) return Refuse("memory that is not the allocator's");
  for (const Task& task : tasks_) {
    if (!task.done && std::ranges::count(task.inputs, block, &Operand::block) +
                              std::ranges::count(task.outputs, block, &Operand::block) >
                          0) {
      return Refuse("memory freed under a running task");
    }
  }
  blocks_.remove_if([&](const Block& other) { return &other == block; });
  return 0;
}

int Runtime::ReadOperands(const void* tensors, const void* model, bool inputs,
                          std::vector<Operand>& operands) {
  const size_t head = abi_.ucp ? 24 : 96;
  // Up to the first pointer, which covers the shapes and the type.
  const size_t compared = abi_.ucp ? 40 : 80;
  for (const TensorInfo& info : Tensors(model, inputs)) {
    const char* tensor =
        static_cast<const char*>(tensors) + operands.size() * (head + PropertiesSize());
    std::string usual(PropertiesSize(), '\0');
    Describe(usual.data(), model, inputs, static_cast<int>(operands.size()));
    Operand& operand =
        operands.emplace_back(Operand{.sizes = info.sizes, .strides = Strides(info)});
    if (info.from_resizer) return Refuse("a resizer's input without a region");
    if (!info.IsImage()) {
      if (std::memcmp(tensor + head, usual.data(), compared) != 0)
        return Refuse("changed tensor properties");
      operand.bytes = operand.strides[0] * info.aligned[0];
    } else {
      const int64_t row = RowBytesOf(tensor + head, info);
      if (row < info.sizes[2] || row % abi_.image_row_alignment != 0)
        return Refuse("an unaligned image row");
      operand.bytes = row * info.sizes[1];
      operand.strides = abi_.ucp ? std::vector<int64_t>{0, row, info.sizes[3], 1}
                                 : std::vector<int64_t>{0, row, 1};
    }
    operand.block = FindBlock(tensor, &operand.offset);
    if (operand.block == nullptr) return Refuse("memory that is not the allocator's");
    if (Get<uint32_t>(tensor, 16) < operand.bytes) return Refuse("a buffer below the aligned size");
    const auto writes_it = [&](const Task& task) {
      return !task.done && std::ranges::count(task.outputs, operand.block, &Operand::block) > 0;
    };
    if (std::ranges::any_of(tasks_, writes_it)) return Refuse("a buffer that is still in flight");
  }
  return 0;
}

int Runtime::CreateTask(void** task, const void* outputs, const void* inputs, const void* model,
                        bool submitted) {
  if (*task != nullptr) return Refuse("a task handle that is not null");
  if (tasks_.size() == 32) return Refuse("more than 32 tasks", -6000009, -200001);
  Task created{.model = static_cast<const Model*>(model), .submitted = submitted};
  if (const int code = ReadOperands(inputs, model, true, created.inputs)) return code;
  if (const int code = ReadOperands(outputs, model, false, created.outputs)) return code;
  if (bpu_microseconds_ != nullptr) {
    // The vendor measures 0.2 ms beside the BPU's time for a classifier's call.
    constexpr std::chrono::microseconds kCpuPhase(100);
    const std::chrono::microseconds on_bpu(std::strtol(bpu_microseconds_, nullptr, 10));
    bpu_free_ = std::max(bpu_free_, std::chrono::steady_clock::now() + kCpuPhase) + on_bpu;
    created.end = bpu_free_ + kCpuPhase;
  }
  *task = &tasks_.emplace_back(std::move(created));
  return 0;
}

std::chrono::steady_clock::time_point Runtime::EndOf(const void* task) {
  const Task* found = FindTask(task);
  return found == nullptr ? std::chrono::steady_clock::time_point() : found->end;
}

Runtime::Task* Runtime::FindTask(const void* handle) {
  const auto found =
      std::ranges::find_if(tasks_, [&](const Task& task) { return &task == handle; });
  return found == tasks_.end() ? nullptr : &*found;
}

int Runtime::Submit(void* task, const void* schedule) {
  Task* found = FindTask(task);
  if (found == nullptr) return Refuse("an unknown task");
  constexpr uint64_t kEachCore = 0xf;
  const int32_t cores = found->model->cores;
  if (cores > 1 && std::popcount(Get<uint64_t>(schedule, 16) & kEachCore) != cores)
    return Refuse("a model for several cores without their mask");
  found->submitted = true;
  return 0;
}

int Runtime::Execute(Task& task) {
  Dense inputs;
  for (size_t i = 0; i < task.inputs.size(); ++i) {
    const Operand& operand = task.inputs[i];
    const TensorInfo& info = Tensors(task.model, true)[i];
    if (info.type != "nv12" || !info.name.ends_with("_uv")) inputs.emplace_back();
    std::string rest(operand.block->device.data() + operand.offset, operand.bytes);
    for (const size_t offset : Offsets(operand.sizes, operand.strides)) {
      inputs.back().append(rest, offset, info.ElementBytes());
      std::fill_n(&rest[offset], info.ElementBytes(), 0);
    }
    if (rest.find_first_not_of('\0') != std::string::npos)
      return Refuse("input padding that is not zero, or not flushed");
  }
  const Dense outputs = task.model->run(std::move(inputs));
  for (size_t i = 0; i < task.outputs.size(); ++i) {
    const Operand& operand = task.outputs[i];
    const size_t size = task.model->outputs[i].ElementBytes();
    char* base = operand.block->device.data() + operand.offset;
    std::fill_n(base, operand.bytes, kPoison);
    size_t next = 0;
    for (const size_t offset : Offsets(operand.sizes, operand.strides))
      next += outputs[i].copy(base + offset, size, next);
  }
  return 0;
}

int Runtime::ExecuteOrRepeat(Task& task) {
  if (bpu_microseconds_ == nullptr) return Execute(task);
  Answer& answer = answers_[task.model];
  if (++answer.runs > 2) {
    for (size_t i = 0; i < task.outputs.size(); ++i)
      std::ranges::copy(answer.blocks[i],
                        task.outputs[i].block->device.data() + task.outputs[i].offset);
    return 0;
  }
  const int code = Execute(task);
  answer.blocks.clear();
  for (const Operand& output : task.outputs) {
    const char* first = output.block->device.data() + output.offset;
    answer.blocks.emplace_back(first, first + output.bytes);
  }
  return code;
}

int Runtime::Wait(void* task, int milliseconds) {
  Task* found = FindTask(task);
  if (found == nullptr || !found->submitted)
    return Refuse("a wait for a task that was not submitted");
  if (found->done) return 0;
  if (hung_ && milliseconds <= 0) return Refuse("a wait without end");
  if (hung_) return abi_.ucp ? -200002 : -6000008;
  found->done = true;
  if (std::exchange(fail_next_, false)) return abi_.ucp ? -200003 : -6000012;
  try {
    return ExecuteOrRepeat(*found);
  } catch (const std::exception& error) {
    return Refuse(error.what(), -6000012, -200003);
  }
}

int Runtime::ReleaseTask(void* task) {
  if (FindTask(task) == nullptr) return Refuse("an unknown task");
  if (hung_ && !FindTask(task)->done)
    return Refuse("a task released while it runs, so that its end cannot be known");
  tasks_.remove_if([&](const Task& other) { return &other == task; });
  return 0;
}

}  // namespace standin

}  // namespace seam
