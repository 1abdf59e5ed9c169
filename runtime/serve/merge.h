#ifndef SEAM_RUNTIME_SERVE_MERGE_H_
#define SEAM_RUNTIME_SERVE_MERGE_H_

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/bundle/batch_rules.h"
#include "runtime/exec/mirror.h"
#include "runtime/tensor/value.h"

// Putting requests together into one run's inputs, and taking its outputs apart. All of these
// allocate, and so may throw std::bad_alloc.

namespace seam {

// A request's inputs, once BatchRules has admitted them.
struct BatchMember {
  NamedValues inputs;
  BatchKey key;
  std::optional<int64_t> wanted_row;  // It gets its rows from here on, if those are free.
};

struct MergedInputs {
  NamedValues inputs;
  AxisSizes sizes;                  // Rounded up to buckets.
  std::vector<AxisSizes> lengths;   // See Job::lengths.
  std::vector<int64_t> first_rows;  // Of each member.
  std::map<std::string, RowParts> resident_inputs;
};

struct MergeOptions {
  AxisSizes min_sizes;       // An axis that may be padded is padded to at least its entry.
  bool has_mirrors = false;  // Resident inputs are left where they are.
};

// The members must be of one group. They follow one another, unless they want other rows. Spare
// rows repeat the last member's last.
//
// With the buckets batch = 4 and seq = 8, members of shape [1,3] and [2,5] become one input of
// shape [4,8], whose rows have the lengths 3, 5, 5 and 5.
MergedInputs Merge(const BatchRules& rules, std::span<const BatchMember* const> members,
                   const MergeOptions& options = {});

// One member's part of a value of the batch, whose rows start at `first_row`. The result is dense.
// In the example above, the second member's part starts at row 1 and has the shape [2,5].
absl::StatusOr<Value> Extract(const BatchRules& rules, const ValueSpec& spec, const Value& whole,
                              const AxisSizes& batch_sizes, const BatchKey& member,
                              int64_t first_row);

// Some of an admitted request's rows, as a request of their own.
NamedValues TakeRows(const BatchRules& rules, NamedValues inputs, int64_t first, int64_t rows);

// Puts together what the parts of a split request gave for one value, whose rows lie along
// `row_position`. A value without rows is the same in every part.
absl::StatusOr<Value> JoinRows(const ValueSpec& spec, std::optional<int> row_position,
                               std::span<const Value> parts);

}  // namespace seam

#endif  // SEAM_RUNTIME_SERVE_MERGE_H_
