#ifndef SEAM_RUNTIME_PACK_PLAN_BATCHING_H_
#define SEAM_RUNTIME_PACK_PLAN_BATCHING_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/manifest.pb.h"
#include "runtime/base/files.h"
#include "runtime/bundle/interface.h"
#include "runtime/graph/batching/padding_choice.h"
#include "runtime/graph/options/pack_options.h"
#include "runtime/graph/partition/causes.h"
#include "runtime/pack/sample_runs.h"
#include "runtime/pack/sample_sequences.h"
#include "runtime/pack/self_check.h"
#include "runtime/pack/simplify.h"

namespace seam {

// A model for which merging and padding have been decided. Its graph has the masks that they need.
// It can be partitioned any number of times.
struct BatchedModel : SimplifiedModel {
  manifest::Manifest manifest;  // It has the inputs, the outputs and the batching, but no steps.
  Interface interface;          // Its buckets are the user's, and those of inner axes.
  PaddingChoice padding;
  LostShapes lost_shapes;
  std::vector<Path> samples;
  // If it is set, `samples` are some of its steps.
  std::shared_ptr<const SampleSequences> sample_sequences;
  std::vector<AxisSizes> sample_sizes;
  // For each sample, if the shapes do not tell the work and there is a device to share it with.
  std::vector<MeasuredWork> sample_work;
  std::string passed_over;  // Which files among the samples were not read, in words.

  // If there are any, `working` only makes calls to them, and runs on the CPU.
  std::vector<BatchedModel> callees;
  AxisSet never_empty_axes;

  // What a check against the original has to allow for.
  bool is_random = false;
  OwnRounding rounding;
};

// The second stage of packing, in its two halves. Between them a model may be outlined.
absl::StatusOr<BatchedModel> PlanMerging(SimplifiedModel model, const PackOptions& options);
absl::Status PlanPadding(const PackOptions& options, BatchedModel& model);

// The buckets that the inputs' axes will have if device steps need them all.
Buckets LikelyBuckets(const BatchedModel& model, const Target& target);

// The axis of a decoder's new positions, if the model is one and that varies.
std::optional<std::string> AxisOfNewPositions(const Interface& interface);

// Replaces the manifest's list of axes with the model's, at these buckets.
void WriteAxes(const BatchedModel& model, const Buckets& buckets, manifest::Manifest& manifest);

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_PLAN_BATCHING_H_
