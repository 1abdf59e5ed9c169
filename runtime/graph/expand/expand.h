#ifndef SEAM_RUNTIME_GRAPH_EXPAND_EXPAND_H_
#define SEAM_RUNTIME_GRAPH_EXPAND_EXPAND_H_

#include "runtime/graph/passes/working_graph.h"

// These passes bring a model into the plain operators that the padding rules and the converters
// know. They are for accelerators: ONNX Runtime runs the fused and quantised forms faster. Each
// returns whether it changed anything, and may leave dead nodes behind.

namespace seam {

// Gives a quantised model float weights and float arithmetic. Where it quantised an activation, a
// Clip to the same range remains. The answers lose the file's own rounding.
bool Dequantize(WorkingGraph& working);

// Makes a model that computes in 16-bit floats compute in float32. Its inputs and outputs keep
// their types.
bool WidenHalfFloats(WorkingGraph& working);

// Replaces each operator that has a definition in simpler ones, and that the target lacks.
bool ExpandOperators(WorkingGraph& working);

// Computes in integers the sizes that the model computes in floating point, where that is exact.
bool ComputeSizesInIntegers(WorkingGraph& working);

// Replaces lookups whose indices only rearrange their table, and reads of a shape from a tensor
// that is made for nothing else.
bool SimplifyIndexing(WorkingGraph& working);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_EXPAND_EXPAND_H_
