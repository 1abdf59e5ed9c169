#ifndef SEAM_RUNTIME_CONVERTER_WIDE_VALUES_H_
#define SEAM_RUNTIME_CONVERTER_WIDE_VALUES_H_

#include <set>
#include <string>

#include "runtime/converter/converter.h"

namespace seam {

// Whether the node only moves or selects elements, so that its result has its input's steps.
bool HandsOnSteps(const onnx::NodeProto& node);

// The values that must have more than 8 bits for the widened nodes to gain anything: those that
// they read, and those that are handed on to them.
std::set<std::string> WideValues(const onnx::GraphProto& graph, const Precisions& precisions);

}  // namespace seam

#endif  // SEAM_RUNTIME_CONVERTER_WIDE_VALUES_H_
