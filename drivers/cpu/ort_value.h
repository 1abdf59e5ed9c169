// Seam's values as ONNX Runtime's, and back. Like its C++ interface, these throw Ort::Exception.
#ifndef SEAM_DRIVERS_CPU_ORT_VALUE_H_
#define SEAM_DRIVERS_CPU_ORT_VALUE_H_

#include "onnxruntime/onnxruntime_cxx_api.h"
#include "runtime/device/device.h"

namespace seam {

// A numeric tensor's bytes are lent, not copied.
Ort::Value ToOrtTensor(const Tensor& tensor);

// For a sequence that is not empty.
Ort::Value ToOrtSequence(const Sequence& sequence);

// A numeric tensor keeps the runtime's buffer.
Value FromOrtValue(Ort::Value value, const Port& port);

// The type is kUnknown for what no value of Seam's holds, such as a map.
Port DescribePort(std::string name, const Ort::TypeInfo& info);

}  // namespace seam

#endif  // SEAM_DRIVERS_CPU_ORT_VALUE_H_
