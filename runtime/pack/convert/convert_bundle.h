#ifndef SEAM_RUNTIME_PACK_CONVERT_CONVERT_BUNDLE_H_
#define SEAM_RUNTIME_PACK_CONVERT_CONVERT_BUNDLE_H_

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "proto/conversion.pb.h"
#include "runtime/base/files.h"
#include "runtime/device/device.h"
#include "runtime/graph/target/target.h"
#include "runtime/pack/convert/convert_options.h"
#include "runtime/pack/convert/toolchain.h"
#include "runtime/pack/packed.h"

namespace seam {

// What converting needs beside a bundle. A search may call ConvertBundle again and again with other
// precisions in the options, and the toolchain then converts only the segments that they change.
struct ConversionContext {
  const Target& target;
  const ConvertOptions& options;
  std::span<const Path> samples;  // To calibrate on.
  Toolchain& toolchain;
  Device& cpu;
  std::function<void(absl::string_view)> progress;
  Precisions widened;      // By the segments' own nodes. The options' go before these.
  std::string nv12_input;  // The image that the device is to take as NV12, if there is one.
};

// It has either a converted bundle or refusals.
struct ConversionOutcome {
  std::optional<Packed> converted;
  // The same with each file's emulation in its place, if the converter gives those.
  std::optional<Bundle> emulated;
  Precisions precisions;  // All that the converter was asked for, by the segments' nodes.
  std::vector<std::string> narrowed_nodes;
  std::vector<conversion::Result> refusals;  // Each names nodes, or an older opset.
};

// Calibrates, and converts every variant of every device step.
absl::StatusOr<ConversionOutcome> ConvertBundle(Packed packed, const ConversionContext& context);

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_CONVERT_CONVERT_BUNDLE_H_
