#ifndef SEAM_DRIVERS_HORIZON_COMPILER_RESPELL_H_
#define SEAM_DRIVERS_HORIZON_COMPILER_RESPELL_H_

// Other spellings of a job's graph, which get round what hb_mapper does with the plain one.
#include "onnx/onnx_pb.h"
#include "runtime/converter/converter.h"

namespace seam {

// If every input has one row, hb_mapper calibrates on eight samples stacked. One input without its
// leading unit axes prevents that; the executor drops them too.
void PreventStacking(onnx::ModelProto& model);

// A mean over height and width has no int16 form, but one over a single axis has. All readers of
// a tensor get one type from the tool, so a mean beside a widened reader is widened too.
void SplitWideMeans(onnx::ModelProto& model, Precisions& precisions);

// The tool rounds the input of a depthwise convolution with a stride to int8, whatever it is told.
// It keeps int16 if each group has several channels, so this joins the groups of a widened one,
// with weights of zero between their channels.
absl::Status JoinWideDepthwiseGroups(onnx::GraphProto& graph, const Precisions& precisions);

}  // namespace seam

#endif  // SEAM_DRIVERS_HORIZON_COMPILER_RESPELL_H_
