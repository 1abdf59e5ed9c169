#ifndef SEAM_RUNTIME_BUNDLE_BATCH_RULES_H_
#define SEAM_RUNTIME_BUNDLE_BATCH_RULES_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "proto/manifest.pb.h"
#include "runtime/bundle/interface.h"
#include "runtime/bundle/run_shapes.h"

namespace seam {

// What decides which batches a request can join.
struct BatchKey {
  AxisSizes sizes;  // Its own, without padding.
  int64_t rows = 1;
  // At sizes that are too small for the model, its shapes need not be as the manifest says. Such a
  // request may not grow at all, and runs exactly as it came.
  RunShapes::Growth growth = RunShapes::Growth::kNone;
  // Requests of one group can share a run. One without a group runs alone.
  std::optional<std::string> group;
};

// How a program's requests may be put together, as its manifest declares. It is immutable.
class BatchRules {
 public:
  // Whether a request's length may be padded beyond its own bucket, to that of a longer neighbour.
  // On an int8 device it may not, since each bucket has scales of its own.
  enum class BucketUse : uint8_t { kShared, kOwn };

  static absl::StatusOr<BatchRules> Parse(const manifest::Manifest& manifest);

  const Interface& interface() const { return interface_; }
  const RunShapes& shapes() const { return shapes_; }
  bool merges() const { return !batching_.row_axis().empty() && !has_callees_; }
  // A program that has callees leaves merging, padding and splitting to them.
  bool has_callees() const { return has_callees_; }
  const std::string& row_axis() const { return batching_.row_axis(); }
  const auto& padded_axes() const { return batching_.padded_axes(); }

  // The most rows that merging puts in one run.
  int64_t max_rows() const;

  // Whether a request with so many rows has to run in parts.
  bool MustSplit(int64_t rows) const;

  // Where the value has its rows, if it has any.
  std::optional<int> RowPosition(const ValueSpec& spec) const;

  // What the input is padded with.
  double FillValue(const std::string& input) const;

  // Checks a request and puts its inputs in order, as Interface::Admit does.
  absl::StatusOr<BatchKey> Admit(NamedValues& inputs, BucketUse use = BucketUse::kShared) const;

 private:
  absl::Status CheckBuckets(const AxisSizes& sizes) const;
  absl::Status CheckPaddedAxes() const;

  // A request's sizes as the steps take them to be: accepted padding counts as part of it.
  AxisSizes WithAcceptedPadding(AxisSizes sizes) const;
  bool CanPad(const NamedValues& inputs, const AxisSizes& sizes) const;
  std::string GroupOf(const NamedValues& inputs, const BatchKey& key, BucketUse use) const;

  Interface interface_;
  RunShapes shapes_;
  manifest::Batching batching_;
  bool has_callees_ = false;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_BUNDLE_BATCH_RULES_H_
