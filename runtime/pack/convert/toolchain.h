#ifndef SEAM_RUNTIME_PACK_CONVERT_TOOLCHAIN_H_
#define SEAM_RUNTIME_PACK_CONVERT_TOOLCHAIN_H_

#include <atomic>
#include <mutex>
#include <string>

#include "runtime/converter/converter.h"
#include "runtime/device/device.h"

namespace seam {

// A converter, with a cache before it and an investigator behind it. Thread-safe.
class Toolchain {
 public:
  // `cache` is a folder. Empty: nothing is cached.
  Toolchain(const Converter& converter, std::string version, Path cache, Device& cpu)
      : converter_(converter), version_(std::move(version)), cache_(std::move(cache)), cpu_(cpu) {}

  // The result is a file or a refusal. A refusal has happened at least twice, and gives either an
  // older opset to use or the nodes at fault, which are found by bisection if the log does not say.
  // A fault of the machine, the tool or the settings is an error, and is never cached.
  absl::StatusOr<conversion::Result> Convert(const ConversionJob& job,
                                             const ConverterSettings& settings);

  int tool_runs() const { return tool_runs_; }

 private:
  absl::StatusOr<conversion::Result> ConvertAfresh(const ConversionJob& job,
                                                   const ConverterSettings& settings);
  absl::StatusOr<conversion::Result> RunOnce(ConversionJob job, ConverterSettings settings);

  // Runs a second time after a failure. A refusal keeps only the nodes that both runs named.
  absl::StatusOr<conversion::Result> RunWithRetry(const ConversionJob& job,
                                                  const ConverterSettings& settings);

  // An error if the result blames the machine or the settings.
  absl::Status CheckSetup(const conversion::Result& result) const;

  // The newest opset, up to that of the first graph asked about, in which the tool converts a plain
  // convolution. If there is none the tool is broken and its refusals mean nothing, which is an
  // error.
  absl::StatusOr<int> NewestOpset(const onnx::ModelProto& graph, const ConverterSettings& settings);
  absl::StatusOr<int> FindNewestOpset(const onnx::ModelProto& graph, ConverterSettings settings);

  // Adds to the refusal the last node of the shortest prefix of the graph that fails. Gives the
  // file instead if the graph converts after all.
  absl::StatusOr<conversion::Result> Bisect(const ConversionJob& job,
                                            const ConverterSettings& settings,
                                            conversion::Result refusal);
  std::string CacheKey(const ConversionJob& job, const ConverterSettings& settings) const;

  const Converter& converter_;
  const std::string version_;
  const Path cache_;
  Device& cpu_;
  std::atomic<int> tool_runs_ = 0;
  std::once_flag probed_once_;
  absl::StatusOr<int> newest_opset_;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_CONVERT_TOOLCHAIN_H_
