#ifndef SEAM_RUNTIME_TENSOR_INTEGER_STEPS_H_
#define SEAM_RUNTIME_TENSOR_INTEGER_STEPS_H_

namespace seam {

// Symmetric quantisation has so many steps from 0 to a tensor's peak, and one more on the negative
// side.
inline constexpr float kStepsOfInt8 = 127;
inline constexpr float kStepsOfInt16 = 32767;

}  // namespace seam

#endif  // SEAM_RUNTIME_TENSOR_INTEGER_STEPS_H_
