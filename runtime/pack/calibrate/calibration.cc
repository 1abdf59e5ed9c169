#include "runtime/pack/calibrate/calibration.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <random>
#include <ranges>
#include <utility>

#include "runtime/base/check.h"
#include "runtime/cases/cases.h"
#include "runtime/exec/program.h"
#include "runtime/io/image_tensor.h"
#include "runtime/kernels/convert.h"
#include "runtime/kernels/copy.h"
#include "runtime/pack/calibrate/call_sampler.h"
#include "runtime/serve/merge.h"
#include "runtime/serve/model.h"

namespace seam {
namespace {

// A step has run when its first output is written, and its inputs are then their latest values.
class CallRecorder : public Observer {
 public:
  CallRecorder(const CheckedProgram& program, Calibration& calibration)
      : calibration_(calibration) {
    ForEachStep(program.body, [&](const checked::Step& step) {
      const auto* device = std::get_if<checked::DeviceStep>(&step.kind);
      if (device == nullptr) return;
      steps_[device->operands.outputs.front()] = {step.name, device->operands.inputs};
      for (const SlotId input : device->operands.inputs) latest_[input] = {};
    });
  }

  bool Wants(SlotId slot) const override { return latest_.contains(slot) || steps_.contains(slot); }

  absl::StatusOr<std::optional<Tensor>> OnValue(Observation observation) override {
    const auto step = steps_.find(observation.slot);
    if (step != steps_.end()) Record(step->second);
    latest_[observation.slot] = std::get<Tensor>(Present(observation.value));
    return std::nullopt;
  }

 private:
  struct RecordedStep {
    std::string name;
    Slots inputs;
  };

  // Keeps a fair sample of the calls, since a loop may make any number.
  void Record(const RecordedStep& step) {
    constexpr size_t kMaxCalls = 100;
    std::vector<Tensor> inputs;
    inputs.reserve(step.inputs.size());
    for (const SlotId input : step.inputs) inputs.push_back(latest_[input]);
    if (std::ranges::count(inputs, 0, &Tensor::size) > 0) return;
    std::string shapes = step.name;
    for (const Tensor& input : inputs) {
      if (calibration_.by_bucket) shapes += input.Describe();
    }
    Reservoir& reservoir = reservoirs_[shapes];
    auto& calls = calibration_.calls[step.name];
    const size_t place = random_() % ++reservoir.seen;
    if (reservoir.places.size() < kMaxCalls) {
      reservoir.places.push_back(calls.size());
      calls.push_back(std::move(inputs));
    } else if (place < kMaxCalls) {
      calls[reservoir.places[place]] = std::move(inputs);
    }
  }

  struct Reservoir {
    size_t seen = 0;
    std::vector<size_t> places;  // Among the step's calls.
  };

