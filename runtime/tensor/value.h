#ifndef SEAM_RUNTIME_TENSOR_VALUE_H_
#define SEAM_RUNTIME_TENSOR_VALUE_H_

#include <cstdint>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "runtime/tensor/tensor.h"

namespace seam {

// An optional that holds nothing. One that holds something is just that something.
using None = std::monostate;

struct Sequence {
  DType dtype = DType::kUnknown;
  std::vector<Tensor> items;  // Dense and on the host.
};

using Value = std::variant<None, Tensor, Sequence>;

struct NamedValue {
  std::string name;
  Value value;
};
using NamedValues = std::vector<NamedValue>;

// Null if there is none of that name.
const Value* FindValue(const NamedValues& values, absl::string_view name);

// None, one or all that the value holds.
std::span<const Tensor> TensorsOf(const Value& value);
int64_t BytesOf(const Value& value);

// "float32[2,3]", "a sequence of 4 float32 tensors" or "nothing"
std::string Describe(const Value& value);

}  // namespace seam

#endif  // SEAM_RUNTIME_TENSOR_VALUE_H_
