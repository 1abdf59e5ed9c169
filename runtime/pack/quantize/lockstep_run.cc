#include "runtime/pack/quantize/lockstep_run.h"

#include <memory>

#include "runtime/base/status.h"
#include "runtime/graph/ir/model_file.h"

namespace seam {

LockstepRun::LockstepRun(const SegmentEditor& editor, std::span<const NamedValues> samples)
    : editor_(editor), samples_(samples.size()) {
  for (const onnx::TensorProto& constant : editor.working().graph().initializer())
    constants_[constant.name()] = &constant;
  for (const NamedValues& sample : samples) {
    for (const auto& [name, value] : sample) values_[name].push_back(std::get<Tensor>(value));
  }
}

onnx::ModelProto LockstepRun::ModelOf(const Node& node) const {
  onnx::ModelProto model;
  model.set_ir_version(editor_.working().model.ir_version());
  *model.mutable_opset_import() = editor_.working().model.opset_import();
  Graph& graph = *model.mutable_graph();
  *graph.add_node() = node;
  for (const std::string& input : ReadsOf(node)) {
    if (constants_.contains(input)) {
      *graph.add_initializer() = *constants_.at(input);
    } else {
      *graph.add_input() = InferredType{.dtype = values_.at(input).front().dtype()}.ToOnnx(input);
    }
  }
  for (const std::string& output : node.output()) {
    if (!output.empty()) graph.add_output()->set_name(output);
  }
  return model;
}

absl::Status LockstepRun::Run(const Node& node) {
  const onnx::ModelProto model = ModelOf(node);
  SEAM_ASSIGN_OR_RETURN(const std::unique_ptr<Segment> segment,
                        LoadOnCpu(*editor_.working().analysis_options.cpu, model));
  for (size_t sample = 0; sample < samples_; ++sample) {
    NamedValues inputs;
    for (const onnx::ValueInfoProto& input : model.graph().input())
      inputs.push_back({input.name(), values_.at(input.name())[sample]});
    SEAM_ASSIGN_OR_RETURN(const NamedValues outputs, RunByName(*segment, inputs));
    for (const auto& [name, value] : outputs) values_[name].push_back(std::get<Tensor>(value));
  }
  for (const std::string& input : node.input()) {
    if (!input.empty() && editor_.Readers(input).back() == &node) values_.erase(input);
  }
  return absl::OkStatus();
}

}  // namespace seam
