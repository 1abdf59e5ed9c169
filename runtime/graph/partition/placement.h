#ifndef SEAM_RUNTIME_GRAPH_PARTITION_PLACEMENT_H_
#define SEAM_RUNTIME_GRAPH_PARTITION_PLACEMENT_H_

#include <deque>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/graph/lower/lower.h"
#include "runtime/graph/options/pack_options.h"
#include "runtime/graph/passes/working_graph.h"

namespace seam {

enum class Place : uint8_t {
  kDevice,
  kCpu,
  kHost,   // Control flow that the executor drives, or a step of its own for padding.
  kAlias,  // An Identity by which a body returns a value.

  // It depends on no data, so each segment that needs it gets a copy and no cut is ever made for
  // it.
  kEverywhere,
};

struct Placed {
  // For a node that the device could compute, but that is not worth a trip there.
  void MoveToCpu(absl::string_view why) {
    place = Place::kCpu;
    reason = std::string(why);
    follows_neighbours = true;
  }

  const Node* node = nullptr;
  Place place = Place::kCpu;
  std::string reason;  // Why it is not on the device.
  bool follows_neighbours = false;
  bool is_refused_by_table = false;
  Lowered lowered;
};

// Where each node could run, judged by itself alone. The schedule may still move some to the CPU.
class Placement {
 public:
  // `rejected` has the nodes that the converter has refused, by their names in a segment, and why.
  // It is an error if the options name a node or tensor that does not exist.
  static absl::StatusOr<Placement> Create(const WorkingGraph& working, const Analysis& analysis,
                                          const PackOptions& options,
                                          std::map<std::string, std::string> rejected);

  const Target& target() const { return target_; }
  const WorkingGraph& working() const { return working_; }
  const Analysis& analysis() const { return analysis_; }

  Placed& Of(const Node& node) { return placed_.at(&node); }

  // Null for inputs and constants.
  Placed* ProducerOf(const std::string& name);

  // Whether the value consists of sizes that any segment, or the host, can work out for itself.
  bool IsRebuilt(const std::string& name) const {
    return rebuilds_sizes_ && analysis_.Of(name).HasKnownSizes();
  }

  bool IsInitializer(const std::string& name) const { return initializers_.contains(name); }
  bool IsCut(const std::string& name) const { return cuts_.contains(name); }

  // Whether its step must give it, although nothing outside reads it.
  bool IsExposed(const std::string& name) const {
    return exposes_all_ && analysis_.Of(name).IsTensor() &&
           analysis_.Of(name).dtype != DType::kBfloat16;
  }
  // The value behind an alias.
  const std::string& Resolve(const std::string& name);

  // The values that must be there before `name` can be used: itself, unless it can be made
  // anywhere.
  void AddSources(const std::string& name, std::set<std::string>& sources);

 private:
  Placement(const WorkingGraph& working, const Analysis& analysis, const Target& target)
      : working_(working), analysis_(analysis), target_(target) {}

  absl::Status ResolveOverrides(const PackOptions& options);
  void PlaceGraph(const Graph& graph);
  void PlaceNode(Placed& placed, bool nested);

  // Whether it computes integers from shapes alone, and from what a CPU step has computed.
  bool ContinuesIndexOnCpu(const Node& node);

  // The error says why the node cannot run on the device.
  absl::StatusOr<Lowered> LowerForDevice(const Node& node) const;
  absl::Status CheckFitForDevice(const Node& node) const;
  absl::Status CheckFitForDevice(const std::string& name, absl::string_view role) const;

  // The host reads only slots, so some segment has to produce the value.
  void NeedOnHost(const std::string& name);

  const WorkingGraph& working_;
  const Analysis& analysis_;
  const Target& target_;
  bool rebuilds_sizes_ = false;
  bool exposes_all_ = false;
  bool omits_rewrites_ = false;
  std::set<std::string> initializers_;
  std::set<std::string> cuts_;
  std::set<const Node*> forced_to_cpu_;
  std::set<const Node*> exact_nodes_;
  std::map<std::string, std::string> rejected_;
  std::unordered_map<const Node*, Placed> placed_;
  std::unordered_map<std::string, const Node*> producers_;
  // For each inner axis, the value that binds it.
  std::map<std::string, std::string> axis_carriers_;
  std::unordered_map<const Node*, std::set<std::string>> sources_;
};

// Whether a Loop, Scan or If goes to ONNX Runtime as it is, so that no step lies inside its bodies.
bool RunsWhole(const Node& node, const WorkingGraph& working, const Analysis& analysis,
               const PackOptions& options);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_PARTITION_PLACEMENT_H_
