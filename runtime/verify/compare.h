#ifndef SEAM_RUNTIME_VERIFY_COMPARE_H_
#define SEAM_RUNTIME_VERIFY_COMPARE_H_

#include <string>

#include "proto/report.pb.h"
#include "runtime/device/device.h"
#include "runtime/tensor/value.h"

namespace seam {

// An element passes if |actual - expected| <= relative * |expected| + of_peak * peak + 1e-7,
// where the peak is the reference's largest finite magnitude.
struct Tolerance {
  // For a tensor of this type, computed at this precision. See docs/verification.md.
  static Tolerance For(Precision precision, DType dtype);

  double relative = 0;
  double of_peak = 0;
};

// Integers, bools and strings must be equal, and so must shapes and the places of NaN and infinity.
// Tensors are dense and on the host.
report::Tensor Compare(const std::string& name, const Value& actual, const Value& expected,
                       const Tolerance& tolerance);

DType DTypeOf(const Value& value);

}  // namespace seam

#endif  // SEAM_RUNTIME_VERIFY_COMPARE_H_
