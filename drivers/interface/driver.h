#ifndef SEAM_DRIVERS_INTERFACE_DRIVER_H_
#define SEAM_DRIVERS_INTERFACE_DRIVER_H_

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/converter/converter.h"
#include "runtime/converter/log_pattern.h"
#include "runtime/device/device.h"
#include "runtime/graph/options/pack_options.h"
#include "runtime/graph/target/target.h"

namespace seam {

// A setting of a vendor's converter that Seam's core does not know. The command line offers it as
// the flag --NAME, and the converter finds it under NAME in ConverterSettings::driver_options.
struct DriverOption {
  std::string name;
  std::string value_form;  // For the help, such as "CHIP".
  std::string help;
  std::string environment_variable;  // That stands in for the flag, if there is one.
  std::vector<std::string> choices;  // Empty if any value will do.
  bool is_text_file = false;         // The value is a path, and the converter gets the file's text.
};

// What a configuration file of a vendor's converter says, in Seam's terms.
struct VendorConfig {
  Path model;
  std::string target;
  PackOptions options;
  ConverterSettings settings;
  bool takes_nv12 = false;
  std::vector<std::string> dropped_keys;  // They are not carried over.
};

// Everything that one vendor brings.
struct Driver {
  std::string device;
  bool takes_which = false;  // Its device may be named as "DEVICE:WHICH".
  std::vector<Target> targets;
  std::vector<DriverOption> options;
  std::vector<std::string> extensions;         // Of its converted files.
  std::vector<std::string> weight_extensions;  // Of its files that hold weights, but no graph.
  std::span<const LogPattern> log_patterns;
  std::string advice;  // For whoever gives one of those files in place of an ONNX file.

  // UNAVAILABLE if this machine has no such device, with where it looked and what to do.
  absl::StatusOr<std::unique_ptr<Device>> (*open)(const DeviceOptions&);

  // Reads a YAML file of its converter. Its samples are written into the empty `folder`. May be
  // null.
  absl::StatusOr<VendorConfig> (*read_config)(const Path& file, const Path& folder) = nullptr;

  // Releases what the vendor's runtime holds for the whole process. May be null.
  void (*shut_down)() = nullptr;
};

}  // namespace seam

#endif  // SEAM_DRIVERS_INTERFACE_DRIVER_H_
