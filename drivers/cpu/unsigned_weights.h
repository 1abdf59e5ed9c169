// Exact integer matrix products on an x86 CPU without VNNI.
//
// There ONNX Runtime multiplies uint8 by int8 with an instruction that adds each pair of products
// in 16 bits and saturates. Its kernels for two uint8 operands are exact. The runtime's own remedy,
// session.x64quantprecision, needs its optimiser, and fails to load a graph in which two nodes
// share a zero point or in which activations are int8.
#ifndef SEAM_DRIVERS_CPU_UNSIGNED_WEIGHTS_H_
#define SEAM_DRIVERS_CPU_UNSIGNED_WEIGHTS_H_

#include "onnx/onnx_pb.h"

namespace seam {

// Whether this CPU is such a one.
bool SaturatesMixedSignProducts();

// Where int8 weights multiply uint8 activations, adds 128 to the weights and to their zero point,
// which leaves the exact product as it is. An operand is recognised if it or its zero point is a
// constant, has a declared type, or comes from DynamicQuantizeLinear, as holds for all that ONNX
// Runtime's quantiser writes. Returns whether the model changed.
bool MakeWeightsUnsigned(onnx::ModelProto& model);

}  // namespace seam

#endif  // SEAM_DRIVERS_CPU_UNSIGNED_WEIGHTS_H_
