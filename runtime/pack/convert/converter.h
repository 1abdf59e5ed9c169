// What a driver implements to have `pack` drive its vendor's tool.
#ifndef SEAM_RUNTIME_PACK_CONVERT_CONVERTER_H_
#define SEAM_RUNTIME_PACK_CONVERT_CONVERTER_H_

#include <map>
#include <string>
#include <vector>

#include "onnx/onnx_pb.h"
#include "proto/conversion.pb.h"
#include "runtime/base/files.h"
#include "runtime/tensor/value.h"

namespace seam {

struct ConverterSettings {
  std::string command;  // Shell text to run in place of the tool. Empty: the tool, from PATH.
  std::map<std::string, std::string> options;
  std::map<std::string, std::string> precisions;  // By node.
};

struct ConversionJob {
  onnx::ModelProto graph;                // Of fixed shapes.
  std::vector<NamedValues> calibration;  // In the order of its inputs.

  // Stacking several samples along their first axis would change the results.
  bool mixes_rows = false;
};

// Stateless, and called on several threads at once.
class Converter {
 public:
  virtual ~Converter() = default;

  virtual std::string extension() const = 0;

  // The tool's name and version. An error if it does not run, or the settings are wrong.
  virtual absl::StatusOr<std::string> Identify(const ConverterSettings& settings,
                                               const Path& folder) const = 0;

  // Works in the empty `folder`. A refusal of the graph is a result; an error is any other failure.
  virtual absl::StatusOr<conversion::Result> Convert(ConversionJob job,
                                                     const ConverterSettings& settings,
                                                     const Path& folder) const = 0;
};

struct ToolRun {
  int status = 0;
  std::string log;
};

// Runs `tool`, or the user's command for it, in `folder`. The arguments never pass through a shell.
absl::StatusOr<ToolRun> RunTool(const std::string& tool, std::vector<std::string> arguments,
                                const ConverterSettings& settings, const Path& folder);

// The last lines of a log, for a message.
std::string LogTail(absl::string_view log);

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_CONVERT_CONVERTER_H_
