// libFuzzer's entry to the parsers that Seam has of its own. SEAM_FUZZ names one.
#include <algorithm>
#include <cstdlib>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "drivers/horizon/compiler/outcome.h"
#include "drivers/interface/driver.h"
#include "drivers/registry/registry.h"
#include "proto/conversion.pb.h"
#include "proto/inference.pb.h"
#include "proto/manifest.pb.h"
#include "proto/report.pb.h"
#include "runtime/base/await.h"
#include "runtime/base/work_queue.h"
#include "runtime/bundle/bundle.h"
#include "runtime/bundle/value_spec.h"
#include "runtime/cases/cases.h"
#include "runtime/cases/value_files.h"
#include "runtime/converter/log_pattern.h"
#include "runtime/device/device.h"
#include "runtime/io/npy.h"
#include "runtime/kernels/convert.h"
#include "runtime/serve/model.h"
#include "runtime/tensor/buffer.h"
#include "runtime/tensor/dtype.h"
#include "runtime/tensor/layout.h"
#include "runtime/tensor/value.h"
#include "runtime/verify/verifier.h"
#include "service/core/engine.h"
#include "service/core/repository.h"
#include "service/grpc/server/infer.h"

namespace seam {
namespace {

void FuzzNpy(const std::string& bytes) {
  const Buffer file = AllocateOnHost(bytes.size());
  std::ranges::copy(bytes, reinterpret_cast<char*>(file.data.get()));
  if (const auto tensor = ParseNpy(file); tensor.ok()) SerializeNpy(*tensor).IgnoreError();
}

void FuzzText(const std::string& bytes) {
  const ValueSpec spec{.name = "x", .dtype = DType::kInt32, .shape = {std::nullopt, 2}};
  if (const auto value = ParseLiteral(bytes, spec); value.ok())
    InTypeOf(*value, spec).IgnoreError();
}

// Any segment loads, and gives its first input back.
class MirrorDevice : public Device {
  struct Mirror : Segment {
    const Signature& signature() const override { return ports; }
    absl::Status Run(std::span<const Value> inputs, std::span<Value> outputs) override {
      outputs[0] = inputs[0];
      return absl::OkStatus();
    }
    Port port{.layout = {DType::kFloat32}, .any_rank = true};
    Signature ports{{port}, {port}};
  };

  const DeviceInfo& info() const override { return info_; }
  absl::StatusOr<std::unique_ptr<Segment>> Load(const SegmentSource&) override {
    return std::make_unique<Mirror>();
  }

  DeviceInfo info_{.name = "cpu"};
};

void FuzzManifest(const std::string& bytes) {
  static auto* const device = new MirrorDevice;
  static auto* const threads = new WorkQueue(1);
  const absl::StatusOr<manifest::Manifest> manifest = Bundle::ParseManifest(bytes);
  if (!manifest.ok()) return;
  Bundle bundle("/nonexistent");
  bundle.manifest() = *manifest;
  bundle.AddFile("a.onnx", "");
  const auto model = Model::Load(
      bundle,
      {.cpu = device, .cpu_threads = threads, .limits = {.trips = 20, .request_bytes = 1 << 20}});
  if (!model.ok()) return;
  Case made;
  for (const ValueSpec& input : (*model)->interface().inputs) {
    Shape shape = input.StaticShape();
    std::ranges::replace(shape, -1, 2);
    if (CheckedElementCount(shape).value_or(INT64_MAX) > 1000) return;
    made.inputs.push_back(
        {input.name, FromNumbers(input.dtype, shape, std::vector<double>(ElementCount(shape), 1))});
  }
  report::Criteria criteria;
  criteria.set_against_cpu(true);
  VerifyCase(**model, made, criteria);
}

void FuzzRequest(const std::string& bytes) {
  static Engine* const engine =
      Engine::Create({.threads = 1, .run_limits = {.trips = 20, .request_bytes = 1 << 20}})
          ->release();
  static Repository* const repository =
      Repository::Open(*engine, {{std::getenv("SEAM_FUZZ_MODELS")}})->release();
  inference::ModelInferRequest request;
  const google::protobuf::LogSilencer quiet;
  if (!request.ParseFromString(bytes)) return;
  static const Backend* const backend =
      new Backend{*engine,
                  *repository,
                  *new SequenceTable({}, Clock::Steady()),
                  *new Access(Access::Create("127.0.0.1:0", "", {}, false).value()),
                  *new MemoryPlan(),
                  {1, "streams"}};
  const Exchange exchange;
  Await<InferAnswer>([&](auto done) {
    Infer(*backend, Caller(exchange), request, std::move(done));
  }).Encode();
}

void FuzzLog(const std::string& bytes) {
  onnx::GraphProto graph;
  graph.add_node()->set_name("a");
  graph.add_node()->set_op_type("Pad");
  for (const Driver& driver : AllDrivers()) {
    conversion::Result result;
    BlameNodes(bytes, driver.log_patterns, graph, result);
  }
  conversion::Result result;
  ReadSuccessLog(bytes, result);
}

}  // namespace
}  // namespace seam

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const auto fuzz = std::map<std::string, void (*)(const std::string&)>{
      {"npy", seam::FuzzNpy},
      {"text", seam::FuzzText},
      {"manifest", seam::FuzzManifest},
      {"request", seam::FuzzRequest},
      {"log", seam::FuzzLog}}.at(std::getenv("SEAM_FUZZ"));
  fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
