#include <exception>
#include <utility>

#include "onnx/inliner/inliner.h"
#include "runtime/pack/passes/passes.h"

namespace seam {

void InlineFunctions(Draft& draft) {
  if (draft.model.functions().empty()) return;
  // A function of another opset has to be converted, which can fail. Calls that remain run on the
  // CPU.
  for (const bool convert_opsets : {false, true}) {
    onnx::ModelProto inlined = draft.model;
    try {
      onnx::inliner::InlineLocalFunctions(inlined, convert_opsets);
    } catch (const std::exception&) {
      return;
    }
    draft.model = std::move(inlined);
    if (draft.model.functions().empty()) return;
  }
}

}  // namespace seam
