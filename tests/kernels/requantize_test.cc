#include "runtime/kernels/requantize.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

#include "hwy/targets.h"
#include "runtime/kernels/copy.h"
#include "tests/support/matchers.h"

namespace seam {
namespace {

// Axes in any order, with gaps, and scales that are powers of two so that the answer is exact.
Tensor RandomView(DType dtype, const Shape& shape, std::mt19937& random) {
  std::vector<int> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, random);
  Layout layout{.dtype = dtype, .shape = shape, .strides = Shape(shape.size())};
  auto stride = static_cast<int64_t>(SizeOf(dtype));
  for (const int axis : order) {
    layout.strides[axis] = stride;
    stride *= shape[axis] + static_cast<int64_t>(random() % 3);
  }
  if (IsInteger(dtype)) {
    Quantization quantization{.axis = static_cast<int>(random() % shape.size())};
    for (int64_t channels = random() % 2 == 0 ? 1 : shape[quantization.axis]; channels > 0;
         --channels) {
      quantization.scales.push_back(std::ldexp(1.0F, -static_cast<int>(random() % 5)));
      quantization.zero_points.push_back(static_cast<int32_t>(random() % 7));
    }
    layout.quantization = std::make_shared<Quantization>(std::move(quantization));
  }
  const Buffer buffer = AllocateOnHost(stride);
  std::memset(buffer.data.get(), 0x33, stride);
  return {layout, buffer};
}

TEST(Requantize, AgreesWithPlainArithmeticOnEveryInstructionSet) {
  constexpr DType kTypes[] = {DType::kFloat32, DType::kFloat16, DType::kInt8,
                              DType::kUint8,   DType::kInt16,   DType::kInt32};
  for (const int64_t instruction_set : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(instruction_set);
    std::mt19937 random(1);
    for (int round = 0; round < 90; ++round) {
      Shape shape = {2, 1 + static_cast<int64_t>(random() % 5),
                     round % 9 == 0 ? 300 : 1 + static_cast<int64_t>(random() % 40)};
      std::ranges::shuffle(shape, random);
      const Tensor from = RandomView(kTypes[round % 6], shape, random);
      std::mt19937 twin = random;
      const Tensor to = RandomView(kTypes[round / 6 % 5], shape, random);
      const Tensor expected = RandomView(to.dtype(), shape, twin);
      // Doubles take the plain path.
      std::vector<double> quarters = ToNumbers(Noise(shape, round, 40));
      for (double& number : quarters) number = std::round(4 * number) / 4;
      Must(Convert(FromNumbers(DType::kFloat64, shape, quarters), from));
      Must(Convert(FromNumbers(DType::kFloat64, shape, ToNumbers(from)), expected));

      ASSERT_TRUE(CanRequantize(from.layout(), to.layout()));
      Requantize(from, to);
      ASSERT_EQ(ToNumbers(to), ToNumbers(expected))
          << hwy::TargetName(instruction_set) << ", round " << round;
      const auto untouched = [](const Tensor& view) {
        return std::ranges::count(view.bytes(), 0x33);
      };
      ASSERT_EQ(untouched(to), untouched(expected)) << "the gaps were written";
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace seam
