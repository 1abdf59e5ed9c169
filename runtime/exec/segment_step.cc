#include "runtime/exec/segment_step.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "runtime/base/check.h"
#include "runtime/base/status.h"
#include "runtime/io/image_tensor.h"
#include "runtime/kernels/convert.h"

namespace seam {
namespace {

constexpr char kOwnCpu[] = "Seam's CPU";

std::string PlaceOnAccelerator(const checked::DeviceStep& step, const DeviceInfo& device) {
  const int vendor_cpu_nodes = step.variants.back().vendor_cpu_ops_size();
  if (vendor_cpu_nodes == 0) return device.name;
  return absl::StrCat(device.name, ", with ", vendor_cpu_nodes, " nodes on the vendor's CPU");
}

// The shape that an input has in the frame's call.
absl::StatusOr<Shape> ShapeInCall(const Frame& frame, const ValueSpec& spec, const Shape& actual) {
  if (frame.call.variant_sizes == nullptr) return actual;
  if (spec.ShapeAt(frame.job.sizes, actual) != actual)
    return InvalidArgument("expected ", spec.ToString(), ", but got shape ", ShapeToString(actual));
  Shape padded = spec.ShapeAt(*frame.call.variant_sizes, actual);
  if (!std::ranges::equal(actual, padded, std::less_equal()))
    return InvalidArgument(ShapeToString(actual), " cannot be padded to ", ShapeToString(padded));
  return padded;
}

}  // namespace

SegmentStep::SegmentStep(const std::string& name, const checked::Operands& operands,
                         const Processors& processors)
    : operands_(operands),
      cpu_(*processors.cpu),
      times_{.name = name, .place = kOwnCpu, .timeline = processors.timeline},
      fallback_times_{.name = name,
                      .place = absl::StrCat(kOwnCpu, ", for want of a converted shape"),
                      .is_fallback = true,
                      .timeline = processors.timeline} {}

absl::StatusOr<std::shared_ptr<SegmentStep>> SegmentStep::Load(const std::string& name,
                                                               const checked::CpuStep& step,
                                                               const Bundle& bundle,
                                                               const Processors& processors) {
  std::shared_ptr<SegmentStep> loaded(new SegmentStep(name, step.operands, processors));
  {
    const MutexLock lock(&loaded->graph_mutex_);
    loaded->read_graph_ = [&] { return bundle.Read(step.graph_file); };
  }
  SEAM_RETURN_IF_ERROR(loaded->Graph().status());
  return loaded;
}

absl::StatusOr<std::shared_ptr<SegmentStep>> SegmentStep::Load(const std::string& name,
                                                               const checked::DeviceStep& step,
                                                               const PaddingLimits& padding_limits,
                                                               const Bundle& bundle,
                                                               const Processors& processors) {
  std::shared_ptr<SegmentStep> loaded(new SegmentStep(name, step.operands, processors));
  SEAM_ASSIGN_OR_RETURN(loaded->variants_,
                        VariantSet::Load(step, padding_limits, bundle, processors.accelerator));
  if (step.graph_file) {
    const MutexLock lock(&loaded->graph_mutex_);
    loaded->read_graph_ = bundle.Pin(*step.graph_file);
  }
  if (processors.accelerator == nullptr) {
    SEAM_RETURN_IF_ERROR(loaded->Graph().status());
    return loaded;
  }
  loaded->times_.place = PlaceOnAccelerator(step, processors.device_info());
  loaded->times_.accelerated = true;
  return loaded;
}

absl::StatusOr<const BoundSegment*> SegmentStep::Graph() {
  if (graph_is_loaded_) return &graph_;
  const MutexLock lock(&graph_mutex_);
  if (graph_is_loaded_) return &graph_;
  if (read_graph_ == nullptr) return InvalidArgument("it has no ONNX graph to run on the CPU");
  // The weights are no part of the request that happens to need them first.
  const MemoryBudget::Scope uncounted(nullptr);
  SEAM_ASSIGN_OR_RETURN(const auto bytes, read_graph_());
  SEAM_ASSIGN_OR_RETURN(graph_, BoundSegment::Load(cpu_, {.onnx = *bytes}, operands_));
  read_graph_ = nullptr;  // It may hold a second copy of the weights.
  graph_is_loaded_ = true;
  return &graph_;
}

absl::Status SegmentStep::ChooseCallee(Frame& frame) {
  Frame::Call& call = frame.call;
  call.times = &times_;
  call.callee = &graph_;
  call.variant_sizes = nullptr;
  if (variants_.empty()) return absl::OkStatus();

  const VariantSet::Variant* variant =
      frame.job.on_cpu ? nullptr : variants_.SmallestThatFits(frame.job.sizes);
  if (variant != nullptr) {
    ++frame.usage.device_steps;
    call.variant_sizes = variant->up_to ? &frame.job.sizes : &variant->sizes;
    if (variant->converted) call.callee = &*variant->converted;
    return absl::OkStatus();
  }
  ++frame.usage.fallback_steps;
  call.times = &fallback_times_;
  const absl::Status loaded = Graph().status();
  if (loaded.ok()) return absl::OkStatus();
  return Annotate(loaded, "step '", name(), "' has no variant for ",
                  absl::StrJoin(frame.job.sizes, ", ", absl::PairFormatter("=")));
}

absl::StatusOr<Value> SegmentStep::StageInput(Frame& frame, size_t input, const Port& port) const {
  const SlotId slot = operands_.inputs[input];
  const ValueSpec& spec = operands_.input_specs[input];
  const auto staged = frame.staged.find(&port);
  if (staged != frame.staged.end() && staged->second.version == frame.version(slot))
    return staged->second.tensor;

  if (spec.range) {
    SEAM_ASSIGN_OR_RETURN(const Tensor on_host, frame.GetHostTensor(slot));
    SEAM_RETURN_IF_ERROR(CheckRange(on_host, static_cast<double>(spec.range->min),
                                    static_cast<double>(spec.range->max)));
  }
  Tensor ready;
  if (spec.IsNv12ForDevice() && port.layout.dtype != DType::kUint8) {
    SEAM_ASSIGN_OR_RETURN(const Tensor nv12, frame.GetHostTensor(slot));
    const Tensor image = NormalizedFromNv12(nv12, Present(spec.image));
    SEAM_ASSIGN_OR_RETURN(const Shape shape,
                          ShapeInCall(frame, spec.AsCallersSeeIt(), image.shape()));
    SEAM_ASSIGN_OR_RETURN(ready, ToPort(image, shape, port, frame.buffers));
  } else if (const RowParts* parts = frame.FindRowParts(slot)) {
    SEAM_ASSIGN_OR_RETURN(const Shape shape, ShapeInCall(frame, spec, parts->shape));
    return (*frame.job.mirrors)[{this, input}].Update(*parts, shape, port, frame.buffers);
  } else if (const DeferredTensor* deferred = frame.FindDeferred(slot)) {
    SEAM_ASSIGN_OR_RETURN(const Shape shape, ShapeInCall(frame, spec, deferred->shape()));
    SEAM_ASSIGN_OR_RETURN(ready, ToPort(*deferred, shape, port, frame.buffers));
  } else {
    SEAM_ASSIGN_OR_RETURN(Value value, frame.Get(slot));
    const auto* tensor = std::get_if<Tensor>(&value);
    if (tensor == nullptr && (port.sequence || port.optional)) return value;
    if (tensor == nullptr) return InvalidArgument("expected a tensor, but got ", Describe(value));
    SEAM_ASSIGN_OR_RETURN(const Shape shape, ShapeInCall(frame, spec, tensor->shape()));
    SEAM_ASSIGN_OR_RETURN(ready, ToPort(*tensor, shape, port, frame.buffers));
    if (ready.data() == tensor->data()) return ready;
  }
  if (!frame.loops.empty()) frame.staged[&port] = {frame.version(slot), ready};
  return ready;
}

absl::Status SegmentStep::StageArguments(Frame& frame) const {
  Frame::Call& call = frame.call;
  const Signature& signature = call.callee->signature();
  call.inputs.resize(signature.inputs.size());
  for (size_t i = 0; i < operands_.inputs.size(); ++i) {
    const std::optional<size_t> port = call.callee->input_ports[i];
    if (!port) continue;
    SEAM_ASSIGN_OR_RETURN(call.inputs[*port],
                          Annotate(StageInput(frame, i, signature.inputs[*port]), "input '",
                                   operands_.input_specs[i].original_name, "'"));
  }
  call.outputs.resize(signature.outputs.size());
  for (size_t port = 0; port < signature.outputs.size(); ++port) {
    if (!signature.outputs[port].needs_buffer()) continue;
    SEAM_ASSIGN_OR_RETURN(call.outputs[port], AllocateFor(signature.outputs[port], frame.buffers));
  }
  return absl::OkStatus();
}

absl::Status SegmentStep::Start(Frame& frame) {
  SEAM_RETURN_IF_ERROR(frame.CheckInterrupted());
  SEAM_RETURN_IF_ERROR(ChooseCallee(frame));
  Frame::Call& call = frame.call;
  const absl::Time start = absl::Now();
  SEAM_RETURN_IF_ERROR(StageArguments(frame));
  const absl::Time staged = absl::Now();
  call.times->copy_nanoseconds += absl::ToInt64Nanoseconds(staged - start);
  if (call.callee != &graph_) {
    call.awaits_accelerator = true;
    return absl::OkStatus();
  }
  const absl::Status status = graph_.segment->Run(call.inputs, call.outputs);
  call.times->AddCall(staged, absl::Now());
  return Annotate(status, "step '", name(), "'");
}

absl::Status SegmentStep::Finish(Frame& frame) const {
  Frame::Call& call = frame.call;
  call.inputs.clear();
  for (size_t i = 0; i < operands_.outputs.size(); ++i) {
    const ValueSpec& spec = operands_.output_specs[i];
    Value value = std::move(call.outputs[call.callee->output_ports[i]]);
    const auto* tensor = std::get_if<Tensor>(&value);
    if (tensor != nullptr && call.variant_sizes != nullptr) {
      // Runtimes add axes of size one to outputs of low rank.
      const Shape padded = spec.ShapeAt(*call.variant_sizes, tensor->shape());
      SEAM_ASSIGN_OR_RETURN(const Tensor logical, Annotate(tensor->WithUnitAxes(padded), "output '",
                                                           spec.original_name, "'"));
      SEAM_ASSIGN_OR_RETURN(value, CropTo(logical, spec, frame.job.sizes));
    }
    SEAM_RETURN_IF_ERROR(frame.Set(operands_.outputs[i], std::move(value)));
  }
  call.outputs.clear();
  return absl::OkStatus();
}

}  // namespace seam
