#include "drivers/cpu/unsigned_weights.h"

#include <string>
#include <unordered_map>
#include <utility>

#include "runtime/graph/ir/builder.h"
#include "runtime/graph/ir/graph.h"

namespace seam {
namespace {

constexpr int kAbsent = -1;
constexpr int kShift = 128;

// Positions among a node's inputs.
struct Operand {
  int values = kAbsent;
  int zero_point = kAbsent;
};

struct IntegerProduct {
  absl::string_view op;
  Operand activations;  // Absent if the operator takes them only as uint8, or makes them so.
  Operand weights;
};

constexpr IntegerProduct kIntegerProducts[] = {
    {"MatMulInteger", {0, 2}, {1, 3}},
    {"MatMulIntegerToFloat", {0, 4}, {1, 5}},
    {"QLinearMatMul", {0, 2}, {3, 5}},
    {"QLinearConv", {0, 2}, {3, 5}},
    {"QGemm", {0, 2}, {3, 5}},
    {"QAttention", {}, {1, 7}},
    {"DynamicQuantizeMatMul", {}, {1, 3}},
    {"DynamicQuantizeLSTM", {}, {1, 9}},
    {"DynamicQuantizeLSTM", {}, {2, 11}},
};

// The element types that a graph states, as ONNX numbers them.
using StatedTypes = std::unordered_map<std::string, int>;

void AddStatedTypes(const Graph& graph, StatedTypes& types) {
  for (const auto* values : {&graph.input(), &graph.value_info()}) {
    for (const auto& value : *values) types[value.name()] = value.type().tensor_type().elem_type();
  }
  for (const auto& constant : graph.initializer()) types[constant.name()] = constant.data_type();
  for (const Node& node : graph.node()) {
    const onnx::AttributeProto* constant = FindAttribute(node, "value");
    if (IsOp(node, {"Constant"}) && constant != nullptr && node.output_size() == 1) {
      types[node.output(0)] = constant->t().data_type();
    }
    if (IsOp(node, {"DynamicQuantizeLinear"}) && node.output_size() == 3) {
      types[node.output(0)] = onnx::TensorProto::UINT8;
      types[node.output(2)] = onnx::TensorProto::UINT8;
    }
  }
}

bool HasType(const Node& node, Operand operand, DType dtype, const StatedTypes& types) {
  for (const int position : {operand.values, operand.zero_point}) {
    if (position >= node.input_size()) continue;
    const auto type = types.find(node.input(position));
    if (type != types.end() && type->second == static_cast<int>(dtype)) return true;
  }
  return false;
}

bool HasMixedSigns(const Node& node, const IntegerProduct& product, const StatedTypes& types) {
  if (node.op_type() != product.op || node.input_size() <= product.weights.values) return false;
  const bool unsigned_activations = product.activations.values == kAbsent ||
                                    HasType(node, product.activations, DType::kUint8, types);
  return unsigned_activations && HasType(node, product.weights, DType::kInt8, types);
}

// An absent input is a zero point of 0.
void ShiftInput(Node& node, int position, Builder& builder) {
  while (node.input_size() <= position) node.add_input();
  if (node.input(position).empty()) {
    node.set_input(position, builder.Scalar(DType::kUint8, kShift));
    return;
  }
  const std::string wide = builder.Cast(node.input(position), DType::kInt32);
  const std::string shifted = builder.Op("Add", {wide, builder.Scalar(DType::kInt32, kShift)});
  node.set_input(position, builder.Cast(shifted, DType::kUint8));
}

bool ShiftWeights(Graph& graph, StatedTypes types, Builder& builder) {
  AddStatedTypes(graph, types);
  bool changed = false;
  for (Node& node : std::exchange(*graph.mutable_node(), {})) {
    for (Graph* inner : Subgraphs(node)) changed |= ShiftWeights(*inner, types, builder);
    for (const IntegerProduct& product : kIntegerProducts) {
      if (!HasMixedSigns(node, product, types)) continue;
      ShiftInput(node, product.weights.values, builder);
      ShiftInput(node, product.weights.zero_point, builder);
      changed = true;
    }
    AppendFragment(std::exchange(builder.fragment(), {}), graph);
    *graph.add_node() = std::move(node);
  }
  return changed;
}

}  // namespace

bool SaturatesMixedSignProducts() {
#ifdef __x86_64__
  return !__builtin_cpu_supports("avx512vnni") && !__builtin_cpu_supports("avxvnni");
#else
  return false;
#endif
}

bool MakeWeightsUnsigned(onnx::ModelProto& model) {
  Builder builder("seam/unsigned_weights", OpsetOf(model));
  return ShiftWeights(*model.mutable_graph(), {}, builder);
}

}  // namespace seam
