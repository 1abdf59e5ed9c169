// What a driver implements. Nothing here names a vendor.
#ifndef SEAM_RUNTIME_DEVICE_DEVICE_H_
#define SEAM_RUNTIME_DEVICE_DEVICE_H_

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "runtime/base/files.h"
#include "runtime/tensor/value.h"

namespace seam {

// One input or output of a segment, as the device needs or gives it.
struct Port {
  std::string name;

  // With strides, the executor supplies a tensor of exactly this layout, for outputs too.
  // Without, tensors are dense and a size may be -1. The segment then shapes its own outputs, and
  // allocates those that have no `min_bytes`.
  Layout layout;
  Shape largest;          // What each size that is -1 may reach, if the device says.
  bool any_rank = false;  // The layout's shape says nothing.
  bool sequence = false;
  bool optional = false;

  Memory* memory = nullptr;  // Null: the host's.
  size_t min_bytes = 0;      // Of the buffer, where the device wants more than the layout spans.

  // The bytes between and after the elements must be zero, which in another segment's output they
  // are not.
  bool zero_gaps = false;

  bool fixed() const { return !any_rank && !layout.strides.empty(); }
  bool needs_buffer() const { return fixed() || min_bytes > 0; }
};

struct Signature {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

// A loaded piece of a model.
class Segment {
 public:
  virtual ~Segment() = default;

  virtual const Signature& signature() const = 0;

  // Both lists follow the signature. The CPU's segments are called on any thread, several at once;
  // an accelerator's only on that device's threads.
  //
  // DEADLINE_EXCEEDED means that the device may still be using the tensors. The executor then
  // neither frees nor reuses them.
  virtual absl::Status Run(std::span<const Value> inputs, std::span<Value> outputs) = 0;
};

// What there is to load a segment from. A driver takes the form that it understands.
struct SegmentSource {
  absl::string_view onnx;
  Path converted;
  std::string model;  // Which one, if that file packs several models or gears.

  // The segment will run only a few times, so loading should not spend time on optimising it.
  bool throwaway = false;
};

// The arithmetic that a device computes in, which sets what error to expect of it.
enum class Precision : uint8_t { kFloat32, kFloat16, kInt8 };

struct DeviceInfo {
  std::string name;         // As --device takes it.
  std::string description;  // What really computes. A simulator or stand-in says so here.
  Precision precision = Precision::kFloat32;
  int cores = 1;           // It gets a thread for each, so that many calls may run at once.
  std::string target;      // The chip, as --target names it.
  std::string pack_flags;  // What else `pack` needs to convert for exactly this device.
};

// Outlives its segments. One thread at a time loads, perhaps while other segments run.
class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;

  virtual absl::StatusOr<std::unique_ptr<Segment>> Load(const SegmentSource& source) = 0;
  // The names of the shapes that a file was converted for, each of which loads as a model. Most
  // files have one, without a name.
  virtual absl::StatusOr<std::vector<std::string>> GearsOf(const Path& /*converted*/) {
    return std::vector<std::string>(1);
  }
};

}  // namespace seam

#endif  // SEAM_RUNTIME_DEVICE_DEVICE_H_
