// The symbolic shape analysis, which batching, cropping and partitioning all read.
#ifndef SEAM_RUNTIME_GRAPH_SHAPES_ANALYSIS_H_
#define SEAM_RUNTIME_GRAPH_SHAPES_ANALYSIS_H_

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/device/device.h"
#include "runtime/graph/ir/builder.h"
#include "runtime/graph/shapes/inferred_type.h"

namespace seam {

// What a node does along an axis that stands in the way of merging or padding along it.
struct Hazard {
  enum class Kind : uint8_t {
    kPositional,  // A position's result depends on where it is or on earlier ones. Padding is safe.
    kFragile,     // Positions are independent, but padding might hold a value that is an error.
    kMixes,       // A result depends on later positions, or on where the end is. A mask can help.
    kSizeAsData,  // One input holds the size, and must hold the true one.
    kLeaks,       // The size shapes the result in some other way, so the node needs the true size.
    kFixes,       // The node works at one size only.
  };

  bool forbids_merging() const { return kind != Kind::kFragile; }

  Kind kind;
  std::string axis;
  std::string node;
  std::string why;  // Follows the node's name.
  int input = 0;    // For kSizeAsData.
};

// A tensor from the request that indexes a table.
struct Lookup {
  std::string node;
  std::string origin;  // See InferredType::origin.
  int64_t table_size = 0;
  bool nested = false;
};

// Two of the model's axes that meet in one operator.
struct Tie {
  std::string a;
  std::string b;
  bool strict = false;  // They must be equal. Otherwise one may also be 1, and broadcast.
};

// Weights that a node only rearranges must reach a converter as constants.
inline constexpr int64_t kMaxFoldedForConverter = int64_t{1} << 24;

struct AnalysisOptions {
  Device* cpu = nullptr;  // Tells the types and shapes that no rule does, and computes constants.
  AxisSizes limits;       // The largest size of those axes that have one.
  AxisSizes least;        // See Analysis::least.
  int64_t max_folded_elements = InferredType::kMaxSizes;
  // The inputs' sizes that follow from their other axes, by the text that the inputs have for them.
  std::map<std::string, DimExpr> derived_sizes;
  // Extents that the caller knows better than the rules do, by value.
  std::map<std::string, PartialShape> declared_shapes;
};

// Refers to the model's initializers, so it is out of date once one is removed.
struct Analysis {
  // The model's names are unique across all its graphs, and its inputs' axes all have names.
  static Analysis OfModel(const onnx::ModelProto& model, const AnalysisOptions& options);

  // Of nodes that stand in for some of the model's. It must not outlive `outer`.
  static Analysis OfFragment(const Fragment& fragment, int opset, const Analysis& outer);

  // Of a name that it does not know, nothing is known.
  const InferredType& Of(const std::string& name) const;

  // A size that only a run can tell, unlike any other so far.
  DimExpr NewUnknown();

  AnalysisOptions options;
  const Analysis* outer = nullptr;
  std::set<std::string> inputs;  // The model's own.
  AxisSet input_axes;
  std::unordered_map<std::string, InferredType> inferred;
  std::vector<Hazard> hazards;  // In the order of the graph.
  std::vector<Lookup> lookups;
  std::vector<Tie> ties;
  // The shapes and hazards above hold for certain only where none of these is negative.
  std::vector<DimExpr> conditions;
  AxisSizes least;                                // With an axis shorter than this, a run fails.
  std::map<std::string, DimExpr> unknown_bounds;  // The most that each unknown size can be.
  mutable AxisSet limits_relied_on;               // A comparison was decided by these axes' limits.
  bool random = false;
  int unknown_sizes = 0;
};

// Whether Seam knows the shapes that the operator gives, and which axes it mixes.
bool HasShapeRule(const Node& node);

// Whether the node draws random numbers.
bool IsRandom(const Node& node, const Analysis& analysis);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_SHAPES_ANALYSIS_H_
