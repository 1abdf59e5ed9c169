// What a driver implements to have `pack` drive its vendor's tool.
#ifndef SEAM_RUNTIME_CONVERTER_CONVERTER_H_
#define SEAM_RUNTIME_CONVERTER_CONVERTER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "onnx/onnx_pb.h"
#include "proto/conversion.pb.h"
#include "proto/manifest.pb.h"
#include "runtime/base/files.h"
#include "runtime/device/device.h"
#include "runtime/graph/target/target.h"
#include "runtime/tensor/value.h"

namespace seam {

using Precisions = std::map<std::string, NodePrecision>;  // By node.

// "int16" or "fp32".
absl::string_view NameOf(NodePrecision precision);

struct ConverterSettings {
  // The value of one of the driver's own options. Empty if it is not set.
  std::string DriverOption(const std::string& name) const;

  std::string command;  // Shell text to run in place of the tool. Empty: the tool, from PATH.
  std::string python;   // Shell text that starts the tool's own Python.
  std::map<std::string, std::string> driver_options;  // Those that the driver declares.
  std::map<std::string, std::string> tool_options;    // They go to the tool as they are.
  Precisions precisions;
  Path tool_cache;  // A folder for what the tool keeps between runs. Empty: it is to keep nothing.
};

using InputShapes = std::map<std::string, Shape>;

struct ConversionJob {
  onnx::ModelProto graph;  // Its sizes are fixed, unless there are several `shapes`.
  // Each set of shapes to convert for or, of a `range`, the smallest and the largest.
  std::vector<InputShapes> shapes;
  bool range = false;
  std::vector<NamedValues> calibration;  // For int8, in the order of its inputs.
  // Stacking several samples along their first axis would change the results.
  bool mixes_rows = false;
  // The file is to take pixels in place of the first input. See Converter::TakesPixels.
  bool takes_pixels = false;
  // The file is to take NV12 in place of its one input, and make this image of it.
  std::optional<manifest::Image> nv12;
};

// Stateless, and called on several threads at once.
class Converter {
 public:
  virtual ~Converter() = default;

  virtual std::string extension() const = 0;

  // Results are cached under this number. A driver raises it when it changes how it calls its tool.
  virtual int cache_generation() const = 0;

  // Whether these settings have the device itself make the model's first input out of pixels. The
  // result of the job that reads that input then gives their sizes.
  virtual bool TakesPixels(const ConverterSettings& /*settings*/) const { return false; }

  // Whether a job may have this as its `nv12`, for batches of up to so many rows.
  virtual bool TakesNv12(const manifest::Image& /*image*/, int64_t /*rows*/) const { return false; }

  // Whether the chip cuts an image's channels into groups faster than a tensor's last axis.
  virtual bool CutsChannelsFastest() const { return false; }

  // Whether the tool gives each int8 tensor the scale that just holds its peak over the samples,
  // and leaves out a Clip which that scale makes redundant. A Clip then sets a tensor's range.
  virtual bool TakesRangesFromClips(const ConverterSettings& /*settings*/) const { return false; }

  // Where the tool chooses the ranges, the share of each int8 tensor's elements that it keeps from
  // saturating by default.
  virtual double PercentileOfRanges() const { return 1; }

  // By how many of its steps a convolution's int16 result is too low, on average.
  virtual double TruncationOfInt16() const { return 0; }

  // Changes what depends on the settings, before the model is packed for the target.
  virtual void AdjustTarget(const ConverterSettings& /*settings*/, Target& /*target*/) const {}

  // The tool's name and version. An error if it does not run, or the settings are wrong.
  virtual absl::StatusOr<std::string> Identify(const ConverterSettings& settings,
                                               const Path& folder) const = 0;

  // Works in the empty `folder`. A refusal of the graph is a result; an error is any other failure.
  virtual absl::StatusOr<conversion::Result> Convert(ConversionJob job,
                                                     const ConverterSettings& settings,
                                                     const Path& folder) const = 0;

  // The most sets of shapes that one file of this graph may be converted for.
  virtual size_t MaxShapesPerFile(const onnx::GraphProto& /*graph*/) const { return 1; }

  // A device on the host that loads a result's `emulation`, and keeps its files in `folder`.
  virtual absl::StatusOr<std::unique_ptr<Device>> OpenEmulator(
      const ConverterSettings& /*settings*/, const Path& /*folder*/) const {
    return absl::UnimplementedError("the converter has no emulator");
  }
};

struct ToolRun {
  int status = 0;
  std::string log;
};

// Runs `tool`, or the user's command for it, in `folder`. The arguments never pass through a shell.
absl::StatusOr<ToolRun> RunTool(const std::string& tool, std::vector<std::string> arguments,
                                const ConverterSettings& settings, const Path& folder,
                                const std::vector<std::string>& default_environment = {});

// Each as "--KEY=VALUE".
std::vector<std::string> AsFlags(const std::map<std::string, std::string>& flags);

// The last lines of a log, for a message.
std::string LogTail(absl::string_view log);

}  // namespace seam

#endif  // SEAM_RUNTIME_CONVERTER_CONVERTER_H_