  Calibration& calibration_;
  std::map<SlotId, RecordedStep> steps_;  // By first output.
  std::map<SlotId, Tensor> latest_;
  std::map<std::string, Reservoir> reservoirs_;  // By step, and by shapes if by bucket.
  std::mt19937_64 random_{0};
};

Tensor RepeatTo(Tensor tensor, const Shape& shape) {
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const int64_t copies = (shape[axis] + tensor.shape()[axis] - 1) / tensor.shape()[axis];
    tensor = Concatenate(std::vector<Tensor>(copies, tensor), axis).Narrow(axis, 0, shape[axis]);
  }
  return MakeDense(tensor);
}

// Every combination of the buckets of the axes that are masked.
std::vector<AxisSizes> MaskedBuckets(const BatchRules& rules) {
  std::vector<AxisSizes> combinations(1);
  for (const manifest::PaddedAxis& padded : rules.padded_axes()) {
    const auto buckets = rules.interface().buckets.find(padded.axis());
    if (padded.basis() != manifest::PaddedAxis::MASKS || buckets == rules.interface().buckets.end())
      continue;
    for (const AxisSizes& partial : std::exchange(combinations, {})) {
      for (const int64_t size : buckets->second)
        combinations.emplace_back(partial)[padded.axis()] = size;
    }
  }
  return combinations;
}

// The lengths that a bucket takes, from its longest to its shortest and round again in finer steps.
// What depends on the length, such as the factor of a mean, must be calibrated over them all.
int64_t LengthInBucket(const Interface& interface, const std::string& axis, int64_t bucket,
                       size_t turn) {
  constexpr double kShares[] = {0, 1, 0.5, 0.25, 0.75, 0.125, 0.625, 0.375};
  const std::vector<int64_t>& buckets = interface.buckets.at(axis);
  const auto own = std::ranges::find(buckets, bucket);
  int64_t shortest = own == buckets.begin() ? 1 : *std::prev(own) + 1;
  while (shortest < bucket && !interface.padding_limits.Allow({{axis, shortest}}, {{axis, bucket}}))
    ++shortest;
  const double share = kShares[turn % std::size(kShares)];
  return bucket - std::llround(share * static_cast<double>(bucket - shortest));
}

// A sample as a request of another length. Its padding repeats it, so that no range is stretched by
// what zeros would become there.
Job InBucket(const BatchRules& rules, const BatchMember& member, const AxisSizes& bucket,
             size_t turn) {
  const MergedInputs batch = Merge(rules, {{&member}});
  Job job{.inputs = batch.inputs, .sizes = batch.sizes, .lengths = batch.lengths};
  job.lengths.resize(1);
  AxisSizes unpadded = batch.sizes;
  for (const auto& [axis, size] : bucket) {
    unpadded[axis] = member.key.sizes.at(axis);
    job.sizes[axis] = size;
    job.lengths.front()[axis] = LengthInBucket(rules.interface(), axis, size, turn);
  }
  for (size_t i = 0; i < job.inputs.size(); ++i) {
    const ValueSpec& spec = rules.interface().inputs[i];
    const Tensor tensor = std::get<Tensor>(job.inputs[i].value);
    job.inputs[i].value = RepeatTo(tensor.Crop(spec.ShapeAt(unpadded, tensor.shape())),
                                   spec.ShapeAt(job.sizes, tensor.shape()));
  }
  return job;
}

// A model may reject a sample at another length, as one with a `lengths` input does. Its own run
// has then shown enough.
void RunInEveryBucket(Program& program, const BatchRules& rules, const BatchMember& member,
                      size_t turn, Observer& recorder) {
  const bool is_empty = std::ranges::count(std::views::values(member.key.sizes), 0) > 0;
  if (member.key.growth == RunShapes::Growth::kNone || is_empty) return;
  for (const AxisSizes& bucket : MaskedBuckets(rules)) {
    Job job = InBucket(rules, member, bucket, turn);
    job.observer = &recorder;
    if (rules.interface().padding_limits.Allow(job.TrueSizes(0), job.sizes))
      program.RunAndWait(std::move(job)).IgnoreError();
  }
}

Shape ShapeOf(const onnx::ValueInfoProto& input) {
  Shape shape;
  for (const auto& dim : input.type().tensor_type().shape().dim()) shape.push_back(dim.dim_value());
  return shape;
}

const onnx::ValueInfoProto* FindPort(const onnx::GraphProto& graph, size_t index) {
  const auto input =
      std::ranges::find(graph.input(), PortName("input", index), &onnx::ValueInfoProto::name);
  return input == graph.input().end() ? nullptr : &*input;
}

// How many sizes of a call's inputs are those that the graph takes.
int MatchingSizes(const std::vector<Tensor>& call, const onnx::GraphProto& graph) {
  int count = 0;
  for (size_t i = 0; i < call.size(); ++i) {
    const onnx::ValueInfoProto* input = FindPort(graph, i);
    if (input == nullptr) continue;
    for (int axis = 0; axis < call[i].rank(); ++axis)
      count += call[i].shape()[axis] == ShapeOf(*input)[axis] ? 1 : 0;
  }
  return count;
}

void WidenRanges(const NamedValues& inputs, Calibration& calibration) {
  for (const auto& [name, value] : inputs) {
    const auto* tensor = std::get_if<Tensor>(&value);
    if (tensor == nullptr || tensor->size() == 0 || !IsFloat(tensor->dtype())) continue;
    const auto [low, high] = std::ranges::minmax(ToNumbers(*tensor));
    auto& range = calibration.input_ranges.try_emplace(name, low, high).first->second;
    range = {std::min(range.first, low), std::max(range.second, high)};
  }
}

absl::Status RunInOwnBucket(Program& program, const BatchMember& member, Observer& recorder) {
  MergedInputs merged = Merge(program.definition().rules, {{&member}});
  Job job{.inputs = std::move(merged.inputs),
          .sizes = std::move(merged.sizes),
          .lengths = std::move(merged.lengths),
          .observer = &recorder};
  return program.RunAndWait(std::move(job)).status();
}

// Runs requests through one program, and records what its device steps are given.
class ProgramCalibrator {
 public:
  ProgramCalibrator(Program& program, Calibration& calibration)
      : program_(program),
        rules_(program.definition().rules),
        calibration_(calibration),
        recorder_(program.definition(), calibration) {}

  absl::Status Run(NamedValues inputs) {
    SEAM_ASSIGN_OR_RETURN(const BatchKey key, rules_.Admit(inputs));
    // Any row may land in any bucket, however small, so each is a sample of its own.
    for (int64_t row = 0; row < key.rows; ++row) {
      BatchMember member{TakeRows(rules_, inputs, row, 1)};
      SEAM_ASSIGN_OR_RETURN(member.key, rules_.Admit(member.inputs));
      SEAM_RETURN_IF_ERROR(RunInOwnBucket(program_, member, recorder_));
      if (calibration_.by_bucket) RunInEveryBucket(program_, rules_, member, turn_, recorder_);
      ++turn_;
    }
    return absl::OkStatus();
  }

