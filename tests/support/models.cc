#include "tests/support/models.h"

#include <algorithm>
#include <functional>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "drivers/registry/registry.h"
#include "onnx/defs/parser.h"
#include "runtime/graph/ir/model_file.h"
#include "runtime/io/onnx_tensor.h"
#include "runtime/pack/append_post.h"
#include "tests/support/threads.h"

namespace seam {
namespace {

std::string OutlineSteps(const google::protobuf::RepeatedPtrField<report::Plan::Step>& steps) {
  return absl::StrJoin(steps, " ", [](std::string* out, const report::Plan::Step& step) {
    const bool segment = step.kind() == "device" || step.kind() == "cpu";
    absl::StrAppend(out, step.kind(), "(",
                    segment ? absl::StrJoin(step.ops(), " ") : OutlineSteps(step.steps()), ")");
  });
}

}  // namespace

Device& TestCpu() {
  static Device* const cpu = Must(OpenDevice("cpu", {})).release();
  return *cpu;
}

onnx::ModelProto ParseModel(const std::string& graph, int opset) {
  const std::string text =
      graph.starts_with("<")
          ? graph
          : absl::StrCat("<ir_version: 8, opset_import: [\"\" : ", opset, "]> ", graph);
  onnx::ModelProto model;
  // This version of the parser cannot read "" for an input that is left out.
  const std::string readable = absl::StrReplaceAll(text, {{"\"\",", "absent_,"}});
  const auto status = onnx::OnnxParser::Parse(model, readable.c_str());
  if (!status.IsOK()) Must(InvalidArgument(status.ErrorMessage()));
  ForEachGraph(*model.mutable_graph(), [](Graph& inner) {
    for (Node& node : *inner.mutable_node()) {
      for (auto* names : {node.mutable_input(), node.mutable_output()})
        std::ranges::replace(*names, std::string("absent_"), std::string());
    }
  });
  return model;
}

void AddWeights(onnx::ModelProto& model, const std::string& name, const Shape& shape) {
  (*model.mutable_graph()->add_initializer() =
       TensorToProto(Noise(shape, std::hash<std::string>()(name), 0.5)))
      .set_name(name);
}

absl::StatusOr<Packed> PackFor(const std::string& target, const onnx::ModelProto& model,
                               PackOptions options) {
  options.target = Must(FindTarget(target));
  return Pack(model, options, TestCpu());
}

Bundle PackWithPost(const std::string& graph, const std::string& post, const PackOptions& options) {
  Packed packed = Must(PackFor("cpu", ParseModel(graph), options));
  Must(AppendPost(ParseModel(post), TestCpu(), packed));
  return packed.bundle;
}

NamedValues RunUncut(const onnx::ModelProto& model, const NamedValues& inputs) {
  return Must(RunByName(*Must(LoadOnCpu(TestCpu(), model)), inputs));
}

std::string Outline(const report::Plan& plan) { return OutlineSteps(plan.steps()); }

std::vector<absl::StatusOr<Response>> OnCpu::Together(std::vector<Request> requests) {
  HeldThread held(threads);
  std::vector<FutureResponse> futures;
  futures.reserve(requests.size());
  for (Request& request : requests) futures.push_back(SubmitTo(*model, std::move(request)));
  held.Release();
  std::vector<absl::StatusOr<Response>> responses;
  responses.reserve(futures.size());
  for (FutureResponse& future : futures) responses.push_back(future.get());
  return responses;
}

}  // namespace seam
