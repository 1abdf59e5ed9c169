#ifndef SEAM_RUNTIME_COMPARE_COMPARE_H_
#define SEAM_RUNTIME_COMPARE_COMPARE_H_

#include <limits>
#include <optional>
#include <string>

#include "proto/report.pb.h"
#include "runtime/compare/decisions.h"
#include "runtime/device/device.h"
#include "runtime/tensor/dtype.h"
#include "runtime/tensor/tensor.h"
#include "runtime/tensor/value.h"

namespace seam {

// A tensor passes if it is within every one of these. See docs/verification.md for the reasons.
struct Tolerance {
  // For a tensor of this type, computed at this precision.
  static Tolerance For(Precision precision, DType dtype);

  // Of each element, as in ElementLimits.
  double relative = 0;
  double of_peak = 0;
  double absolute = 1e-7;
  double relative_l2 = std::numeric_limits<double>::infinity();
  double channel_l2 =
      std::numeric_limits<double>::infinity();  // Of each channel, against its own size.
  // A quiet reference is held to no smaller a peak and RMS than these, which are its range's.
  double least_peak = 0;
  double least_rms = 0;
  // In a map that is nearly all background, one element's error is a large share of the L2 norm.
  // An error whose whole norm is within this is left to the limit on single elements.
  double least_norm = 0;
  TieRule ties;
  // If set, integers are decisions that reduced precision may flip, up to this share.
  std::optional<double> changed_share;
};

// Shapes and strings must be equal, and so must the places of NaN and infinity. Tensors are dense
// and on the host.
report::Tensor Compare(const std::string& name, const Value& actual, const Value& expected,
                       const Tolerance& tolerance);

// Adds an output's decisions to its report, which fails if a clear one has changed. After reduced
// precision they are all that a list of boxes is judged by, unless every change is a tie, as it is
// under a user's own limits.
void JudgeDecisions(const manifest::OutputKind& kind, const Tensor& actual, const Tensor& expected,
                    TieRule ties, bool is_reduced, report::Tensor& report);

report::Tensor::Picture PictureOfErrors(const Tensor& actual, const Tensor& expected);

DType DTypeOf(const Value& value);

}  // namespace seam

#endif  // SEAM_RUNTIME_COMPARE_COMPARE_H_
