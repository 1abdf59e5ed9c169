// Reading what hb_mapper and hb_compile leave behind.
#ifndef SEAM_DRIVERS_HORIZON_COMPILER_OUTCOME_H_
#define SEAM_DRIVERS_HORIZON_COMPILER_OUTCOME_H_

#include <set>
#include <string>

#include "runtime/converter/converter.h"

namespace seam {

// Takes the placement and the estimated time from the log, and from hb_compile's the cosines too.
void ReadSuccessLog(const std::string& log, conversion::Result& result);

// Whether hb_mapper calibrated on several samples at once, and did not have to give that up.
bool CalibratedOnStacks(absl::string_view log);

// The time that hb_compile's report estimates, as a line like the one that hb_mapper logs. Empty if
// the report has none.
std::string EstimateIn(const std::string& report);

// Gives the reason, and the graph's nodes that the log blames.
void ReadFailureLog(const std::string& log, const onnx::GraphProto& graph,
                    conversion::Result& result);

bool FailedToRemoveNodes(absl::string_view log);

// Whether the ports of the file have the shapes of the job. At rank 4, axes of size 1 may differ.
bool KeepsShapesOfPorts(const std::string& bin, const ConversionJob& job);

// The inputs that the converter put a Transpose before, of its own accord.
absl::StatusOr<std::set<std::string>> PermutedInputs(const std::string& bin);

// Success proves little. Turns the result into a rejection if a board could not run its file, or
// would run it wrongly.
absl::Status InspectBin(const onnx::GraphProto& graph, conversion::Result& result);

}  // namespace seam

#endif  // SEAM_DRIVERS_HORIZON_COMPILER_OUTCOME_H_
