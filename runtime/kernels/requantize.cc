#include "runtime/kernels/requantize.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <numeric>
#include <type_traits>
#include <utility>

// Boards have NEON, and hosts AVX2 or AVX-512. Other variants would only cost compile time.
#define HWY_DISABLED_TARGETS                                                                    \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_ALL_SVE | HWY_NEON | \
   HWY_NEON_BF16)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/kernels/requantize.cc"
// clang-format off
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

#ifndef SEAM_REQUANTIZE_RUN
#define SEAM_REQUANTIZE_RUN
namespace seam {

// Elements that lie next to each other, with a scale and a zero point for each.
struct RequantizeRun {
  DType dtype;
  std::byte* data;
  const float* scales;
  const float* zeros;
};

}  // namespace seam
#endif

HWY_BEFORE_NAMESPACE();
namespace seam::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;

template <typename T>
void Widen(const RequantizeRun& run, size_t count, float* real) {
  const Floats floats;
  const hn::Rebind<T, Floats> stored;
  for (size_t i = 0; i < count; i += hn::Lanes(floats)) {
    const auto raw = hn::LoadN(stored, reinterpret_cast<const T*>(run.data) + i, count - i);
    hn::Vec<Floats> value;
    if constexpr (std::is_same_v<T, int32_t>) {
      value = hn::ConvertTo(floats, raw);
    } else {
      value = hn::ConvertTo(floats, hn::PromoteTo(hn::RebindToSigned<Floats>(), raw));
    }
    hn::StoreU(hn::Mul(hn::Sub(value, hn::LoadU(floats, run.zeros + i)),
                       hn::LoadU(floats, run.scales + i)),
               floats, real + i);
  }
}

template <typename T>
void Narrow(const float* real, size_t count, const RequantizeRun& run) {
  const Floats floats;
  const hn::Rebind<T, Floats> stored;
  const auto low = hn::Set(floats, std::numeric_limits<T>::min());
  const auto high = hn::Set(floats, std::numeric_limits<T>::max());
  for (size_t i = 0; i < count; i += hn::Lanes(floats)) {
    const auto value =
        hn::Add(hn::Div(hn::LoadU(floats, real + i), hn::LoadU(floats, run.scales + i)),
                hn::LoadU(floats, run.zeros + i));
    const auto clamped = hn::Clamp(hn::IfThenZeroElse(hn::IsNaN(value), value), low, high);
    hn::StoreN(hn::DemoteTo(stored, hn::NearestInt(clamped)), stored,
               reinterpret_cast<T*>(run.data) + i, count - i);
  }
}

// `real` and the runs' parameters have room for whole vectors.
void RequantizeTile(const RequantizeRun& from, const RequantizeRun& to, size_t count, float* real) {
  if (from.dtype == DType::kFloat32) std::memcpy(real, from.data, count * sizeof(float));
  if (from.dtype == DType::kInt8) Widen<int8_t>(from, count, real);
  if (from.dtype == DType::kUint8) Widen<uint8_t>(from, count, real);
  if (from.dtype == DType::kInt16) Widen<int16_t>(from, count, real);
  if (from.dtype == DType::kInt32) Widen<int32_t>(from, count, real);
  // The compiler vectorises these two, and keeps infinities and NaN as they are.
  if (from.dtype == DType::kFloat16)
    std::copy_n(reinterpret_cast<const _Float16*>(from.data), count, real);
  if (to.dtype == DType::kFloat16) {
    for (size_t i = 0; i < count; ++i)
      reinterpret_cast<_Float16*>(to.data)[i] = static_cast<_Float16>(real[i]);
  }
  if (to.dtype == DType::kFloat32) std::memcpy(to.data, real, count * sizeof(float));
  if (to.dtype == DType::kInt8) Narrow<int8_t>(real, count, to);
  if (to.dtype == DType::kUint8) Narrow<uint8_t>(real, count, to);
  if (to.dtype == DType::kInt16) Narrow<int16_t>(real, count, to);
}

}  // namespace
}  // namespace seam::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace seam {
namespace {

HWY_EXPORT(RequantizeTile);

constexpr int64_t kTile = 256;  // Elements that stay in the nearest cache between the two halves.

// Walks one tensor a tile at a time along the `inner` axis.
class TileCursor {
 public:
  TileCursor(const Tensor& tensor, int inner)
      : tensor_(tensor), inner_(inner), size_(static_cast<int64_t>(SizeOf(tensor.dtype()))) {
    std::ranges::fill(scales_, 1);
  }

