#ifndef SEAM_RUNTIME_VERIFY_DIAGNOSIS_H_
#define SEAM_RUNTIME_VERIFY_DIAGNOSIS_H_

#include <string>
#include <vector>

#include "runtime/compare/compare.h"
#include "runtime/tensor/tensor.h"
#include "runtime/tensor/value.h"

namespace seam {

// Simple causes of a wrong tensor. A cause counts only if undoing it removes most of the error, and
// brings the tensor within tolerance.

// One way in which elements get out of order, as it turns a right tensor into the wrong one.
struct LayoutFault {
  std::string cause;
  Tensor tensor;
};
// Each that suits the tensor's shape: layouts taken for one another, and swapped colours.
std::vector<LayoutFault> LayoutFaultsOf(const Tensor& tensor);

// Empty if nothing simple explains it. `others` are references that it could have been taken for.
std::string Diagnose(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance,
                     const NamedValues& others);

}  // namespace seam

#endif  // SEAM_RUNTIME_VERIFY_DIAGNOSIS_H_
