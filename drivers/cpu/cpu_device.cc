#include "drivers/cpu/cpu_device.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "drivers/cpu/helper_threads.h"
#include "drivers/cpu/ort_value.h"
#include "drivers/cpu/unsigned_weights.h"
#include "onnx/onnx_pb.h"
#include "runtime/kernels/copy.h"

namespace seam {
namespace {

// In place of the runtime's arena, which never gives memory back and knows no limit for one run.
struct BudgetedAllocator : OrtAllocator {
  BudgetedAllocator() : OrtAllocator{} {
    version = ORT_API_VERSION;
    Alloc = Reserve = [](OrtAllocator*, size_t size) { return MemoryBudget::Allocate(size); };
    Free = [](OrtAllocator*, void* bytes) { MemoryBudget::Free(bytes); };
    Info = [](const OrtAllocator* self) -> const OrtMemoryInfo* {
      return static_cast<const BudgetedAllocator*>(self)->host;
    };
  }
  Ort::MemoryInfo host = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
};

constexpr char kEmpty[] = "empty";

// A session without inputs, which gives an empty sequence.
Ort::Session LoadEmptySequence(Ort::Env& environment, DType dtype) {
  onnx::ModelProto model;
  model.set_ir_version(7);
  model.add_opset_import()->set_version(11);
  model.mutable_graph()->add_output()->set_name(kEmpty);
  onnx::NodeProto& node = *model.mutable_graph()->add_node();
  node.set_op_type("SequenceEmpty");
  node.add_output(kEmpty);
  onnx::AttributeProto& type = *node.add_attribute();
  type.set_name("dtype");
  type.set_type(onnx::AttributeProto::INT);
  type.set_i(static_cast<int>(dtype));
  const std::string bytes = model.SerializeAsString();
  Ort::SessionOptions options;
  options.DisablePerSessionThreads();
  return {environment, bytes.data(), bytes.size(), options};
}

Ort::Env NewOrtEnvironment(int threads) {
  Ort::ThreadingOptions pool;
  pool.SetGlobalIntraOpNumThreads(threads).SetGlobalInterOpNumThreads(1);
  // Threads that spin between operators would take the cores from gRPC and from other requests.
  pool.SetGlobalSpinControl(0);
  // Errors come back as statuses, so the runtime's own log would only repeat them.
  Ort::Env environment(pool, ORT_LOGGING_LEVEL_FATAL, "seam");
  static auto* const allocator = new BudgetedAllocator;
  Ort::ThrowOnError(Ort::GetApi().RegisterAllocator(environment, allocator));
  return environment;
}

// ONNX Runtime allows a process one environment, and so one pool.
struct OrtProcess {
  // The first caller says how many threads may work on one call.
  static OrtProcess& Get(int threads = 1) {
    static OrtProcess& process = *new OrtProcess(threads);
    return process;
  }

  explicit OrtProcess(int threads)
      : environment(NewOrtEnvironment(threads)),
        helpers(threads, LoadEmptySequence(environment, DType::kFloat32), kEmpty) {}

  Ort::Env environment;
  HelperThreads helpers;
};

// The runtime's own codes do not tell a bad input from a fault, and a model that loaded fails
// only for its inputs.
absl::Status FromOrtError(const Ort::Exception& error) {
  const absl::string_view message = absl::StripAsciiWhitespace(error.what());
  const bool memory =
      absl::StrContains(message, "Failed to allocate") || absl::StrContains(message, "bad_alloc");
  return memory ? OutOfMemory() : InvalidArgument("ONNX Runtime: ", message);
}

// The C interface cannot make an empty sequence, but an operator can.
Ort::Value EmptySequence(DType dtype) {
  Ort::Session session = LoadEmptySequence(OrtProcess::Get().environment, dtype);
  const char* name = kEmpty;
  return std::move(session.Run(Ort::RunOptions(nullptr), nullptr, nullptr, 0, &name, 1).front());
}

class CpuSegment : public Segment {
 public:
  explicit CpuSegment(Ort::Session session) : session_(std::move(session)) {
    const Ort::AllocatorWithDefaultOptions allocator;
    for (size_t i = 0; i < session_.GetInputCount(); ++i) {
      signature_.inputs.push_back(DescribePort(session_.GetInputNameAllocated(i, allocator).get(),
                                               session_.GetInputTypeInfo(i)));
    }
    for (size_t i = 0; i < session_.GetOutputCount(); ++i) {
      signature_.outputs.push_back(DescribePort(session_.GetOutputNameAllocated(i, allocator).get(),
                                                session_.GetOutputTypeInfo(i)));
    }
    for (const Port& port : signature_.outputs) output_names_.push_back(port.name.c_str());
  }

  const Signature& signature() const override { return signature_; }

