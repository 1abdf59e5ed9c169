#include "runtime/graph/ir/builder.h"

#include <cmath>
#include <numbers>

#include "runtime/io/onnx_tensor.h"
#include "runtime/kernels/convert.h"

namespace seam {
namespace {

onnx::AttributeProto NewAttribute(std::string name, onnx::AttributeProto::AttributeType type) {
  onnx::AttributeProto attribute;
  attribute.set_name(std::move(name));
  attribute.set_type(type);
  return attribute;
}

}  // namespace

onnx::AttributeProto IntAttribute(std::string name, int64_t value) {
  onnx::AttributeProto attribute = NewAttribute(std::move(name), onnx::AttributeProto::INT);
  attribute.set_i(value);
  return attribute;
}

onnx::AttributeProto IntsAttribute(std::string name, std::span<const int64_t> values) {
  onnx::AttributeProto attribute = NewAttribute(std::move(name), onnx::AttributeProto::INTS);
  attribute.mutable_ints()->Add(values.begin(), values.end());
  return attribute;
}

onnx::AttributeProto FloatAttribute(std::string name, float value) {
  onnx::AttributeProto attribute = NewAttribute(std::move(name), onnx::AttributeProto::FLOAT);
  attribute.set_f(value);
  return attribute;
}

onnx::AttributeProto StringAttribute(std::string name, std::string value) {
  onnx::AttributeProto attribute = NewAttribute(std::move(name), onnx::AttributeProto::STRING);
  attribute.set_s(std::move(value));
  return attribute;
}

void AppendFragment(Fragment fragment, Graph& graph) {
  for (Node& node : fragment.nodes) *graph.add_node() = std::move(node);
  for (onnx::TensorProto& constant : fragment.constants)
    *graph.add_initializer() = std::move(constant);
}

std::string Builder::Op(const std::string& op, const std::vector<std::string>& inputs,
                        std::vector<onnx::AttributeProto> attributes) {
  Node& node = fragment_.nodes.emplace_back();
  node.set_op_type(op);
  node.set_name(NewName(op));
  node.add_output(node.name());
  node.mutable_input()->Add(inputs.begin(), inputs.end());
  for (auto& attribute : attributes) *node.add_attribute() = std::move(attribute);
  return node.name();
}

std::vector<std::string> Builder::Copy(const Node& node, const std::vector<std::string>& inputs) {
  Op(node.op_type(), inputs, {node.attribute().begin(), node.attribute().end()});
  Node& copy = fragment_.nodes.back();
  for (int i = 1; i < node.output_size(); ++i)
    copy.add_output(node.output(i).empty() ? "" : NewName("output"));
  return {copy.output().begin(), copy.output().end()};
}

std::string Builder::Constant(const Tensor& tensor) {
  onnx::TensorProto& constant = fragment_.constants.emplace_back(TensorToProto(tensor));
  constant.set_name(NewName("constant"));
  return constant.name();
}

std::string Builder::Scalar(DType dtype, double value) {
  return Constant(MakeScalar(dtype, value));
}

std::string Builder::Ints(std::span<const int64_t> values) {
  return Constant(FromIntegers(DType::kInt64, {std::ssize(values)}, values));
}

std::string Builder::Cast(const std::string& x, DType to) {
  return Op("Cast", {x}, {IntAttribute("to", static_cast<int64_t>(to))});
}

std::string Builder::Transpose(const std::string& x, std::span<const int64_t> permutation) {
  return Op("Transpose", {x}, {IntsAttribute("perm", permutation)});
}

std::string Builder::Reshape(const std::string& x, std::span<const int64_t> shape) {
  return Op("Reshape", {x, Ints(shape)});
}

std::string Builder::Concat(const std::vector<std::string>& parts, int64_t axis) {
  return Op("Concat", parts, {IntAttribute("axis", axis)});
}

std::string Builder::Slice(const std::string& x, int64_t axis, int64_t start, int64_t end,
                           int64_t step) {
  std::vector<std::string> inputs = {x, Ints({&start, 1}), Ints({&end, 1}), Ints({&axis, 1})};
  if (step != 1) inputs.push_back(Ints({&step, 1}));
  return Op("Slice", inputs);
}

std::string Builder::WithAxes(const std::string& op, const std::string& x,
                              std::span<const int64_t> axes) {
  return opset_ >= AxesInputSince(op) ? Op(op, {x, Ints(axes)})
                                      : Op(op, {x}, {IntsAttribute("axes", axes)});
}

std::string Builder::SizeOfAxis(const std::string& x, int64_t axis) {
  return Op("Gather", {Op("Shape", {x}), Ints({&axis, 1})});
}

std::string Builder::Positions(const std::string& count) {
  return Op("Range", {Scalar(DType::kInt64, 0), WithAxes("Squeeze", count, {{0}}),
                      Scalar(DType::kInt64, 1)});
}

std::string Builder::Gelu(const std::string& x, DType dtype, bool by_tanh) {
  const auto times = [&](const std::string& value, double factor) {
    return Op("Mul", {value, Scalar(dtype, factor)});
  };
  std::string gate;
  if (by_tanh) {
    const std::string cube = Op("Mul", {Op("Mul", {x, x}), x});
    const std::string inner = Op("Add", {x, times(cube, 0.044715)});
    gate = Op("Tanh", {times(inner, std::sqrt(2 / std::numbers::pi))});
  } else {
    gate = Op("Erf", {times(x, 1 / std::numbers::sqrt2)});
  }
  return Op("Mul", {times(x, 0.5), Op("Add", {gate, Scalar(dtype, 1)})});
}

int AxesInputSince(absl::string_view op) {
  return IsOneOf(op, {"Squeeze", "Unsqueeze", "ReduceSum"}) ? 13 : 18;
}

}  // namespace seam
