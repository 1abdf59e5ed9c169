// A strict stand-in for the Horizon runtime. It reads and writes the vendor's structures by their
// documented offsets, and refuses whatever a board might punish only now and then.
#ifndef SEAM_TESTS_SDK_HORIZON_RUNTIME_H_
#define SEAM_TESTS_SDK_HORIZON_RUNTIME_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "tests/sdk/horizon/model.h"

namespace seam {

namespace standin {

struct Abi {
  bool ucp;
  int max_rank;
  const char* version;
  const char* march;
  int image_row_alignment;
};

class Runtime {
 public:
  explicit Runtime(const Abi& abi) : abi_(abi), version_(abi.version) {}

  int Load(void** packed, const char* path);
  int Release(void* packed);

  // As this generation lists them: UCP gives an image's planes apart, and a resizer's region too.
  std::vector<TensorInfo>& Tensors(const void* model, bool inputs);
  int Describe(void* properties, const void* model, bool inputs, int index);

  int Allocate(void* memory, uint64_t size);
  int Flush(const void* memory, int flag);
  int Free(const void* memory);

  int CreateTask(void** task, const void* outputs, const void* inputs, const void* model,
                 bool submitted);
  int Submit(void* task, const void* schedule);
  int Wait(void* task, int milliseconds);

  // With SEAM_STANDIN_BPU_MICROSECONDS, a task has the BPU to itself for that long, and a CPU phase
  // before and after it which may overlap another task's. A caller sleeps until this time, without
  // the lock. All of a model's tasks then give the answer of its second, to cost no more than that.
  std::chrono::steady_clock::time_point EndOf(const void* task);
  int ReleaseTask(void* task);

  // For tests: "handles", "fail" (the next task), "hang", "resume", "version TEXT", and
  // "violation", which gives and forgets the last broken rule.
  const char* Control(const std::string& command);

  // Records a broken rule, and returns an error code.
  int Refuse(const std::string& rule, int dnn_code = -6000001, int ucp_code = -100001);

  const char* version() const { return version_.c_str(); }
  std::mutex mutex;

 private:
  // The CPU and the BPU each have their own copy, so a missed flush shows.
  struct Block {
    std::vector<char> cpu;
    std::vector<char> device;
  };

  struct Operand {
    Block* block;
    size_t offset;
    std::vector<int64_t> sizes;
    std::vector<int64_t> strides;
    size_t bytes;
  };

  struct Task {
    const Model* model;
    std::vector<Operand> inputs;
    std::vector<Operand> outputs;
    bool submitted = false;
    bool done = false;
    std::chrono::steady_clock::time_point end;
  };

  struct Answer {
    int runs = 0;
    std::vector<std::vector<char>> blocks;
  };

  size_t PropertiesSize() const { return abi_.ucp && abi_.max_rank == 8 ? 152 : 176; }
  std::vector<int64_t> Strides(const TensorInfo& tensor) const;
  void DescribeUcp(void* properties, const TensorInfo& tensor) const;
  void DescribeDnn(void* properties, const TensorInfo& tensor) const;
  int64_t RowBytesOf(const void* properties, const TensorInfo& image) const;
  Block* FindBlock(const void* memory, size_t* offset);
  Task* FindTask(const void* handle);
  int ReadOperands(const void* tensors, const void* model, bool inputs,
                   std::vector<Operand>& operands);
  int Execute(Task& task);
  int ExecuteOrRepeat(Task& task);

  const Abi abi_;
  std::string version_;
  std::list<File> files_;
  std::map<std::pair<const void*, bool>, std::vector<TensorInfo>> tensors_;
  std::list<Block> blocks_;
  std::list<Task> tasks_;
  const char* const bpu_microseconds_ = std::getenv("SEAM_STANDIN_BPU_MICROSECONDS");
  std::chrono::steady_clock::time_point bpu_free_;
  std::map<const Model*, Answer> answers_;
  bool hung_ = false;
  bool fail_next_ = false;
  std::string violation_;
  std::string answer_;
};

}  // namespace standin

}  // namespace seam

#endif  // SEAM_TESTS_SDK_HORIZON_RUNTIME_H_
