#ifndef SEAM_RUNTIME_PACK_CONVERT_TOOLCHAIN_H_
#define SEAM_RUNTIME_PACK_CONVERT_TOOLCHAIN_H_

#include <atomic>
#include <mutex>
#include <string>

#include "runtime/device/device.h"
#include "runtime/pack/convert/converter.h"

namespace seam {

// A converter, with a cache before it and an investigator behind it. Thread-safe.
class Toolchain {
 public:
  // `cache` is a folder. Empty: nothing is cached.
  Toolchain(const Converter& converter, std::string version, Path cache, Device& cpu)
      : converter_(converter), version_(std::move(version)), cache_(std::move(cache)), cpu_(cpu) {}

  // A rejection always names nodes, found by bisection if the log does not.
  absl::StatusOr<conversion::Result> Convert(const ConversionJob& job,
                                             const ConverterSettings& settings);

  int tool_runs() const { return tool_runs_; }

 private:
  absl::StatusOr<conversion::Result> RunOnce(const ConversionJob& job,
                                             const ConverterSettings& settings);

  // A tool that refuses even a plain convolution is broken, and its refusals mean nothing.
  absl::Status CheckHealth(const ConverterSettings& settings);
  absl::StatusOr<std::string> Bisect(const ConversionJob& job, const ConverterSettings& settings);
  std::string CacheKey(const ConversionJob& job, const ConverterSettings& settings) const;

  const Converter& converter_;
  const std::string version_;
  const Path cache_;
  Device& cpu_;
  std::atomic<int> tool_runs_ = 0;
  std::once_flag health_once_;
  absl::Status health_;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_CONVERT_TOOLCHAIN_H_
