#include "tests/support/test_device.h"

#include <algorithm>
#include <cstring>
#include <ranges>
#include <utility>

#include "runtime/exec/transfer.h"
#include "runtime/kernels/copy.h"
#include "runtime/pack/convert/specialize.h"

namespace seam {
namespace {

void Scramble(std::span<const std::byte> from, std::byte* to) {
  std::ranges::transform(from, to, [](std::byte byte) { return byte ^ std::byte{0x5a}; });
}

Port DevicePort(const Port& plain, TestDevice& device, float scale) {
  Port port{.name = plain.name, .layout = plain.layout, .memory = &device};
  Layout& layout = port.layout;
  if (layout.shape.empty()) layout.shape = {1};
  if (scale != 0 && layout.dtype == DType::kFloat32) {
    layout.dtype = DType::kInt8;
    layout.quantization = std::make_shared<Quantization>(Quantization{.scales = {scale}});
  }
  Shape aligned = layout.shape;
  aligned.back() = (aligned.back() / 8 + 1) * 8;
  layout.strides = Layout::Dense(layout.dtype, aligned).strides;
  port.min_bytes = Layout::Dense(layout.dtype, aligned).ByteSpan();
  return port;
}

class LateCall : public PendingCall {
 public:
  explicit LateCall(const TestDevice& device) : device_(device) {}

  absl::Status Wait(absl::Duration /*timeout*/) override {
    return absl::DeadlineExceededError("no answer");
  }
  bool HasEnded() override { return !device_.is_late; }

 private:
  const TestDevice& device_;
};

class TestSegment : public Segment {
 public:
  TestSegment(TestDevice& device, std::string file, std::unique_ptr<Segment> inner)
      : device_(device), file_(std::move(file)), inner_(std::move(inner)) {
    for (const Port& port : inner_->signature().inputs)
      signature_.inputs.push_back(DevicePort(port, device, device.scale));
    for (const Port& port : inner_->signature().outputs)
      signature_.outputs.push_back(DevicePort(port, device, 2 * device.scale));
    std::ranges::reverse(signature_.inputs);
  }

  const Signature& signature() const override { return signature_; }

  absl::StatusOr<std::unique_ptr<PendingCall>> Start(std::span<const Value> inputs,
                                                     std::span<Value> outputs) override {
    if (device_.is_late) return std::make_unique<LateCall>(device_);
    return Segment::Start(inputs, outputs);
  }

  absl::Status Run(std::span<const Value> inputs, std::span<Value> outputs) override {
    SEAM_RETURN_IF_ERROR(device_.before_run());
    ++device_.runs;
    std::vector<Value> plain;
    for (size_t i = inputs.size(); i-- > 0;) {
      SEAM_ASSIGN_OR_RETURN(const Tensor stored, Read(inputs[i], signature_.inputs[i]));
      const Layout& wanted = inner_->signature().inputs[plain.size()].layout;
      const Tensor tensor = Tensor::Allocate(wanted.dtype, stored.shape());
      SEAM_RETURN_IF_ERROR(Convert(stored, tensor));
      plain.emplace_back(*tensor.WithUnitAxes(wanted.shape));
    }
    std::vector<Value> results(outputs.size());
    SEAM_RETURN_IF_ERROR(inner_->Run(plain, results));
    device_.tamper(file_, results);
    for (size_t i = 0; i < outputs.size(); ++i) {
      SEAM_ASSIGN_OR_RETURN(const Tensor stored, Read(outputs[i], signature_.outputs[i]));
      std::memset(stored.data(), 0x7f, stored.buffer().size);
      SEAM_ASSIGN_OR_RETURN(const Tensor result,
                            std::get<Tensor>(results[i]).WithUnitAxes(stored.shape()));
      SEAM_RETURN_IF_ERROR(Convert(result, file_ == device_.ignores_alignment
                                               ? Tensor(result.layout(), stored.buffer())
                                               : stored));
      Scramble({stored.data(), stored.buffer().size}, std::get<Tensor>(outputs[i]).data());
    }
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<Tensor> Read(const Value& value, const Port& port) const {
    const auto& tensor = std::get<Tensor>(value);
    if (tensor.buffer().memory != &device_ || tensor.buffer().size < port.min_bytes ||
        tensor.shape() != port.layout.shape || tensor.layout().strides != port.layout.strides ||
        !tensor.layout().SameEncoding(port.layout)) {
      return absl::InternalError(absl::StrCat("'", port.name, "' is not as the signature asks"));
    }
    const Buffer copy = AllocateOnHost(port.min_bytes);
    Scramble({tensor.data(), copy.size}, copy.data.get());
    return Tensor(port.layout, copy);
  }

  TestDevice& device_;
  std::string file_;
  std::unique_ptr<Segment> inner_;
  Signature signature_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Segment>> TestDevice::Load(const SegmentSource& source) {
  SEAM_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(source.converted));
  SEAM_ASSIGN_OR_RETURN(auto inner, TestCpu().Load({.onnx = bytes, .throwaway = true}));
  return std::make_unique<TestSegment>(*this, source.converted.stem(), std::move(inner));
}

absl::StatusOr<Buffer> TestDevice::Allocate(size_t size) {
  ++allocations;
  ++live_buffers;
  const auto free = [this](const std::byte* bytes) {
    delete[] bytes;
    --live_buffers;
  };
  return Buffer{.data = {new std::byte[size](), free}, .size = size, .memory = this};
}

absl::Status TestDevice::Upload(std::span<const std::byte> from, const Buffer& to) {
  ++uploads;
  if (from.size() > to.size) return absl::InternalError("the upload overruns its buffer");
  Scramble(from, to.data.get());
  return absl::OkStatus();
}

absl::Status TestDevice::Download(const Buffer& from, std::span<std::byte> to) {
  ++downloads;
  if (to.size() > from.size) return absl::InternalError("the download overruns its buffer");
  Scramble({from.data.get(), to.size()}, to.data());
  return absl::OkStatus();
}

Bundle TestBoard::Convert(Bundle bundle) const {
  ForEachStep(bundle.manifest(), [&](manifest::Step& step) {
    for (int i = 0; i < step.device().variants_size(); ++i) {
      manifest::Variant& variant = *step.mutable_device()->mutable_variants(i);
      variant.set_file(absl::StrCat(step.name(), "_", i, ".test"));
      bundle.AddFile(variant.file(), Specialize(*Must(bundle.Read(step.device().onnx())),
                                                SizesOf(variant), TestCpu())
                                         .SerializeAsString());
    }
  });
  Must(bundle.Write(folder.path() / "model.seam"));
  return Must(Bundle::Open(folder.path() / "model.seam"));
}

}  // namespace seam
