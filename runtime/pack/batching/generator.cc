#include "runtime/pack/batching/generator.h"

#include <algorithm>
#include <vector>

#include "runtime/kernels/convert.h"

namespace seam {

NamedValues InputGenerator::Generate(const AxisSizes& sizes, Spread spread) {
  NamedValues inputs;
  for (const ValueSpec& spec : interface_.inputs) {
    const Tensor tensor = Make(spec, spec.ShapeAt(sizes, {}), spread);
    inputs.push_back({spec.name, spec.sequence ? Value(Sequence{spec.dtype, {tensor}}) : tensor});
  }
  return inputs;
}

Tensor InputGenerator::Make(const ValueSpec& spec, const Shape& shape, Spread spread) {
  std::vector<double> numbers(ElementCount(shape));
  const auto use = fills_.find(spec.name);
  const bool two_valued = use != fills_.end() && use->second.first.has_keep();
  const bool varies = std::ranges::count(spec.StaticShape(), -1) > 0;
  for (double& number : numbers) {
    if (two_valued) {
      number = Between(0, 2) == 0 ? use->second.first.value() : use->second.first.keep();
    } else if (IsFloat(spec.dtype) && shape.empty()) {
      number = std::uniform_real_distribution(0.1, 0.9)(random_);  // Often a threshold or a ratio.
    } else if (IsFloat(spec.dtype)) {
      number = std::normal_distribution(spread.mean, spread.deviation)(random_);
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
  if (two_valued && !numbers.empty()) {
    const int position = spec.PositionsOf(use->second.second).back();
    const int64_t length = shape[position];
    const int64_t inner = ElementCount(std::span(shape).subspan(position + 1));
    for (int64_t row = 0; row < std::ssize(numbers) / length; ++row) {
      numbers[(row / inner * length + Between(0, length - 1)) * inner + row % inner] =
          use->second.first.keep();
    }
  }
  return FromNumbers(spec.dtype, shape, numbers);
}

}  // namespace seam
