#ifndef SEAM_RUNTIME_GRAPH_EXPAND_AFFINE_INDEX_H_
#define SEAM_RUNTIME_GRAPH_EXPAND_AFFINE_INDEX_H_

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/graph/ir/producers.h"
#include "runtime/graph/shapes/node_view.h"

namespace seam {

// An integer tensor whose element at (i, j, ...) is base + i * strides[0] + j * strides[1] + ...
// The stride of an axis of size 1 is 0.
struct AffineIndex {
  DimExpr base;
  std::vector<DimExpr> strides;
};

// Works out which tensors are affine in their own positions, however they were computed. It refers
// to the graph and its analysis, which must not change while it is used.
class AffineIndexFinder {
 public:
  AffineIndexFinder(const Graph& main, int opset, const Analysis& analysis)
      : opset_(opset), analysis_(analysis), producers_(main) {}

  std::optional<AffineIndex> Of(const std::string& name);

  // Each slice along the last axis, without that axis, as GatherND reads its indices.
  std::optional<std::vector<AffineIndex>> ComponentsOf(const std::string& name);

 private:
  std::optional<AffineIndex> Find(const std::string& name);
  std::optional<AffineIndex> OfArithmetic(const NodeView& node);
  std::optional<AffineIndex> Broadcast(const NodeView& node, int input);

  const int opset_;
  const Analysis& analysis_;
  const Producers producers_;
  std::unordered_map<std::string, std::optional<AffineIndex>> found_;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_EXPAND_AFFINE_INDEX_H_
