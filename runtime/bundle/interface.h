#ifndef SEAM_RUNTIME_BUNDLE_INTERFACE_H_
#define SEAM_RUNTIME_BUNDLE_INTERFACE_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/manifest.pb.h"
#include "runtime/bundle/padding_limits.h"
#include "runtime/bundle/value_spec.h"

namespace seam {

// The sizes that each axis is rounded up to, in ascending order.
using Buckets = std::map<std::string, std::vector<int64_t>>;

// What a model takes and gives.
struct Interface {
  static absl::StatusOr<Interface> Parse(const manifest::Manifest& manifest);

  // That of the whole bundle, with its `post`, and with a float image where the device takes NV12.
  static absl::StatusOr<Interface> ParseOuter(const manifest::Manifest& manifest);

  // That of this model and then `next`. Each input of `next` whose source is empty is an input too.
  // This model's state outputs follow the outputs of `next`.
  Interface FollowedBy(const Interface& next, const std::vector<std::string>& sources) const;

  // Checks a request's names, types, shapes and ranges, puts the inputs in the model's order, and
  // returns the size of each axis. Tensors are on the host, and dense unless they are state.
  absl::StatusOr<AxisSizes> Admit(NamedValues& values) const;

  // The smallest bucket that holds `size`, or `size` itself if there is none.
  int64_t RoundUp(const std::string& axis, int64_t size) const;

  // The inputs' axes and the inner ones.
  AxisSet AllAxes() const;

  // Both are null if there is none of that name.
  const ValueSpec* FindInput(absl::string_view name) const;
  const ValueSpec* FindOutput(absl::string_view name) const;

  bool has_state() const { return !sequences.states().empty(); }

  // Whether the output becomes an input of a sequence's next request.
  bool IsStateOutput(absl::string_view name) const;

  // Whether the server makes the input for every request of a sequence.
  bool IsSuppliedInSequences(absl::string_view name) const;

  std::vector<ValueSpec> inputs;
  std::vector<ValueSpec> outputs;
  AxisSet axes;        // Of the inputs.
  AxisSet inner_axes;  // Those that arise during a run.
  Buckets buckets;     // Of the axes that have some.
  AxisSet growing_axes;
  AxisSet never_empty_axes;
  PaddingLimits padding_limits;
  manifest::Sequences sequences;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_BUNDLE_INTERFACE_H_
