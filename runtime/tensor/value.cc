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

}  // namespace seam
