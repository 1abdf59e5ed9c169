#include "runtime/pack/convert/specialize.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "runtime/bundle/bundle.h"
#include "runtime/graph/ir/builder.h"
#include "runtime/graph/passes/passes.h"
#include "runtime/graph/shapes/node_view.h"

namespace seam {
namespace {

std::set<std::string> AllReads(const Graph& graph) {
  std::set<std::string> reads;
  for (const Node& node : graph.node()) reads.insert(node.input().begin(), node.input().end());
  return reads;
}

void FixSizes(const AxisSizes& sizes, onnx::ValueInfoProto& value) {
  for (auto& dim : *value.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim()) {
    if (!dim.has_dim_param()) continue;
    if (const auto size = DimExpr::Parse(dim.dim_param())->Evaluate(sizes))
      dim.set_dim_value(*size);
  }
}

// Converters refuse an unused input, and want the outputs' shapes.
onnx::ModelProto Tidied(WorkingGraph working) {
  DropDead(working);
  const std::set<std::string> reads = AllReads(working.graph());
  EraseIf(*working.graph().mutable_input(),
          [&](const auto& input) { return !reads.contains(input.name()); });
  const Analysis analysis = working.Analyze();
  for (auto& output : *working.graph().mutable_output())
    output = analysis.Of(output.name()).ToOnnx(output.name());
  return std::move(working.model);
}

// An export for one row writes that 1 into its shapes. Given a stack, such a Reshape either fails,
// or has been adapted by the converter as it is here. It mixes nothing by itself.
void FreeRowsOfReshapes(onnx::ModelProto& model, Device& cpu) {
  const Analysis analysis = Analysis::OfModel(model, {.cpu = &cpu});
  Builder builder("seam_rows", OpsetOf(model));
  for (Node& node : *model.mutable_graph()->mutable_node()) {
    if (!IsOp(node, {"Reshape"})) continue;
    auto shape = NodeView(node, OpsetOf(model), analysis).ConstantInts(1);
    if (!shape || shape->empty() || shape->front() != 1 || std::ranges::min(*shape) < 1) continue;
    shape->front() = -1;
    node.set_input(1, builder.Ints(*shape));
  }
  for (onnx::TensorProto& shape : builder.fragment().constants)
    *model.mutable_graph()->add_initializer() = std::move(shape);
}

}  // namespace

onnx::ModelProto Specialize(const std::string& segment, const AxisSizes& sizes, Device& cpu) {
  WorkingGraph working{
      .analysis_options = {.cpu = &cpu, .max_folded_elements = kMaxFoldedForConverter}};
  working.model.ParseFromString(segment);
  Graph& graph = working.graph();
  std::map<std::string, std::string> ports;
  const auto make_ports = [&](const char* side, auto& values) {
    size_t count = 0;
    for (onnx::ValueInfoProto& value : values) {
      const std::string port = PortName(side, count++);
      ports[value.name()] = port;
      value.set_name(port);
      FixSizes(sizes, value);
    }
  };
  make_ports("input", *graph.mutable_input());
  make_ports("output", *graph.mutable_output());
  for (Node& node : *graph.mutable_node()) {
    for (auto* names : {node.mutable_input(), node.mutable_output()}) {
      for (std::string& name : *names) name = ports.contains(name) ? ports[name] : name;
    }
  }
  RunPasses(kSimplifyingPasses, working);
  return Tidied(std::move(working));
}

InputShapes ShapesOfInputs(const onnx::GraphProto& graph, const AxisSizes& sizes) {
  InputShapes shapes;
  for (const auto& input : graph.input()) {
    Shape& shape = shapes[input.name()];
    for (const auto& dim : input.type().tensor_type().shape().dim()) {
      shape.push_back(
          dim.has_dim_param()
              ? std::max<int64_t>(DimExpr::Parse(dim.dim_param())->Evaluate(sizes).value_or(1), 1)
              : dim.dim_value());
    }
  }
  return shapes;
}

onnx::ModelProto FirstNodes(const onnx::ModelProto& graph, int count, Device& cpu) {
  WorkingGraph working{.model = graph, .analysis_options = {.cpu = &cpu}};
  working.graph().mutable_node()->DeleteSubrange(count, working.graph().node_size() - count);
  working.graph().clear_output();
  const std::set<std::string> reads = AllReads(working.graph());
  for (const Node& node : working.graph().node()) {
    for (const std::string& output : node.output()) {
      if (!output.empty() && !reads.contains(output))
        working.graph().add_output()->set_name(output);
    }
  }
  return Tidied(std::move(working));
}

bool MixesRows(const onnx::ModelProto& graph, Device& cpu) {
  onnx::ModelProto stacked = graph;
  FreeRowsOfReshapes(stacked, cpu);
  for (auto& input : *stacked.mutable_graph()->mutable_input()) {
    auto& dims = *input.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim();
    if (!dims.empty()) dims[0].set_dim_param("rows");
  }
  return std::ranges::any_of(Analysis::OfModel(stacked, {.cpu = &cpu}).hazards,
                             &Hazard::forbids_merging);
}

}  // namespace seam
