// Reading what hb_mapper and hb_compile leave behind.
#ifndef SEAM_DRIVERS_HORIZON_OUTCOME_H_
#define SEAM_DRIVERS_HORIZON_OUTCOME_H_

#include <set>
#include <string>

#include "runtime/pack/convert/converter.h"

namespace seam {

// Takes the placement from the log's table.
void ReadSuccessLog(const std::string& log, conversion::Result& result);

// Gives the reason, and the graph's nodes that the log blames.
void ReadFailureLog(const std::string& log, const onnx::GraphProto& graph,
                    conversion::Result& result);

// The inputs that the converter put a Transpose before, of its own accord.
absl::StatusOr<std::set<std::string>> PermutedInputs(const std::string& bin);

// Success proves little. Turns the result into a rejection if a board could not run its file, or
// would run it wrongly.
absl::Status InspectBin(const onnx::GraphProto& graph, conversion::Result& result);

}  // namespace seam

#endif  // SEAM_DRIVERS_HORIZON_OUTCOME_H_
