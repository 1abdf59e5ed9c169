#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "runtime/base/check.h"
#include "runtime/graph/expand/expand.h"
#include "runtime/graph/expand/quantized_operators.h"
#include "runtime/graph/ir/model_file.h"
#include "runtime/graph/passes/passes.h"
#include "runtime/graph/passes/replace_nodes.h"
#include "runtime/graph/shapes/ort_inference.h"

namespace seam {
namespace {

// These give the same whether their first input is dequantised before or after them.
constexpr absl::string_view kCommutingOperators =
    "DepthToSpace Expand Flatten Gather GatherElements Identity MaxPool Reshape Resize Slice "
    "SpaceToDepth Split Squeeze Tile Transpose Unsqueeze";

std::optional<std::pair<double, double>> RangeOf(DType dtype) {
  if (dtype == DType::kUint8) return {{0, UINT8_MAX}};
  if (dtype == DType::kInt8) return {{INT8_MIN, INT8_MAX}};
  if (dtype == DType::kUint16) return {{0, UINT16_MAX}};
  if (dtype == DType::kInt16) return {{INT16_MIN, INT16_MAX}};
  return std::nullopt;
}

// Writes the real values that one DequantizeLinear stands for.
class RealValueWriter {
 public:
  RealValueWriter(const NodeView& dequantize, const Analysis& analysis, const Producers& producers,
                  OrtInference& ort, Builder& builder)
      : dequantize_(dequantize),
        analysis_(analysis),
        producers_(producers),
        ort_(ort),
        builder_(builder),
        has_one_scale_(dequantize.In(1).shape && CountOf(dequantize.In(1).extents()) == 1) {}

  std::optional<std::string> Write() {
    if (std::optional<std::string> real = RealOf(dequantize_.Input(0))) return real;
    if (!has_one_scale_ || !RangeOf(dequantize_.In(0).dtype)) return std::nullopt;
    // The integers come from outside, as a picture's pixels do.
    const DType dtype = dequantize_.In(1).dtype;
    std::string steps = builder_.Cast(dequantize_.Input(0), dtype);
    if (dequantize_.Has(2))
      steps = builder_.Op("Sub", {steps, builder_.Cast(AsScalar(dequantize_.Input(2)), dtype)});
    return builder_.Op("Mul", {steps, AsScalar(dequantize_.Input(1))});
  }

 private:
  std::string AsScalar(const std::string& x) { return builder_.Reshape(x, {}); }

  std::optional<std::string> RealOf(const std::string& quantized) {
    if (analysis_.Of(quantized).IsConstant()) return OfConstant(quantized);
    if (const Node* dynamic = producers_.Find(quantized, "DynamicQuantizeLinear")) {
      if (dynamic->output(1) != dequantize_.Input(1) || dynamic->output(2) != dequantize_.Input(2))
        return std::nullopt;
      return dynamic->input(0);
    }
    if (const Node* quantize = producers_.Find(quantized, "QuantizeLinear"))
      return OfActivation(NodeView(*quantize, dequantize_.opset(), analysis_));
    const Node* move = producers_.Find(quantized, kCommutingOperators);
    if (move == nullptr || !has_one_scale_) return std::nullopt;
    const std::optional<std::string> moved = RealOf(move->input(0));
    if (!moved) return std::nullopt;
    std::vector<std::string> inputs(move->input().begin(), move->input().end());
    inputs.front() = *moved;
    const auto output = std::ranges::find(move->output(), quantized) - move->output().begin();
    return builder_.Copy(*move, inputs)[output];
  }

  std::optional<std::string> OfConstant(const std::string& quantized) {
    Node node = dequantize_.node();
    node.set_input(0, quantized);
    const std::optional<NamedValues> real = ort_.Evaluate(node);
    if (!real) return std::nullopt;
    return builder_.Constant(std::get<Tensor>(real->front().value));
  }

