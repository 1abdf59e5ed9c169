// The symbolic shape analysis, which batching, cropping and partitioning all read.
#ifndef SEAM_RUNTIME_PACK_SHAPES_ANALYSIS_H_
#define SEAM_RUNTIME_PACK_SHAPES_ANALYSIS_H_

#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/device/device.h"
#include "runtime/pack/graph/builder.h"
#include "runtime/pack/shapes/facts.h"

namespace seam {

// A reason why an axis may not be merged or padded along.
struct Hazard {
  enum class Kind : uint8_t {
    kPositional,  // A position's result depends on where it is or on earlier ones. Padding is safe.
    kFragile,     // Positions are independent, but made-up values might be out of range.
    kMixes,       // It depends on later positions too. A mask may make padding safe.
    kLeaks,       // The size itself shapes the result.
  };

  bool forbids_merging() const { return kind != Kind::kFragile; }

  Kind kind;
  std::string axis;
  std::string node;
  std::string why;      // Follows the node's name.
  bool nested = false;  // The node is in a body.
};

// A tensor from the request that indexes a table.
struct Lookup {
  std::string node;
  std::string origin;  // See Facts::origin.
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
  int64_t max_folded_elements = Facts::kMaxSizes;
};

// Refers to the model's initializers, so it is out of date once one is removed.
struct Analysis {
  // The model's names are unique across all its graphs, and its inputs' axes all have names.
  static Analysis OfModel(const onnx::ModelProto& model, const AnalysisOptions& options);

  // Of nodes that stand in for some of the model's. It must not outlive `outer`.
  static Analysis OfFragment(const Fragment& fragment, int opset, const Analysis& outer);

  // Of a name that it does not know, nothing is known.
  const Facts& Of(const std::string& name) const;

  AnalysisOptions options;
  const Analysis* outer = nullptr;
  std::set<std::string> inputs;  // The model's own.
  std::unordered_map<std::string, Facts> facts;
  std::vector<Hazard> hazards;  // In the order of the graph.
  std::vector<Lookup> lookups;
  std::vector<Tie> ties;
  AxisSizes min_padded;      // Below these sizes some window is larger than its input.
  AxisSet limits_relied_on;  // A comparison was decided by these axes' limits.
  bool random = false;
  int unknown_sizes = 0;
};

// Whether the node draws random numbers.
bool IsRandom(const Node& node, const Analysis& analysis);

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_SHAPES_ANALYSIS_H_
