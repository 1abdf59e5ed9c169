// Operators whose every element depends on the elements at the same position.
#include <algorithm>

#include "runtime/base/check.h"
#include "runtime/graph/shapes/rule.h"

namespace seam {
namespace {

bool Unary(RuleContext& c) {
  InferredType& out = c.Give(c.Dims());
  if (IsOneOf(c.op(), {"IsNaN", "IsInf"})) out.dtype = DType::kBool;
  if (IsOneOf(c.op(), {"Abs", "Neg"}) && c.Sizes(0)) {
    out.sizes = c.Sizes(0);
    for (DimExpr& size : Present(out.sizes))
      size = c.op() == "Neg" ? size * -1 : Max(size, size * -1);
  }
  return true;
}

bool Identity(RuleContext& c) {
  c.GiveReshaped(c.Dims());
  return true;
}

bool Cast(RuleContext& c) {
  const DType to = c.op() == "Cast" ? DTypeFromOnnx(c.Int("to", 0)) : c.In(1).dtype;
  c.Sizes(1);  // CastLike reads only its type.
  // Sizes and indices fit 32 bits, but constants such as a Slice's end need not.
  const bool keeps_values = IsInteger(c.In(0).dtype) &&
                            (to == DType::kInt64 || (to == DType::kInt32 && !c.In(0).IsConstant()));
  if (keeps_values) {
    c.GiveReshaped(c.Dims());
  } else {
    c.Give(c.Dims());
  }
  c.outputs().at(0).dtype = to;
  return true;
}

std::optional<DimExpr> CompareSizes(RuleContext& c, const DimExpr& a, const DimExpr& b) {
  const std::string& op = c.op();
  std::optional<bool> holds;
  if (op == "Equal") {
    if (a == b) return 1;
    if (c.IsLess(a, b) == true || c.IsLess(b, a) == true) holds = false;
  } else {
    holds = op == "Less" || op == "GreaterOrEqual" ? c.IsLess(a, b) : c.IsLess(b, a);
    if (holds && op.ends_with("OrEqual")) holds = !*holds;
  }
  return holds ? std::optional<DimExpr>(*holds ? 1 : 0) : std::nullopt;
}

// ONNX rounds an integer quotient towards zero. A remainder has the divisor's sign, unless `fmod`.
std::optional<DimExpr> DivideSizes(RuleContext& c, const DimExpr& a, const DimExpr& b) {
  std::optional<DimExpr> quotient = a.DivideExactly(b);
  if (!quotient && (c.BoundsOf(b).min < 0 || b == 0)) return std::nullopt;
  const bool rounds_down = c.op() == "Mod" && c.Int("fmod", 0) == 0;
  if (!quotient && (rounds_down || c.BoundsOf(a).min >= 0)) quotient = a / b;
  if (!quotient) quotient = Max(a, 0) / b - Max(a * -1, 0) / b;
  return c.op() == "Mod" ? a - *quotient * b : quotient;
}

std::optional<DimExpr> CombineSizes(RuleContext& c, std::span<const DimExpr> operands) {
  const std::string& op = c.op();
  if (op == "Where") return operands[0] == 1 ? operands[1] : operands[2];
  if (op == "Clip" && operands.size() > 1) {
    const DimExpr raised = c.Has(1) ? Max(operands[0], operands[1]) : operands[0];
    return c.Has(2) ? Min(raised, operands[2]) : raised;
  }
  if (operands.size() != 2) return std::nullopt;
  const DimExpr& a = operands[0];
  const DimExpr& b = operands[1];
  if (op == "Add") return a + b;
  if (op == "Sub") return a - b;
  if (op == "Mul") return a * b;
  if (op == "Min") return c.BoundsOf(a - b).min >= 0 ? b : Min(a, b);
  if (op == "Max") return c.BoundsOf(a - b).min >= 0 ? a : Max(a, b);
  if (op == "Pow" && b == 2) return a * a;
  if (op == "Div" || op == "Mod") return DivideSizes(c, a, b);
  if (IsOneOf(op, {"Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"}))
    return CompareSizes(c, a, b);
  return std::nullopt;
}

// The element of `operand` that is broadcast to this element of `shape`.
const DimExpr& BroadcastElement(const InferredType& operand, const Shape& shape, int64_t element) {
  const Shape own = Present(operand.StaticShape());
  int64_t offset = 0;
  int64_t stride = 1;
  for (int back = 1; back <= std::ssize(own); ++back) {
    const int64_t position = element % shape.end()[-back];
    element /= shape.end()[-back];
    if (own.end()[-back] != 1) offset += position * stride;
    stride *= own.end()[-back];
  }
  return Present(operand.sizes).at(offset);
}

void PropagateSizes(RuleContext& c, InferredType& out) {
  const std::optional<Shape> shape = out.StaticShape();
  if (!shape || ElementCount(*shape) > InferredType::kMaxSizes) return;
  for (int input = 0; input < c.inputs(); ++input) {
    if (c.Has(input) && (!c.In(input).sizes || c.Rank(input) > out.rank())) return;
  }
  std::vector<DimExpr> results;
  for (int64_t i = 0; i < ElementCount(*shape); ++i) {
    std::vector<DimExpr> operands;
    operands.reserve(c.inputs());
    for (int input = 0; input < c.inputs(); ++input)
      operands.push_back(c.Has(input) ? BroadcastElement(c.In(input), *shape, i) : 0);
    const std::optional<DimExpr> result = CombineSizes(c, operands);
    if (!result) return;
    results.push_back(*result);
  }
  for (int input = 0; input < c.inputs(); ++input) c.Sizes(input);
  out.sizes = std::move(results);
}

bool Broadcasting(RuleContext& c) {
  if (c.opset() < 7) return false;  // Broadcasting followed other rules then.
  Extents shape;
  for (int input = 0; input < c.inputs(); ++input) {
    if (c.Has(input)) shape = c.Broadcast(shape, c.Dims(input));
  }
  InferredType& out = c.Give(c.op() == "Clip" ? c.Dims() : shape);
  if (c.op() == "Where") out.dtype = c.In(1).dtype;
  if (IsOneOf(c.op(), {"Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"}))
    out.dtype = DType::kBool;
  if (IsOneOf(c.op(), {"Div", "Mod"}) && IsInteger(out.dtype) && c.In(1).from_data) {
    for (const Extent& extent : c.Dims(1))
      c.Report(Hazard::Kind::kFragile, extent.size, "would divide by the padding of");
  }
  PropagateSizes(c, out);
  return true;
}

// Operators with a parameter for each channel.
bool PerChannel(RuleContext& c) {
  if (c.node().output_size() > 1 || c.Int("training_mode", 0) != 0) return false;
  if (c.Int("block_size", 0) != 0) c.LeaksAll(c.In(0), "takes a parameter for each block along");
  for (int input = 1; input < c.inputs(); ++input) {
    if (c.Has(input)) c.LeaksAll(c.In(input), "takes a parameter for each position along");
  }
  if (CountOf(c.Dims(1)) != 1) c.Leaks(c.Dims().at(c.Axis(1)).size);
  InferredType& out = c.Give(c.Dims());
  if (c.op() == "QuantizeLinear") {
    const int64_t stated = c.Int("output_dtype", 0);
    out.dtype = stated == 0 ? DType::kUint8 : DTypeFromOnnx(stated);
    if (c.Has(2)) out.dtype = c.In(2).dtype;
  }
  if (c.op() == "DequantizeLinear")
    out.dtype = DTypeFromOnnx(c.Int("output_dtype", static_cast<int>(c.In(1).dtype)));
  return out.dtype != DType::kUnknown;
}

bool Dropout(RuleContext& c) {
  c.Give(c.Dims());
  if (c.HasOutput(1)) c.Give(c.Dims(), 1).dtype = c.opset() < 10 ? c.In(0).dtype : DType::kBool;
  return true;
}

// One scale is chosen for the whole tensor.
bool DynamicQuantizeLinear(RuleContext& c) {
  c.Mixes(c.Dims());
  c.Give(c.Dims()).dtype = DType::kUint8;
  c.Give({}, 1);
  c.Give({}, 2).dtype = DType::kUint8;
  return true;
}

bool BitCast(RuleContext& c) {
  c.Give(c.Dims()).dtype = DTypeFromOnnx(c.Int("to", 0));
  return true;
}

constexpr Rule kElementwiseRules[] = {
    {"Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu "
     "HardSigmoid HardSwish IsInf IsNaN LeakyRelu Log Mish Neg Not Reciprocal Relu Round Selu "
     "Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Swish Tan Tanh ThresholdedRelu",
     Unary},
    {"Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Clip Div Equal Greater GreaterOrEqual Less "
     "LessOrEqual Max Mean Min Mod Mul Or Pow PRelu Sub Sum Where Xor",
     Broadcasting},
    {"BatchNormalization DequantizeLinear QuantizeLinear", PerChannel},
    {"BitCast", BitCast},
    {"Cast CastLike", Cast},
    {"Dropout", Dropout},
    {"DynamicQuantizeLinear", DynamicQuantizeLinear},
    {"Identity", Identity},
};

}  // namespace

std::span<const Rule> ElementwiseRules() { return kElementwiseRules; }

}  // namespace seam
