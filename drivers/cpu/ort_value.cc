#include "drivers/cpu/ort_value.h"

#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace seam {
namespace {

Tensor FromOrtTensor(Ort::Value value) {
  const Ort::TensorTypeAndShapeInfo info = value.GetTensorTypeAndShapeInfo();
  const DType dtype = DTypeFromOnnx(info.GetElementType());
  const std::vector<int64_t> sizes = info.GetShape();
  const Shape shape(sizes.begin(), sizes.end());
  if (dtype == DType::kString || ElementCount(shape) == 0) {
    Tensor tensor = Tensor::Allocate(dtype, shape);
    for (int64_t i = 0; i < tensor.size(); ++i)
      tensor.elements<std::string>()[i] = value.GetStringTensorElement(i);
    return tensor;
  }
  const auto owner = std::make_shared<Ort::Value>(std::move(value));
  Layout layout = Layout::Dense(dtype, shape);
  Buffer buffer{.data = {owner, static_cast<std::byte*>(owner->GetTensorMutableRawData())},
                .size = layout.ByteSpan()};
  return {std::move(layout), std::move(buffer)};
}

void DescribeType(const OrtTypeInfo* type, Port& port) {
  const Ort::ConstTypeInfo info(type);
  if (info.GetONNXType() == ONNX_TYPE_OPTIONAL) {
    port.optional = true;
    DescribeType(info.GetOptionalTypeInfo().GetOptionalElementType(), port);
  } else if (info.GetONNXType() == ONNX_TYPE_SEQUENCE && !port.sequence) {
    port.sequence = true;
    DescribeType(info.GetSequenceTypeInfo().GetSequenceElementType(), port);
  } else if (info.GetONNXType() == ONNX_TYPE_TENSOR) {
    const auto tensor = info.GetTensorTypeAndShapeInfo();
    const std::vector<int64_t> shape = tensor.GetShape();
    port.layout.dtype = DTypeFromOnnx(tensor.GetElementType());
    port.layout.shape.assign(shape.begin(), shape.end());
    std::vector<const char*> names(shape.size());
    tensor.GetSymbolicDimensions(names.data(), names.size());
    port.axis_names.assign(names.begin(), names.end());
    port.any_rank = shape.empty();  // The runtime reports a scalar and an unknown rank alike.
  }
}

}  // namespace

Ort::Value ToOrtTensor(const Tensor& tensor) {
  const auto type = static_cast<ONNXTensorElementDataType>(tensor.dtype());
  const Shape& shape = tensor.shape();
  if (tensor.dtype() != DType::kString) {
    static const Ort::MemoryInfo kHost =
        Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
    return Ort::Value::CreateTensor(kHost, tensor.data(), tensor.bytes().size(), shape.data(),
                                    shape.size(), type);
  }
  Ort::Value strings = Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), shape.data(),
                                                shape.size(), type);
  size_t index = 0;
  for (const std::string& text : tensor.elements<std::string>()) {
    text.copy(strings.GetResizedStringTensorElementBuffer(index++, text.size()), text.size());
  }
  return strings;
}

Ort::Value ToOrtSequence(const Sequence& sequence) {
  std::vector<Ort::Value> items;
  items.reserve(sequence.items.size());
  for (const Tensor& item : sequence.items) items.push_back(ToOrtTensor(item));
  return Ort::Value::CreateSequence(items);
}

Value FromOrtValue(Ort::Value value, const Port& port) {
  if (value == nullptr || !value.HasValue()) return None{};
  if (value.IsTensor()) return FromOrtTensor(std::move(value));
  Sequence sequence{.dtype = port.layout.dtype};
  for (int i = 0; std::cmp_less(i, value.GetCount()); ++i) {
    sequence.items.push_back(FromOrtTensor(value.GetValue(i, Ort::AllocatorWithDefaultOptions())));
  }
  return sequence;
}

Port DescribePort(std::string name, const Ort::TypeInfo& info) {
  Port port{.name = std::move(name)};
  DescribeType(info, port);
  return port;
}

}  // namespace seam
