#include <exception>

#include "onnx/version_converter/convert.h"
#include "runtime/pack/passes/passes.h"

namespace seam {

void RaiseOpset(Draft& draft) {
  if (draft.opset() >= draft.target->min_opset || !draft.model.functions().empty()) return;
  // The converter drops the batch axis of an old Scan, and with it the model's meaning.
  bool scans = false;
  ForEachNode(draft.graph(), [&](const Node& node) { scans |= IsOp(node, {"Scan"}); });
  if (scans && draft.opset() < 9) return;
  try {
    onnx::ModelProto raised =
        onnx::version_conversion::ConvertVersion(draft.model, draft.target->min_opset);
    // The converter writes back what it inferred.
    *raised.mutable_graph()->mutable_input() = draft.graph().input();
    draft.model = std::move(raised);
  } catch (const std::exception&) {
    return;  // Then only the operators that have not changed since reach the device.
  }
}

}  // namespace seam
