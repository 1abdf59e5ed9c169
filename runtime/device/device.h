// What a driver implements. Nothing here names a vendor.
#ifndef SEAM_RUNTIME_DEVICE_DEVICE_H_
#define SEAM_RUNTIME_DEVICE_DEVICE_H_

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "runtime/base/files.h"
#include "runtime/base/status.h"
#include "runtime/tensor/value.h"

namespace seam {

// One input or output of a segment, as the device needs or gives it.
struct Port {
  std::string name;

  // With strides, the executor supplies a tensor of exactly this layout, for outputs too.
  // Without, tensors are dense and a size may be -1. The segment then shapes its own outputs, and
  // allocates those that have no `min_bytes`.
  Layout layout;
  Shape largest;                        // What each size that is -1 may reach, if the device says.
  std::vector<std::string> axis_names;  // Of each size, if the model's file names some.
  bool any_rank = false;                // The layout's shape says nothing.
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

// A call that the device has been given, and that goes on by itself. It is for one thread at a
// time. Until it has ended, neither it, its segment nor its tensors may be destroyed.
class PendingCall {
 public:
  virtual ~PendingCall() = default;

  // Returns the call's outcome, or DEADLINE_EXCEEDED if it has not ended within `timeout`.
  virtual absl::Status Wait(absl::Duration timeout) = 0;

  // For a call that has timed out, whose outcome nobody wants any more. It returns promptly.
  virtual bool HasEnded() = 0;
};

// A loaded piece of a model. The CPU's segments are called on any thread, several at once. An
// accelerator's are called only by its DeviceQueue.
class Segment {
 public:
  virtual ~Segment() = default;

  virtual const Signature& signature() const = 0;

  // Returns when the call has ended. Both lists follow the signature.
  virtual absl::Status Run(std::span<const Value> inputs, std::span<Value> outputs) = 0;

  // The same for a caller that may stop waiting. The result is null if the call has ended already.
  // A call that has not may write into the outputs' buffers, but must leave the lists alone.
  virtual absl::StatusOr<std::unique_ptr<PendingCall>> Start(std::span<const Value> inputs,
                                                             std::span<Value> outputs) {
    SEAM_RETURN_IF_ERROR(Run(inputs, outputs));
    return nullptr;
  }
};

// A segment of a device that can be waited for with a timeout. It implements Start in place of Run.
class AsyncSegment : public Segment {
 public:
  absl::Status Run(std::span<const Value> inputs, std::span<Value> outputs) final {
    SEAM_ASSIGN_OR_RETURN(const std::unique_ptr<PendingCall> call, Start(inputs, outputs));
    if (call == nullptr) return absl::OkStatus();
    return call->Wait(absl::InfiniteDuration());
  }

  absl::StatusOr<std::unique_ptr<PendingCall>> Start(std::span<const Value> inputs,
                                                     std::span<Value> outputs) override = 0;
};

// A timeout as C interfaces take it. It is at least 1, since to some of them 0 means for ever.
inline int32_t TimeoutMilliseconds(absl::Duration timeout) {
  const int64_t milliseconds = absl::ToInt64Milliseconds(timeout);
  return static_cast<int32_t>(
      std::clamp<int64_t>(milliseconds, 1, std::numeric_limits<int32_t>::max()));
}

// What there is to load a segment from. A driver takes the form that it understands.
struct SegmentSource {
  absl::string_view onnx;
  Path converted;
  std::string model;  // Which one, if that file packs several models.

  // The segment will run only a few times, so loading should not spend time on optimising it.
  bool throwaway = false;
};

// The arithmetic that a device computes in, which sets what error to expect of it.
enum class Precision : uint8_t { kFloat32, kFloat16, kInt8 };

struct DeviceInfo {
  std::string name;         // Of its driver.
  std::string description;  // What really computes, as the vendor's library reports it.
  Precision precision = Precision::kFloat32;
  int calls_in_flight = 1;  // So many calls may be under way at once.
  std::string target;       // The name of the chip's Target.
  std::string pack_flags;   // The driver's own options that convert for exactly this device.
};

struct DeviceOptions {
  int cpu_threads_per_call = 1;
  // For a device whose runtime does part of each call on the CPU, so that one call would idle it.
  int calls_per_core = 2;
  std::string which;  // What follows the colon in a device's name.
};

// Outlives its segments. One thread at a time loads, perhaps while other segments run.
class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;

  virtual absl::StatusOr<std::unique_ptr<Segment>> Load(const SegmentSource& source) = 0;

  // The names of the models that a file holds, one for each shape that it was converted for. Most
  // files hold one, without a name.
  virtual absl::StatusOr<std::vector<std::string>> ModelsIn(const Path& /*converted*/) {
    return std::vector<std::string>(1);
  }
};

}  // namespace seam

#endif  // SEAM_RUNTIME_DEVICE_DEVICE_H_
