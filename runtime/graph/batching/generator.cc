#include "runtime/graph/batching/generator.h"

#include <algorithm>
#include <vector>

#include "runtime/kernels/convert.h"

namespace seam {

InputGenerator::InputGenerator(const Interface& interface, const manifest::Batching& batching)
    : interface_(interface) {
  for (const manifest::InputBounds& bounds : batching.input_bounds()) {
    if (bounds.min() == 0 && bounds.max() == 1) masks_.insert(bounds.input());
  }
}

NamedValues InputGenerator::Generate(const AxisSizes& sizes) {
  NamedValues inputs;
  for (const ValueSpec& spec : interface_.inputs) {
    const Tensor tensor = Make(spec, spec.ShapeAt(sizes, {}));
    inputs.push_back({spec.name, spec.sequence ? Value(Sequence{spec.dtype, {tensor}}) : tensor});
  }
  return inputs;
}

Tensor InputGenerator::Make(const ValueSpec& spec, const Shape& shape) {
  if (spec.default_value) return *spec.default_value;
  std::vector<double> numbers(ElementCount(shape));
  const bool varies = shape.size() > 1 && std::ranges::count(spec.StaticShape(), -1) > 0;
  for (double& number : numbers) {
    if (masks_.contains(spec.name)) {
      number = static_cast<double>(Between(0, 1));
    } else if (IsFloat(spec.dtype) && shape.empty()) {
      number = std::uniform_real_distribution(0.1, 0.9)(random_);  // Often a threshold or a ratio.
    } else if (IsFloat(spec.dtype)) {
      number = std::normal_distribution()(random_);
    } else if (spec.range) {
      number = static_cast<double>(Between(std::max<int64_t>(spec.range->min, 0), spec.range->max));
    } else if (spec.dtype == DType::kUint8 || spec.dtype == DType::kInt8) {
      number = static_cast<double>(Between(1, 127));
    } else {
      // Integers that come in any number are often masks, and others counts or divisors.
      number =
          static_cast<double>(varies || spec.dtype == DType::kBool ? Between(0, 1) : Between(1, 3));
    }
  }
  return FromNumbers(spec.dtype, shape, numbers);
}

AxisSizes UsualSizes(const Interface& interface, const manifest::Batching& batching) {
  constexpr int64_t kUsualLength = 32;
  AxisSizes sizes;
  for (const std::string& axis : interface.axes) {
    const auto buckets = interface.buckets.find(axis);
    sizes[axis] = buckets == interface.buckets.end() ? kUsualLength : buckets->second.front();
    if (axis == batching.row_axis()) sizes[axis] = 1;
  }
  return sizes;
}

}  // namespace seam
