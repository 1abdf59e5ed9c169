#include "runtime/tensor/value.h"

#include <algorithm>

namespace seam {

const Value* FindValue(const NamedValues& values, absl::string_view name) {
  const auto found = std::ranges::find(values, name, &NamedValue::name);
  return found == values.end() ? nullptr : &found->value;
}

std::string Describe(const Value& value) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) return tensor->Describe();
  if (const auto* sequence = std::get_if<Sequence>(&value)) {
    return absl::StrCat("a sequence of ", sequence->items.size(), " ", NameOf(sequence->dtype),
                        " tensors");
  }
  return "nothing";
}

std::span<const Tensor> TensorsOf(const Value& value) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) return {tensor, 1};
  if (const auto* sequence = std::get_if<Sequence>(&value)) return sequence->items;
  return {};
}

int64_t BytesOf(const Value& value) {
  size_t bytes = 0;
  for (const Tensor& tensor : TensorsOf(value)) {
    bytes += tensor.layout().ByteSpan();
    if (tensor.dtype() != DType::kString) continue;
    for (const std::string& text : tensor.elements<std::string>()) bytes += text.size();
  }
  return static_cast<int64_t>(bytes);
}

}  // namespace seam