  // A quantiser leaves out a Relu or a Clip that the range makes needless, so the range must stay.
  std::optional<std::string> OfActivation(const NodeView& quantize) {
    const auto agree_on = [&](int input) {
      return quantize.Input(input) == dequantize_.Input(input) ||
             (quantize.ConstantNumbers(input) &&
              quantize.ConstantNumbers(input) == dequantize_.ConstantNumbers(input));
    };
    if (!agree_on(1) || !agree_on(2)) return std::nullopt;
    const auto range = RangeOf(quantize.Has(2) ? quantize.In(2).dtype : quantize.Out().dtype);
    const std::optional<std::vector<double>> scale = quantize.ConstantNumbers(1);
    const std::optional<std::vector<double>> zero_point = quantize.ConstantNumbers(2);
    // Only weights have several scales, and those are chosen to hold them.
    if (!range || !scale || !zero_point || !has_one_scale_) return quantize.Input(0);
    const double zero = zero_point->empty() ? 0 : zero_point->front();
    const auto bound = [&](double steps) {
      return builder_.Scalar(quantize.In(1).dtype, (steps - zero) * scale->front());
    };
    return builder_.Op("Clip", {quantize.Input(0), bound(range->first), bound(range->second)});
  }

  const NodeView& dequantize_;
  const Analysis& analysis_;
  const Producers& producers_;
  OrtInference& ort_;
  Builder& builder_;
  const bool has_one_scale_;
};

// In float32, a weight of four bits takes eight times its room.
bool FitsAsFloats(const onnx::ModelProto& model) {
  uintmax_t growth = 4;
  ForEachNode(model.graph(), [&](const Node& node) {
    if (node.op_type() == "MatMulNBits") growth = 8;
  });
  uintmax_t bytes = 0;
  for (const onnx::TensorProto& constant : model.graph().initializer()) {
    const DType dtype = DTypeFromOnnx(constant.data_type());
    if (dtype == DType::kUnknown) {
      bytes += constant.ByteSizeLong() * 8;
    } else {
      bytes += constant.ByteSizeLong() * (SizeOf(dtype) == 1 ? growth : 1);
    }
  }
  return bytes < kMaxModelBytes;
}

// The runtime's domain has the same two operators, for types that old opsets lack.
void UseStandardPairs(Graph& graph) {
  for (Node& node : *graph.mutable_node()) {
    if (node.domain() == kRuntimeDomain &&
        IsOneOf(node.op_type(), {"DequantizeLinear", "QuantizeLinear"}))
      node.clear_domain();
  }
}

void ExpandQuantizedOperators(WorkingGraph& working) {
  const Analysis analysis = working.Analyze();
  const Producers producers(working.graph());
  ReplaceNodes(working, analysis, [&](const NodeView& node, Builder& builder) {
    return Replacement{ExpandQuantizedOperator(node, analysis, producers, builder)};
  });
}

void RemovePairs(WorkingGraph& working) {
  constexpr int kOpsetWithAllTypes = 21;
  onnx::ModelProto header;
  header.set_ir_version(std::max<int64_t>(working.model.ir_version(), onnx::IR_VERSION));
  header.add_opset_import()->set_version(std::max(working.opset(), kOpsetWithAllTypes));
  const Analysis analysis = working.Analyze();
  const Producers producers(working.graph());
  OrtInference ort(header, analysis);
  ReplaceNodes(working, analysis,
               [&](const NodeView& node, Builder& builder) -> std::optional<Replacement> {
                 if (!IsOp(node.node(), {"DequantizeLinear"})) return std::nullopt;
                 const std::optional<std::string> real =
                     RealValueWriter(node, analysis, producers, ort, builder).Write();
                 return Replacement{{real.value_or("")}};
               });
}

}  // namespace

bool Dequantize(WorkingGraph& working) {
  bool is_quantized = false;
  ForEachNode(working.graph(),
              [&](const Node& node) { is_quantized |= IsQuantizedOperator(node); });
  if (!is_quantized || !FitsAsFloats(working.model)) return false;
  const int before = working.replacements;
  ForEachGraph(working.graph(), UseStandardPairs);
  ExpandQuantizedOperators(working);
  RemovePairs(working);
  DropDead(working);
  return working.replacements > before;
}

}  // namespace seam
