// The configuration file of hb_mapper and hb_compile.
#ifndef SEAM_DRIVERS_HORIZON_COMPILER_CONFIG_H_
#define SEAM_DRIVERS_HORIZON_COMPILER_CONFIG_H_

#include <set>
#include <string>

#include "drivers/horizon/common/chips.h"
#include "runtime/converter/converter.h"

namespace seam {

// Relative to the folder that the tool runs in, so that it can run in a container.
// Each input's calibration files are in a folder of its name.
inline constexpr char kHbGraphFile[] = "segment.onnx";
inline constexpr char kHbOutputFolder[] = "out";

// The tool's `max_percentile`, where the ranges are left to it and the segment has no int16.
inline constexpr double kMaxPercentile = 0.99995;

absl::Status CheckSettings(const ConverterSettings& settings, const HorizonChip& chip);

// Whether each tensor's range will be its peak over the samples. It is unless the user has tuned
// the calibration, or the tool is hb_compile.
bool CalibratesByPeaks(const ConverterSettings& settings, const HorizonChip& chip);

// How a converted file takes and gives its tensors.
struct Edges {
  std::set<std::string> nhwc_inputs;
  std::string removed_ops;  // The tool takes these off its inputs and outputs, in this order.
};

// It is written as JSON, which is YAML too and has a library to do its quoting.
absl::StatusOr<std::string> ConfigFor(const ConversionJob& job, const std::string& model_name,
                                      const HorizonChip& chip, const ConverterSettings& settings,
                                      const Edges& edges);

}  // namespace seam

#endif  // SEAM_DRIVERS_HORIZON_COMPILER_CONFIG_H_
