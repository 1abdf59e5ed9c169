#ifndef SEAM_RUNTIME_PACK_QUANTIZE_PREPARE_H_
#define SEAM_RUNTIME_PACK_QUANTIZE_PREPARE_H_

// What Seam does to a segment before a converter quantises it. The bundle keeps the segment as it
// was, so references and runs on the CPU are not affected.
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/converter/converter.h"
#include "runtime/graph/passes/working_graph.h"
#include "runtime/pack/quantize/round_weights.h"

namespace seam {

// Applies the rewrites that change what rounding costs, and gives the layers' rounded constants.
// Every node that computes keeps its name, unless another absorbs it. No node in float is absorbed.
absl::StatusOr<std::vector<RoundedLayer>> PrepareForRounding(WorkingGraph& working,
                                                             std::span<const NamedValues> samples,
                                                             const Precisions& precisions);

// Also applies the rewrites that are for speed, rounds the weights of all layers that are not in
// float, and chooses the ranges if the converter lets it. The settings' precisions then follow the
// new graph's nodes. The job must have calibration data.
absl::Status PrepareJob(ConversionJob& job, ConverterSettings& settings, const Converter& converter,
                        Device& cpu);

// Makes a prepared job's result name the nodes of the job as it was.
void RestoreNodeNames(conversion::Result& result);

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_QUANTIZE_PREPARE_H_
