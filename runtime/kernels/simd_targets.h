// Comes before Highway's own headers.
#ifndef SEAM_RUNTIME_KERNELS_SIMD_TARGETS_H_
#define SEAM_RUNTIME_KERNELS_SIMD_TARGETS_H_

// Boards have NEON, and hosts AVX2 or AVX-512. Other variants would only cost compile time.
#define HWY_DISABLED_TARGETS                                                                    \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_ALL_SVE | HWY_NEON | \
   HWY_NEON_BF16)

#endif  // SEAM_RUNTIME_KERNELS_SIMD_TARGETS_H_