 private:
  Program& program_;
  const BatchRules& rules_;
  const Calibration& calibration_;
  CallRecorder recorder_;
  size_t turn_ = 0;
};

bool HasMasks(const CheckedProgram& program) {
  return std::ranges::count(program.rules.padded_axes(), manifest::PaddedAxis::MASKS,
                            &manifest::PaddedAxis::basis) > 0;
}

absl::Status CalibrateCallees(const Bundle& bundle, std::span<const Path> samples,
                              const Processors& processors, Calibration& calibration) {
  SEAM_ASSIGN_OR_RETURN(std::unique_ptr<Model> model, Model::Load(bundle, processors));
  const std::shared_ptr<const CheckedManifest> manifest = model->checked();
  const auto sampler = std::make_shared<CallSampler>(*manifest);
  for (const Path& path : samples) {
    SEAM_ASSIGN_OR_RETURN(Case sample, ReadCase(path, model->interface()));
    WidenRanges(sample.inputs, calibration);
    SEAM_RETURN_IF_ERROR(Annotate(
        model->SubmitAndWait({.inputs = std::move(sample.inputs), .observer = sampler}).status(),
        path.string()));
  }
  model.reset();
  for (auto& [index, calls] : sampler->TakeCalls()) {
    SEAM_ASSIGN_OR_RETURN(const auto program, Program::Load(bundle, manifest, index, processors));
    ProgramCalibrator calibrator(*program, calibration);
    for (NamedValues& inputs : calls) SEAM_RETURN_IF_ERROR(calibrator.Run(std::move(inputs)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Calibration> Calibration::Collect(Bundle bundle, std::span<const Path> samples,
                                                 Device& cpu, bool for_each_bucket) {
  // A sample that is longer than the buckets still shows what values occur.
  bundle.manifest().mutable_batching()->set_oversize_on_cpu(true);
  for (manifest::Manifest& callee : *bundle.manifest().mutable_callees())
    callee.mutable_batching()->set_oversize_on_cpu(true);
  WorkQueue thread(1);
  const Processors processors{.cpu = &cpu, .cpu_threads = &thread};
  SEAM_ASSIGN_OR_RETURN(const auto manifest, CheckedManifest::Check(bundle.manifest()));
  Calibration calibration{.by_bucket = for_each_bucket &&
                                       std::ranges::any_of(manifest->programs(), HasMasks)};
  if (!bundle.manifest().callees().empty()) {
    SEAM_RETURN_IF_ERROR(CalibrateCallees(bundle, samples, processors, calibration));
    return calibration;
  }
  SEAM_ASSIGN_OR_RETURN(const auto program, Program::Load(bundle, manifest, 0, processors));
  ProgramCalibrator calibrator(*program, calibration);
  for (const Path& path : samples) {
    SEAM_ASSIGN_OR_RETURN(Case sample, ReadCase(path, program->definition().rules.interface()));
    WidenRanges(sample.inputs, calibration);
    SEAM_RETURN_IF_ERROR(Annotate(calibrator.Run(std::move(sample.inputs)), path.string()));
  }
  return calibration;
}

absl::Status Calibration::CheckImageRanges(const manifest::Manifest& manifest) const {
  for (const manifest::ValueInfo& input : manifest.inputs()) {
    if (!input.has_image() || !input_ranges.contains(input.name())) continue;
    const auto [lowest, highest] = input_ranges.at(input.name());
    const auto [first, last] = RangeOfImage(input.image());
    const double slack = 0.01 * (last - first);
    if (lowest >= first - slack && highest <= last + slack) continue;
    return InvalidArgument("input '", input.name(), "' runs from ", lowest, " to ", highest,
                           " in the samples, but images give only ", first, " to ", last,
                           ". Give the images themselves, or tensors that are normalised as ",
                           Setting::kImageMean, " and ", Setting::kImageDeviation, " say");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<NamedValues>> Calibration::For(const std::string& step,
                                                          const onnx::GraphProto& graph) const {
  std::vector<NamedValues> fitted;
  int best_match = 0;
  for (const std::vector<Tensor>& call : calls.at(step))
    best_match = std::max(best_match, MatchingSizes(call, graph));
  for (const std::vector<Tensor>& call : calls.at(step)) {
    if (by_bucket && MatchingSizes(call, graph) < best_match) continue;
    NamedValues& values = fitted.emplace_back();
    for (size_t i = 0; i < call.size(); ++i) {
      const onnx::ValueInfoProto* input = FindPort(graph, i);
      if (input == nullptr) continue;
      const Shape shape = ShapeOf(*input);
      const Tensor tensor =
          Tensor::Allocate(DTypeFromOnnx(input->type().tensor_type().elem_type()), shape);
      SEAM_RETURN_IF_ERROR(Convert(
          call[i].rank() == 0 ? call[i].Broadcast(shape) : RepeatTo(call[i], shape), tensor));
      values.push_back({input->name(), tensor});
    }
  }
  return fitted;
}

}  // namespace seam
