#include "runtime/pack/convert/calibration.h"

#include <algorithm>
#include <random>
#include <utility>

#include "runtime/batch/merge.h"
#include "runtime/exec/program.h"
#include "runtime/kernels/convert.h"
#include "runtime/kernels/copy.h"
#include "runtime/verify/cases.h"

namespace seam {
namespace {

// A step has run when its first output is written, and its inputs are then their latest values.
class CallRecorder : public Observer {
 public:
  CallRecorder(manifest::Manifest manifest, Calibration& calibration) : calibration_(calibration) {
    ForEachStep(*manifest.mutable_steps(), [&](const manifest::Step& step) {
      if (!step.has_device()) return;
      steps_[step.device().outputs(0).name()] = step;
      for (const manifest::ValueInfo& input : step.device().inputs()) latest_[input.name()] = {};
    });
  }

  bool Wants(const ValueSpec& slot) const override {
    return latest_.contains(slot.name) || steps_.contains(slot.name);
  }

  void Observe(const ValueSpec& slot, std::span<const int64_t> /*trips*/,
               const Value& value) override {
    if (const auto step = steps_.find(slot.name); step != steps_.end()) Record(step->second);
    latest_[slot.name] = std::get<Tensor>(value);
  }

 private:
  // Keeps a fair sample of the calls, since a loop may make any number.
  void Record(const manifest::Step& step) {
    constexpr size_t kMaxCalls = 100;
    std::vector<Tensor> inputs;
    for (const manifest::ValueInfo& input : step.device().inputs())
      inputs.push_back(latest_[input.name()]);
    if (std::ranges::count(inputs, 0, &Tensor::size) > 0) return;
    auto& calls = calibration_.calls[step.name()];
    const size_t place = random_() % ++seen_[step.name()];
    if (calls.size() < kMaxCalls) {
      calls.push_back(std::move(inputs));
    } else if (place < kMaxCalls) {
      calls[place] = std::move(inputs);
    }
  }

  Calibration& calibration_;
  std::map<std::string, manifest::Step> steps_;  // By first output.
  std::map<std::string, Tensor> latest_;
  std::map<std::string, size_t> seen_;
  std::mt19937_64 random_{0};
};

Tensor RepeatTo(Tensor tensor, const Shape& shape) {
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const int64_t copies = (shape[axis] + tensor.shape()[axis] - 1) / tensor.shape()[axis];
    tensor = Concatenate(std::vector<Tensor>(copies, tensor), axis).Narrow(axis, 0, shape[axis]);
  }
  return tensor;
}

}  // namespace

absl::StatusOr<Calibration> Calibration::Collect(const Bundle& bundle,
                                                 std::span<const Path> samples, Device& cpu) {
  Calibration calibration;
  CallRecorder recorder(bundle.manifest(), calibration);
  WorkQueue thread(1);
  manifest::Manifest lenient = bundle.manifest();
  lenient.mutable_batching()->set_oversize_on_cpu(
      true);  // A long sample still shows what values occur.
  ASSIGN_OR_RETURN(const BatchRules rules, BatchRules::Parse(lenient));
  ASSIGN_OR_RETURN(const auto program,
                   Program::Load(bundle, {.cpu = &cpu, .cpu_threads = &thread}));
  for (const Path& path : samples) {
    ASSIGN_OR_RETURN(Case sample, ReadCase(path, rules.interface()));
    ASSIGN_OR_RETURN(const BatchRules::Fit fit,
                     Annotate(rules.Admit(sample.inputs), path.string()));
    for (const auto& [name, value] : sample.inputs) {
      const auto* tensor = std::get_if<Tensor>(&value);
      if (tensor == nullptr || tensor->size() == 0 || !IsFloat(tensor->dtype())) continue;
      const auto [low, high] = std::ranges::minmax(ToNumbers(*tensor));
      auto& range = calibration.input_ranges.try_emplace(name, low, high).first->second;
      range = {std::min(range.first, low), std::max(range.second, high)};
    }
    // Any row may land in any bucket, however small, so each is a sample of its own.
    for (int64_t row = 0; row < fit.rows; ++row) {
      Member member{TakeRows(rules, sample.inputs, row, 1)};
      ASSIGN_OR_RETURN(member.fit, rules.Admit(member.inputs));
      Batch batch = Merge(rules, {{&member}});
      Job job{.inputs = std::move(batch.inputs), .sizes = batch.sizes, .observer = &recorder};
      RETURN_IF_ERROR(Annotate(program->RunAndWait(std::move(job)).status(), path.string()));
    }
  }
  return calibration;
}

absl::StatusOr<std::vector<NamedValues>> Calibration::For(const std::string& step,
                                                          const onnx::GraphProto& graph) const {
  std::vector<NamedValues> fitted;
  for (const std::vector<Tensor>& call : calls.at(step)) {
    NamedValues& values = fitted.emplace_back();
    for (size_t i = 0; i < call.size(); ++i) {
      const auto input =
          std::ranges::find(graph.input(), PortName("input", i), &onnx::ValueInfoProto::name);
      if (input == graph.input().end()) continue;
      Shape shape;
      for (const auto& dim : input->type().tensor_type().shape().dim())
        shape.push_back(dim.dim_value());
      const Tensor tensor =
          Tensor::Allocate(DTypeFromOnnx(input->type().tensor_type().elem_type()), shape);
      RETURN_IF_ERROR(Convert(
          call[i].rank() == 0 ? call[i].Broadcast(shape) : RepeatTo(call[i], shape), tensor));
      values.push_back({input->name(), tensor});
    }
  }
  return fitted;
}

}  // namespace seam
