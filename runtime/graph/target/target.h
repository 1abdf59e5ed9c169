// What `pack` needs to know of a chip and its converter.
#ifndef SEAM_RUNTIME_GRAPH_TARGET_TARGET_H_
#define SEAM_RUNTIME_GRAPH_TARGET_TARGET_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/device/device.h"
#include "runtime/graph/shapes/node_view.h"

namespace seam {

enum class Unit : uint8_t {
  kAccelerator,
  kVendorCpu,  // Inside the converted model, but on the board's CPU.
};

// One line of an operator table. The first line that lists an operator and holds for it decides.
// A node that no line accepts runs on Seam's own CPU steps.
struct OpSupport {
  absl::string_view ops;  // Space-separated, as the target's opset spells them.
  Unit unit = Unit::kAccelerator;
  bool (*holds)(const NodeView&) = nullptr;  // Null: always.
  absl::string_view limit;                   // What `holds` asks for, to follow "only".
  bool any_attributes = false;               // The target's `attributes` do not apply.
};

// Attributes that are known to survive a converter. For example, {"Pad", "mode", "constant edge"}.
// All three lists are space-separated.
struct AttributeSupport {
  absl::string_view ops;
  absl::string_view attributes;
  absl::string_view words;  // Of a string attribute, the values that survive. Any number does.
};

// How many shapes one converted file takes.
enum class ShapeSupport : uint8_t { kOne, kSeveral, kRanges };

// For a chip that cannot broadcast a mask. Its masks have the whole shape of their tensors, and are
// used only where these figures say that they beat running an unpadded request on the CPU.
struct MaskCosts {
  double seconds_per_element = 0;
  double cpu_seconds_per_operation = 0;
};

// More exact arithmetic for one node than its device's usual.
enum class NodePrecision : uint8_t { kInt16, kFloat32 };

class Converter;

struct Target {
  bool is_cpu() const { return operators.empty(); }

  // Where a node of the target's opset would run. The error says why it would not.
  absl::StatusOr<Unit> UnitFor(const NodeView& node) const;

  std::string name;
  std::string device;  // That runs its bundles.
  Precision precision = Precision::kFloat32;
  std::shared_ptr<const Converter> converter;  // Null: Seam cannot drive it.
  ShapeSupport shapes = ShapeSupport::kOne;
  std::vector<OpSupport> operators;
  // For a converter that passes over attributes without a word. Unless this is empty, a node is
  // taken only if each of its attributes is listed here or has ONNX's default value.
  std::span<const AttributeSupport> attributes;
  std::vector<DType> types;  // Of all tensors but constants.

  int min_opset = 0;
  int max_opset = 0;
  int ir_version = 0;
  size_t max_inputs = std::numeric_limits<size_t>::max();
  size_t max_outputs = std::numeric_limits<size_t>::max();

  // The converter takes no scalar, int64 or bool as a segment's input.
  bool plain_inputs = false;

  // The converter is given one shape at a time, and computes what does not depend on data.
  bool folds_shapes = false;
  // A converted file is to hold only the accelerator's own code, so what the vendor would run on
  // its CPU at a segment's edge runs in Seam's steps.
  bool trims_segments = false;
  // The ways to compute one node more exactly, the cheaper first.
  std::vector<NodePrecision> wider_precisions;
  // Nodes that could overflow fp16 are kept in fp32 without being asked.
  bool guards_fp16 = false;

  std::optional<MaskCosts> mask_costs;  // Empty: masks are cheap.
};

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_TARGET_TARGET_H_
