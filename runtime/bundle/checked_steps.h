#ifndef SEAM_RUNTIME_BUNDLE_CHECKED_STEPS_H_
#define SEAM_RUNTIME_BUNDLE_CHECKED_STEPS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "proto/manifest.pb.h"
#include "runtime/bundle/dim_expr.h"
#include "runtime/bundle/value_spec.h"

namespace seam {

// Identifies one value among all those of a CheckedManifest.
using SlotId = size_t;
using Slots = std::vector<SlotId>;

// A manifest's steps, with a type for each kind and a slot for each name. See manifest.proto for
// what they mean.
namespace checked {

struct Step;

// A list of steps: a whole program, the body of a loop, or a branch.
struct Body {
  Slots inputs;
  std::vector<Step> steps;
  Slots outputs;
};

// What a step that runs a graph or a converted file reads and writes.
struct Operands {
  Slots inputs;
  std::vector<ValueSpec> input_specs;  // As this step declares them, with their ranges.
  Slots outputs;
  std::vector<ValueSpec> output_specs;
};

struct CpuStep {
  Operands operands;
  std::string graph_file;
};

struct DeviceStep {
  Operands operands;
  std::optional<std::string> graph_file;  // Without one, the step cannot run on the CPU.
  std::vector<manifest::Variant> variants;
  AxisSet padded_axes;  // Along these the step may pad its own inputs to fit a variant.
};

// Pads, slices, joins and transposes, none of which touches an element until a later step reads it.
struct MoveStep {
  struct Move {
    manifest::Move operation;
    Slots inputs;
    SlotId output = 0;
  };
  std::vector<Move> moves;
};

// ONNX's Loop or Scan. A scan is a loop without controls, whose trip count is the length of what it
// slices.
struct LoopStep {
  // Along which axis, and which way, a tensor is taken apart or put together.
  struct Walk {
    int64_t axis = 0;
    bool reverse = false;
  };

  struct Controls {
    std::optional<SlotId> trip_count;
    std::optional<SlotId> condition;
    SlotId trip_in_body = 0;
    SlotId condition_in_body = 0;
    SlotId condition_from_body = 0;
    std::optional<SlotId> trips_taken;  // The value "trips(OUTPUT)", which only observers read.
  };

  std::optional<Controls> controls;
  Slots carried;
  Slots sliced;
  std::vector<Walk> sliced_walks;
  std::vector<Walk> scanned_walks;
  // Without the controls, it takes (carried..., slices...) and gives (carried..., scanned...).
  Body body;
  Slots outputs;  // (carried..., scanned...)
};

struct IfStep {
  SlotId condition = 0;
  Body then_branch;
  Body else_branch;
  Slots outputs;
};

struct SupplyStep {
  manifest::Supply supply;
  SlotId output = 0;
};

struct UnpadStep {
  SlotId input = 0;
  SlotId output = 0;
};

struct RepadStep {
  SlotId input = 0;
  SlotId output = 0;
  std::vector<std::string> binds;
};

struct CallStep {
  size_t callee = 0;  // Among the manifest's callees.
  Slots inputs;
  Slots outputs;
};

struct AppendStep {
  SlotId input = 0;
  SlotId addition = 0;
  int position = 0;
  SlotId output = 0;
};

struct ShapeStep {
  SlotId input = 0;
  SlotId output = 0;
};

struct Step {
  using Kind = std::variant<CpuStep, DeviceStep, MoveStep, LoopStep, IfStep, SupplyStep, UnpadStep,
                            RepadStep, CallStep, AppendStep, ShapeStep>;

  std::string name;
  Kind kind;
  Slots releases;  // The values of its body that nothing reads after this step.
};

// A value that steps read and none computes. It has a file or sizes.
struct Constant {
  SlotId slot = 0;
  std::optional<std::string> file;
  std::vector<DimExpr> sizes;
};

// Visits the steps in inner bodies too, each after the step that holds it.
void ForEachStep(const Body& body, absl::FunctionRef<void(const Step&)> visit);

}  // namespace checked
}  // namespace seam

#endif  // SEAM_RUNTIME_BUNDLE_CHECKED_STEPS_H_
