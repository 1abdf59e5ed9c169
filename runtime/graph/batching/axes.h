// Naming a model's variable axes, and reading the buckets that the user gave them.
#ifndef SEAM_RUNTIME_GRAPH_BATCHING_AXES_H_
#define SEAM_RUNTIME_GRAPH_BATCHING_AXES_H_

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/graph/ir/axis_names.h"
#include "runtime/graph/options/pack_options.h"
#include "runtime/graph/passes/working_graph.h"

namespace seam {

class Axes {
 public:
  // Gives every variable axis of the inputs a name: its own, or "input[position]". Axes without a
  // real name become one if the graph needs them equal, or pairs them and they have equal buckets.
  // Axes that only share a name stay apart if the graph lets them differ. A size that is named as a
  // sum of axes, such as "past + new", is no axis of its own.
  static absl::StatusOr<Axes> Name(WorkingGraph& working, const PackOptions& options);

  // Those of a model that Seam has cut out of another, whose inputs state their sizes as a manifest
  // does. Each gets its entry in `buckets`.
  static Axes OfPart(WorkingGraph& working, const Buckets& buckets);

  // The axes that a user means by a name, or by "input[position]".
  absl::StatusOr<AxisSet> Find(absl::string_view spelling) const;

  // In the order in which the inputs bring them.
  const std::vector<std::string>& names() const { return names_; }
  const Buckets& buckets() const { return buckets_; }

  // The name in the model's file of each axis that has had to give it up to another.
  const std::map<std::string, std::string>& namesakes() const { return namesakes_; }

  // The buckets that the user gave sizes inside the model, by their spelling.
  const Buckets& inner_buckets() const { return inner_buckets_; }

  // The same for the values that loops carry, as "VALUE[POSITION]" or by the name of the size.
  const Buckets& carried_buckets() const { return carried_buckets_; }

 private:
  void Collect(WorkingGraph& working);
  absl::Status AddBuckets(const std::string& spelling, const std::vector<int64_t>& sizes,
                          const WorkingGraph& working);
  absl::Status AddInputBuckets(const onnx::ValueInfoProto& input, const InputBuckets& buckets);
  bool JoinTied(WorkingGraph& working);
  bool JoinNamesakes(WorkingGraph& working);
  void ShareBucketsAmongNamesakes();
  void Join(const std::string& kept, const std::string& dropped, Graph& graph);

  std::vector<std::string> names_;
  std::map<std::string, AxisSet, std::less<>> spellings_;
  std::map<std::string, std::string> namesakes_;
  Buckets buckets_;
  Buckets inner_buckets_;
  Buckets carried_buckets_;
};

// Whether the model's author called it the batch. That proves nothing, but settles a choice.
bool IsNamedLikeBatch(const std::string& axis);

// At most `count` buckets that cover these sizes.
std::vector<int64_t> CoveringBuckets(std::vector<int64_t> sizes, size_t count);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_BATCHING_AXES_H_
