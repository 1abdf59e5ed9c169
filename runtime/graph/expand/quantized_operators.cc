// Each operator on quantised tensors as the float operator between DequantizeLinear and
// QuantizeLinear.
#include "runtime/graph/expand/quantized_operators.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include "runtime/base/check.h"
#include "runtime/io/onnx_tensor.h"
#include "runtime/kernels/convert.h"

namespace seam {
namespace {

using Results = Expansion::Results;

// The scale and the zero point may have one element for each position along `axis`.
std::string Dequantized(Builder& b, const std::string& x, const std::string& scale,
                        const std::string& zero_point, int64_t axis = 1) {
  return b.Op("DequantizeLinear", {x, scale, zero_point}, {IntAttribute("axis", axis)});
}

// Of an input that its scale and its zero point follow.
std::string RealInput(const NodeView& n, Builder& b, int input, int64_t axis = 1) {
  return Dequantized(b, n.Input(input), n.Input(input + 1), n.Input(input + 2), axis);
}

std::string Quantized(const NodeView& n, Builder& b, const std::string& x, int scale_input) {
  std::string zero_point = n.Input(scale_input + 1);
  if (zero_point.empty()) zero_point = b.Scalar(n.In(0).dtype, 0);
  return b.Op("QuantizeLinear", {x, n.Input(scale_input), zero_point});
}

// A bias counts in steps of the input's scale times the weights'.
std::string RealBias(const NodeView& n, Builder& b, int input, int input_scale, int weights_scale) {
  if (!n.Has(input)) return "";
  const std::string step = b.Op("Mul", {n.Input(input_scale), n.Input(weights_scale)});
  return b.Op("Mul", {b.Cast(n.Input(input), DType::kFloat32), step});
}

std::string AsFloatOperator(const NodeView& n, Builder& b, const std::string& op,
                            std::vector<std::string> inputs) {
  Node plain = n.node();
  plain.set_op_type(op);
  for (const char* attribute : {"channels_last", "opset"}) RemoveAttribute(plain, attribute);
  if (inputs.back().empty()) inputs.pop_back();
  return b.Copy(plain, inputs).front();
}

Results QLinearConv(const NodeView& n, Builder& b) {
  const std::string y = AsFloatOperator(
      n, b, "Conv", {RealInput(n, b, 0), RealInput(n, b, 3, 0), RealBias(n, b, 8, 1, 4)});
  return {Quantized(n, b, y, 6)};
}

Results QLinearMatMul(const NodeView& n, Builder& b) {
  if (n.Rank(1) > 1 || n.Rank(4) > 1) return {};
  return {Quantized(n, b, b.Op("MatMul", {RealInput(n, b, 0), RealInput(n, b, 3, -1)}), 6)};
}

Results QGemm(const NodeView& n, Builder& b) {
  std::string bias = RealBias(n, b, 6, 1, 4);
  if (n.Has(6)) bias = b.Op("Mul", {bias, b.Scalar(DType::kFloat32, n.Float("alpha", 1))});
  const int64_t columns = n.Int("transB", 0) != 0 ? 0 : 1;
  const std::string y =
      AsFloatOperator(n, b, "Gemm", {RealInput(n, b, 0), RealInput(n, b, 3, columns), bias});
  return {n.Has(7) ? Quantized(n, b, y, 7) : y};
}

// The operator whose name follows "QLinear", on one input or two.
Results QLinearElementwise(const NodeView& n, Builder& b) {
  if (n.Int("channels_last", 0) != 0) return {};
  std::vector<std::string> inputs = {RealInput(n, b, 0)};
  if (IsOneOf(n.op(), {"QLinearAdd", "QLinearMul"})) inputs.push_back(RealInput(n, b, 3));
  const std::string y = AsFloatOperator(n, b, n.op().substr(std::strlen("QLinear")), inputs);
  return {Quantized(n, b, y, 3 * static_cast<int>(inputs.size()))};
}

Results QLinearConcat(const NodeView& n, Builder& b) {
  std::vector<std::string> parts;
  for (int input = 2; input < n.inputs(); input += 3) parts.push_back(RealInput(n, b, input));
  return {Quantized(n, b, AsFloatOperator(n, b, "Concat", parts), 0)};
}

Results DynamicQuantizeMatMul(const NodeView& n, Builder& b) {
  const std::string y = b.Op("MatMul", {n.Input(0), RealInput(n, b, 1, -1)});
  return {n.Has(4) ? b.Op("Add", {y, n.Input(4)}) : y};
}

Results MatMulIntegerToFloat(const NodeView& n, Builder& b) {
  const std::string y = b.Op("MatMul", {Dequantized(b, n.Input(0), n.Input(2), n.Input(4)),
                                        Dequantized(b, n.Input(1), n.Input(3), n.Input(5), -1)});
  return {n.Has(6) ? b.Op("Add", {y, n.Input(6)}) : y};
}

Results QAttention(const NodeView& n, Builder& b) {
  const std::string x = Dequantized(b, n.Input(0), n.Input(3), n.Input(6));
  const std::string weights = Dequantized(b, n.Input(1), n.Input(4), n.Input(7), -1);
  Node plain = n.node();
  plain.set_op_type("Attention");
  Results results = b.Copy(plain, {x, weights, n.Input(2), n.Input(5), n.Input(8)});
  b.fragment().nodes.back().set_domain(std::string(kRuntimeDomain));
  return results;
}

// Its weights are [directions, input, gates], with a scale for each direction or each gate.
Results DynamicQuantizeLstm(const NodeView& n, Builder& b) {
  constexpr int kFirstScale = 8;
  std::vector<std::string> inputs(kFirstScale);
  for (int input = 0; input < kFirstScale; ++input) inputs[input] = n.Input(input);
  for (const int weights : {1, 2}) {
    const int scale = kFirstScale + 2 * (weights - 1);
    const auto parameter = [&](int input) {
      return b.Reshape(b.Cast(n.Input(input), DType::kFloat32), {{0, -1, 1}});
    };
    const std::string steps = b.Transpose(b.Cast(n.Input(weights), DType::kFloat32), {{0, 2, 1}});
    inputs[weights] = b.Op("Mul", {b.Op("Sub", {steps, parameter(scale + 1)}), parameter(scale)});
  }
  Node plain = n.node();
  plain.set_op_type("LSTM");
  return b.Copy(plain, inputs);
}

// One of the numbers of `bits` bits that are packed into these bytes, lowest first.
int Unpack(absl::string_view bytes, int64_t index, int64_t bits) {
  const auto byte = static_cast<uint8_t>(bytes.at(index * bits / 8));
  return byte >> (index * bits % 8) & ((1 << bits) - 1);
}

// Each column's weights lie together, in blocks that have a scale and a zero point each.
Results MatMulNBits(const NodeView& n, Builder& b) {
  enum Input : uint8_t { kInput, kWeights, kScales, kZeroPoints, kGroups, kBias };
  const int64_t rows = n.Int("K", 0);
  const int64_t columns = n.Int("N", 0);
  const int64_t bits = n.Int("bits", 4);
  const int64_t block = n.Int("block_size", 0);
  const std::optional<std::vector<double>> scales = n.ConstantNumbers(kScales);
  const std::optional<std::vector<double>> zero_points = n.ConstantNumbers(kZeroPoints);
  if (n.In(kWeights).constant == nullptr || !scales || !zero_points || n.Has(kGroups) ||
      block < 1 || bits < 1 || 8 % bits != 0 || n.Int("weight_prepacked", 0) != 0)
    return {};
  const int64_t blocks = (rows + block - 1) / block;
  const Tensor packed = TensorFromProto(*n.In(kWeights).constant).value();
  const bool has_packed_zero_points = n.In(kZeroPoints).dtype == DType::kUint8;
  const Tensor zero_bytes = FromNumbers(DType::kUint8, {std::ssize(*zero_points)}, *zero_points);
  const auto zero_point = [&](int64_t column, int64_t index) -> double {
    if (!n.Has(kZeroPoints)) return 1 << (bits - 1);
    if (!has_packed_zero_points) return zero_points->at(column * blocks + index);
    const int64_t bytes_per_column = (blocks * bits + 7) / 8;
    return Unpack(zero_bytes.bytes(), column * bytes_per_column * 8 / bits + index, bits);
  };
  const Tensor weights = Tensor::Allocate(DType::kFloat32, {rows, columns});
  for (int64_t column = 0; column < columns; ++column) {
    for (int64_t row = 0; row < rows; ++row) {
      const int step = Unpack(packed.bytes(), column * blocks * block + row, bits);
      weights.elements<float>()[row * columns + column] = static_cast<float>(
          (step - zero_point(column, row / block)) * scales->at(column * blocks + row / block));
    }
  }
  const std::string y =
      b.Op("MatMul", {n.Input(kInput), b.Cast(b.Constant(weights), n.In(kScales).dtype)});
  return {n.Has(kBias) ? b.Op("Add", {y, n.Input(kBias)}) : y};
}

constexpr Expansion kQuantizedExpansions[] = {
    {"", "QLinearConv", QLinearConv},
    {"", "QLinearMatMul", QLinearMatMul},
    {kRuntimeDomain, "DynamicQuantizeLSTM", DynamicQuantizeLstm},
    {kRuntimeDomain, "DynamicQuantizeMatMul", DynamicQuantizeMatMul},
    {kRuntimeDomain, "MatMulIntegerToFloat", MatMulIntegerToFloat},
    {kRuntimeDomain, "MatMulNBits", MatMulNBits},
    {kRuntimeDomain, "QAttention", QAttention},
    {kRuntimeDomain, "QGemm", QGemm},
    {kRuntimeDomain,
     "QLinearAdd QLinearAveragePool QLinearGlobalAveragePool QLinearLeakyRelu QLinearMul "
     "QLinearSigmoid QLinearSoftmax",
     QLinearElementwise},
    {kRuntimeDomain, "QLinearConcat", QLinearConcat},
};

// The runtime's dynamic quantiser writes
//
//   Mul(Cast(MatMulInteger(x, w, x_zero, w_zero)), Mul(x_scale, w_scale))
//
// and the same for ConvInteger, with a bias added after it.
Results ScaledIntegerProduct(const NodeView& n, const Analysis& analysis,
                             const Producers& producers, Builder& b) {
  const Node* cast = producers.Find(n.Input(0), "Cast");
  const Node* scales = producers.Find(n.Input(1), "Mul");
  if (cast == nullptr || scales == nullptr) return {};
  const Node* integers = producers.Find(cast->input(0), "ConvInteger MatMulInteger");
  if (integers == nullptr || analysis.Of(scales->input(0)).rank() > 0) return {};
  const NodeView product(*integers, n.opset(), analysis);
  const bool is_conv = product.op() == "ConvInteger";
  if (analysis.Of(scales->input(1)).rank() > (is_conv ? 0 : 1)) return {};
  return {
      AsFloatOperator(product, b, is_conv ? "Conv" : "MatMul",
                      {Dequantized(b, product.Input(0), scales->input(0), product.Input(2)),
                       Dequantized(b, product.Input(1), scales->input(1), product.Input(3), -1)})};
}

}  // namespace

Results ExpandQuantizedOperator(const NodeView& node, const Analysis& analysis,
                                const Producers& producers, Builder& builder) {
  if (IsOp(node.node(), {"Mul"})) return ScaledIntegerProduct(node, analysis, producers, builder);
  for (const Expansion& expansion : kQuantizedExpansions) {
    if (expansion.Covers(node.node())) return expansion.apply(node, builder);
  }
  return {};
}

bool IsQuantizedOperator(const Node& node) {
  const auto covers = [&](const Expansion& expansion) { return expansion.Covers(node); };
  return IsOneOf(node.op_type(), {"ConvInteger", "DequantizeLinear", "MatMulInteger"}) ||
         std::ranges::any_of(kQuantizedExpansions, covers);
}

}  // namespace seam