  absl::Status Run(std::span<const Value> inputs, std::span<Value> outputs) override {
    try {
      absl::InlinedVector<const char*, 8> names;
      absl::InlinedVector<Ort::Value, 8> values;
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (std::holds_alternative<None>(inputs[i])) continue;
        names.push_back(signature_.inputs[i].name.c_str());
        values.push_back(ToOrt(inputs[i], signature_.inputs[i]));
      }
      std::vector<Ort::Value> results = RunSession(names, values);
      for (size_t i = 0; i < outputs.size(); ++i) {
        outputs[i] = FromOrtValue(std::move(results[i]), signature_.outputs[i]);
        if (auto* tensor = std::get_if<Tensor>(&outputs[i])) KeepLentBytesAlive(inputs, *tensor);
      }
      return absl::OkStatus();
    } catch (const Ort::Exception& error) {
      return FromOrtError(error);
    }
  }

 private:
  std::vector<Ort::Value> RunSession(std::span<const char*> names, std::span<Ort::Value> values) {
    // Holding the helpers back takes some microseconds, which a shorter call would not regain.
    constexpr auto kLongCall = std::chrono::microseconds(500);
    std::optional<HelperThreads::Call> call;
    if (was_long_.load(std::memory_order_relaxed)) call.emplace(OrtProcess::Get().helpers);
    const auto start = std::chrono::steady_clock::now();
    std::vector<Ort::Value> results =
        session_.Run(Ort::RunOptions(nullptr), names.data(), values.data(), values.size(),
                     output_names_.data(), output_names_.size());
    was_long_.store(std::chrono::steady_clock::now() - start > kLongCall,
                    std::memory_order_relaxed);
    return results;
  }

  static Ort::Value ToOrt(const Value& value, const Port& port) {
    if (const auto* tensor = std::get_if<Tensor>(&value)) return ToOrtTensor(*tensor);
    const auto& sequence = std::get<Sequence>(value);
    return sequence.items.empty() ? EmptySequence(port.layout.dtype) : ToOrtSequence(sequence);
  }

  // The runtime may pass an input through as an output, and it does not own those bytes.
  static void KeepLentBytesAlive(std::span<const Value> inputs, Tensor& output) {
    for (const Value& input : inputs) {
      const auto* lent = std::get_if<Tensor>(&input);
      if (lent != nullptr && lent->data() == output.data())
        output = Tensor(output.layout(), lent->buffer());
    }
  }

  Ort::Session session_;
  Signature signature_;
  std::vector<const char*> output_names_;
  std::atomic<bool> was_long_ = false;  // The last call.
};

// Empty if the model needs no change. One that does not parse is left for the runtime to refuse.
std::string WithUnsignedWeights(absl::string_view bytes) {
  onnx::ModelProto model;
  if (!model.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return "";
  return MakeWeightsUnsigned(model) ? model.SerializeAsString() : "";
}

class CpuDevice : public Device {
 public:
  explicit CpuDevice(int threads_per_call) : threads_per_call_(threads_per_call) {}

  const DeviceInfo& info() const override { return info_; }

  absl::StatusOr<std::unique_ptr<Segment>> Load(const SegmentSource& source) override {
    try {
      Ort::Env& environment = OrtProcess::Get().environment;
      Ort::SessionOptions options;
      if (source.throwaway || threads_per_call_ == 1) {
        options.SetIntraOpNumThreads(1);
      } else {
        options.DisablePerSessionThreads();
      }
      options.SetGraphOptimizationLevel(source.throwaway ? ORT_DISABLE_ALL : ORT_ENABLE_ALL);
      options.DisableMemPattern();  // It keeps a plan for every shape ever seen.
      options.DisableCpuMemArena().AddConfigEntry("session.use_env_allocators", "1");
      // A graph holds its weights, and must not name files.
      options.AddConfigEntry("session.model_external_initializers_file_folder_path", "/dev/null");
      if (source.throwaway) options.AddConfigEntry("session.disable_prepacking", "1");
      std::string rewritten;
      if (SaturatesMixedSignProducts()) {
        // The optimiser would otherwise fuse DequantizeLinear and float nodes into such products.
        options.AddConfigEntry("session.disable_quant_qdq", "1");
        rewritten = WithUnsignedWeights(source.onnx);
      }
      const absl::string_view bytes = rewritten.empty() ? source.onnx : rewritten;
      return std::make_unique<CpuSegment>(
          Ort::Session(environment, bytes.data(), bytes.size(), options));
    } catch (const Ort::Exception& error) {
      return FromOrtError(error);
    }
  }

 private:
  const int threads_per_call_;
  const DeviceInfo info_{.name = "cpu", .description = "ONNX Runtime " + Ort::GetVersionString()};
};

}  // namespace

std::unique_ptr<Device> MakeCpuDevice(int threads_per_call) {
  // Microsoft's build stores a device identifier and uploads usage events. Only this stops all of
  // it.
  setenv("ORT_DISABLE_TELEMETRY", "1", /*overwrite=*/0);
  OrtProcess::Get(threads_per_call);
  return std::make_unique<CpuDevice>(threads_per_call);
}

}  // namespace seam
