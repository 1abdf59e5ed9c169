// One rule for each operator says what its outputs' shapes are and which axes it mixes.
#ifndef SEAM_RUNTIME_GRAPH_SHAPES_RULE_H_
#define SEAM_RUNTIME_GRAPH_SHAPES_RULE_H_

#include <algorithm>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "runtime/graph/shapes/node_view.h"

namespace seam {

// What a rule reads and writes. Every input is a tensor of known rank. Rules index with at(): a
// node so malformed that this throws is treated as having no rule.
class RuleContext : public NodeView {
 public:
  RuleContext(const Node& node, int opset, Analysis& analysis, bool nested)
      : NodeView(node, opset, analysis),
        analysis_(analysis),
        nested_(nested),
        outputs_(node.output_size()) {}

  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): a missing input throws, as at() does.
  const Extents& Dims(int input = 0) const { return In(input).shape.value(); }

  // The elements of an input that the operator uses to build shapes or other sizes, which is
  // harmless. Any other input that holds sizes leaks them into data.
  const std::optional<std::vector<DimExpr>>& Sizes(int input);

  // The output has the type of input 0 until the rule says otherwise.
  InferredType& Give(Extents shape, int output = 0);

  // The output holds the elements of input 0, in their order.
  void GiveReshaped(Extents shape);

  // Each names the variable axes in the size. See Hazard.
  void Positional(const Extent& extent);
  void Mixes(const Extent& extent);
  void Mixes(std::span<const Extent> extents);
  void Leaks(const DimExpr& size, absl::string_view why = "depends on the size of");
  void LeaksAll(const InferredType& inferred, absl::string_view why);
  void Report(Hazard::Kind kind, const DimExpr& size, absl::string_view why);

  void UsesAsData(int input);  // If the input holds sizes.

  // What the rule says holds only where `size` is not negative.
  void Requires(const DimExpr& size);

  // Notes that the operator fails unless `size` is at least 1.
  void KnowsPositive(const DimExpr& size);
  DimExpr AtLeastZero(const DimExpr& size) const;

  // A size that only a run can tell. Whatever it depends on must have been reported as leaking.
  DimExpr Unknown();
  DimExpr UnknownUpTo(const DimExpr& bound);

  // The operator works only where `size` has this value.
  void Fixes(const DimExpr& size, int64_t value);

  // The one extent that two have in common.
  Extent Same(const Extent& a, const Extent& b);
  Extents Broadcast(const Extents& a, const Extents& b);

  // Whatever padding the input has might be an index that is out of range.
  void MayIndexWithPadding(int input);

  // The input holds positions along `table`.
  void Indexes(int input, const Extent& table);

  // Whether the inputs' shapes decide the size, so that it is the same throughout a run.
  bool FollowsFromInputs(const DimExpr& size) const {
    return std::ranges::includes(analysis_.input_axes, size.Axes());
  }

  bool UsedAsSizes(int input) const { return used_as_sizes_.contains(input); }
  std::vector<InferredType>& outputs() { return outputs_; }

 private:
  Extent Meet(const Extent& a, const Extent& b, bool strict);

  Analysis& analysis_;
  bool nested_;
  std::set<int> used_as_sizes_;
  std::vector<InferredType> outputs_;
};

struct Rule {
  absl::string_view ops;        // Space-separated.
  bool (*apply)(RuleContext&);  // False if this use of the operator is beyond it.
};

std::span<const Rule> ElementwiseRules();
std::span<const Rule> ReshapingRules();
std::span<const Rule> IndexingRules();
std::span<const Rule> WindowRules();
std::span<const Rule> ResamplingRules();
std::span<const Rule> ReducingRules();
std::span<const Rule> SelectingRules();
std::span<const Rule> ScatteringRules();
std::span<const Rule> GeneratingRules();
std::span<const Rule> AttentionRules();

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_SHAPES_RULE_H_
