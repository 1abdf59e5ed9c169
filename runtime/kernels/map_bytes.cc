#include "runtime/kernels/map_bytes.h"

#include <algorithm>

#include "runtime/kernels/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/kernels/map_bytes.cc"
// clang-format off
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace seam::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128

HWY_INLINE void MapRow(const ByteTable& table, const uint8_t* from, size_t count, uint8_t* to) {
  std::transform(from, from + count, to, [&](uint8_t byte) { return table[byte]; });
}

#else

namespace hn = hwy::HWY_NAMESPACE;
using Bytes = hn::ScalableTag<uint8_t>;

// One shuffle reaches 16 entries, so each higher bit of the index picks between two halves.
template <int kEntries = 256>
HWY_INLINE hn::Vec<Bytes> LookUp(const uint8_t* table, hn::Vec<Bytes> index) {
  if constexpr (kEntries == 16) {
    return hn::TableLookupBytes(hn::LoadDup128(Bytes(), table),
                                hn::And(index, hn::Set(Bytes(), 15)));
  } else {
    constexpr int kHalf = kEntries / 2;
    return hn::IfThenElse(hn::TestBit(index, hn::Set(Bytes(), kHalf)),
                          LookUp<kHalf>(table + kHalf, index), LookUp<kHalf>(table, index));
  }
}

HWY_INLINE void MapRow(const ByteTable& table, const uint8_t* from, size_t count, uint8_t* to) {
  const Bytes bytes;
  size_t at = 0;
  for (; at + hn::Lanes(bytes) <= count; at += hn::Lanes(bytes))
    hn::StoreU(LookUp(table.data(), hn::LoadU(bytes, from + at)), bytes, to + at);
  if (const size_t rest = count - at; rest > 0)
    hn::StoreN(LookUp(table.data(), hn::LoadN(bytes, from + at, rest)), bytes, to + at, rest);
}

#endif

// The arguments are copies: no store can change them, so they stay in registers.
void MapRows(ByteTable table, SharedAxis rows, size_t columns, const std::byte* from,
             std::byte* to) {
  for (int64_t row = 0; row < rows.size; ++row) {
    MapRow(table, reinterpret_cast<const uint8_t*>(from + row * rows.from.bytes), columns,
           reinterpret_cast<uint8_t*>(to + row * rows.to.bytes));
  }
}

}  // namespace
}  // namespace seam::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace seam {

HWY_EXPORT(MapRows);

void MapBytes(const ByteTable& table, const SharedAxis& rows, size_t columns, const std::byte* from,
              std::byte* to) {
  HWY_DYNAMIC_DISPATCH(MapRows)(table, rows, columns, from, to);
}

}  // namespace seam
#endif  // HWY_ONCE
