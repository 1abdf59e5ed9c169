// Naming a model's variable axes, and reading the buckets that the user gave them.
#ifndef SEAM_RUNTIME_PACK_BATCHING_AXES_H_
#define SEAM_RUNTIME_PACK_BATCHING_AXES_H_

#include <map>
#include <string>
#include <vector>

#include "runtime/pack/options.h"
#include "runtime/pack/passes/draft.h"

namespace seam {

using Buckets = std::map<std::string, std::vector<int64_t>>;

class Axes {
 public:
  // Gives every variable axis of the inputs a name: its own, or "input[position]". Axes without a
  // real name become one if the graph needs them equal, or pairs them and they have equal buckets.
  static absl::StatusOr<Axes> Name(Draft& draft, const PackOptions& options);

  // The axis that a user means by a name, or by "input[position]".
  absl::StatusOr<std::string> Find(absl::string_view spelling) const;

  // In the order in which the inputs bring them.
  const std::vector<std::string>& names() const { return names_; }
  const Buckets& buckets() const { return buckets_; }

 private:
  void Collect(Graph& graph);
  absl::Status ReadDim(absl::string_view flag);
  absl::Status ReadInputShape(absl::string_view flag, const Graph& graph);
  bool JoinTied(Draft& draft);

  std::vector<std::string> names_;
  std::map<std::string, std::string, std::less<>> spellings_;
  Buckets buckets_;
};

// Whether the model's author called it the batch. That proves nothing, but settles a choice.
bool IsNamedLikeBatch(const std::string& axis);

// At most `count` buckets that cover these sizes.
std::vector<int64_t> CoveringBuckets(std::vector<int64_t> sizes, size_t count);

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_BATCHING_AXES_H_