  // A tile with gaps is staged in a buffer, which Gather fills and Scatter empties.
  RequantizeRun At(const Shape& index, int64_t count) {
    first_ = tensor_.data() + std::inner_product(index.begin(), index.end(),
                                                 tensor_.layout().strides.begin(), int64_t{0});
    count_ = count;
    if (const Quantization* quantization = tensor_.layout().quantization.get())
      LoadParameters(*quantization, index);
    return {tensor_.dtype(), stride() == size_ ? first_ : staging_, scales_, zeros_};
  }

  void Gather() { Move(first_, stride(), staging_, size_); }
  void Scatter() { Move(staging_, size_, first_, stride()); }

 private:
  int64_t stride() const { return tensor_.layout().strides[inner_]; }

  void Move(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride) const {
    if (stride() == size_) return;
    const auto move = [&]<size_t kSize>(std::integral_constant<size_t, kSize>) {
      for (int64_t i = 0; i < count_; ++i)
        std::memcpy(to + i * to_stride, from + i * from_stride, kSize);
    };
    size_ == 1   ? move(std::integral_constant<size_t, 1>())
    : size_ == 2 ? move(std::integral_constant<size_t, 2>())
                 : move(std::integral_constant<size_t, 4>());
  }

  void LoadParameters(const Quantization& quantization, const Shape& index) {
    const bool per_channel = quantization.scales.size() > 1;
    const int64_t channel = per_channel ? index[quantization.axis] : 0;
    if (std::exchange(loaded_channel_, channel) == channel) return;
    const int64_t step = per_channel && quantization.axis == inner_ ? 1 : 0;
    for (int64_t i = 0; i < (step == 0 ? std::min(kTile, tensor_.shape()[inner_]) : count_); ++i) {
      scales_[i] = quantization.scales[channel + i * step];
      zeros_[i] = quantization.zero_points.empty()
                      ? 0
                      : static_cast<float>(quantization.zero_points[channel + i * step]);
    }
  }

  const Tensor& tensor_;
  const int inner_;
  const int64_t size_;
  std::byte* first_ = nullptr;
  int64_t count_ = 0;
  int64_t loaded_channel_ = -1;
  float scales_[kTile];
  float zeros_[kTile] = {};
  alignas(float) std::byte staging_[kTile * sizeof(float)];
};

bool HoldsReals(const Layout& layout, bool written) {
  if (layout.quantization == nullptr)
    return layout.dtype == DType::kFloat32 || layout.dtype == DType::kFloat16;
  return layout.dtype == DType::kInt8 || layout.dtype == DType::kUint8 ||
         layout.dtype == DType::kInt16 || (layout.dtype == DType::kInt32 && !written);
}

// The axis along which the target is densest, of those that are long enough to fill a vector.
int InnerAxis(const Layout& to) {
  int inner = 0;
  const auto cost = [&](int axis) {
    return std::pair(-std::min<int64_t>(to.shape[axis], 16), to.strides[axis]);
  };
  for (int axis = 1; axis < std::ssize(to.shape); ++axis) {
    if (cost(axis) <= cost(inner)) inner = axis;
  }
  return inner;
}

}  // namespace

bool CanRequantize(const Layout& from, const Layout& to) {
  return !from.shape.empty() && HoldsReals(from, /*written=*/false) &&
         HoldsReals(to, /*written=*/true);
}

void Requantize(const Tensor& from, const Tensor& to) {
  const Shape& shape = to.shape();
  const int inner = InnerAxis(to.layout());
  TileCursor source(from, inner);
  TileCursor target(to, inner);
  float real[kTile] = {};
  Shape index(shape.size());
  for (int64_t done = 0, total = to.size(); done < total;) {
    const int64_t count = std::min(kTile, shape[inner] - index[inner]);
    const RequantizeRun in = source.At(index, count);
    source.Gather();
    HWY_DYNAMIC_DISPATCH(RequantizeTile)(in, target.At(index, count), count, real);
    target.Scatter();
    done += count;
    for (int axis = to.rank(); axis-- > 0;) {
      index[axis] += axis == inner ? count : 1;
      if (index[axis] < shape[axis]) break;
      index[axis] = 0;
    }
  }
}

}  // namespace seam
#endif  // HWY_ONCE
