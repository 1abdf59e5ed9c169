#ifndef SEAM_RUNTIME_GRAPH_SHAPES_NODE_VIEW_H_
#define SEAM_RUNTIME_GRAPH_SHAPES_NODE_VIEW_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "runtime/graph/shapes/analysis.h"

namespace seam {

// A node together with what is known of its values, for rules, rewrites and operator tables.
class NodeView {
 public:
  NodeView(const Node& node, int opset, const Analysis& analysis)
      : node_(node), opset_(opset), known_(analysis) {}

  const Node& node() const { return node_; }
  const std::string& op() const { return node_.op_type(); }
  int opset() const { return opset_; }
  int inputs() const { return node_.input_size(); }

  bool Has(int input) const { return input < inputs() && !node_.input(input).empty(); }
  // The name of an input, which is empty if it is absent.
  std::string Input(int input) const { return Has(input) ? node_.input(input) : ""; }
  bool HasOutput(int output) const {
    return output < node_.output_size() && !node_.output(output).empty();
  }
  const InferredType& In(int input) const {
    return known_.Of(Has(input) ? node_.input(input) : "");
  }
  const InferredType& Out(int output = 0) const {
    return known_.Of(HasOutput(output) ? node_.output(output) : "");
  }
  int Rank(int input = 0) const { return In(input).rank(); }

  // Of one axis of an input, counted from the end if negative. -1 if it varies or is not there.
  int64_t StaticSize(int input, int64_t axis) const;

  // The values that a size can take in any run that does not fail.
  DimExpr::Bounds BoundsOf(const DimExpr& size) const { return size.GetBounds({}, known_.least); }

  // Whether a < b at every admitted size, or at none.
  std::optional<bool> IsLess(const DimExpr& a, const DimExpr& b) const;

  int64_t Int(absl::string_view attribute, int64_t fallback) const;
  float Float(absl::string_view attribute, float fallback) const;
  std::string String(absl::string_view attribute, absl::string_view fallback) const;
  std::vector<int64_t> Ints(absl::string_view attribute, std::vector<int64_t> fallback = {}) const;

  // The `axis` attribute, counted from the front of input 0.
  int64_t Axis(int64_t fallback) const { return FromFront(Int("axis", fallback), Rank()); }
  static int64_t FromFront(int64_t axis, int64_t rank) { return axis < 0 ? axis + rank : axis; }

  // The elements of a constant input: none if it is absent, nothing if it is not constant.
  std::optional<std::vector<int64_t>> ConstantInts(int input) const;
  std::optional<std::vector<double>> ConstantNumbers(int input) const;

  // What newer opsets take as an input and older ones as an attribute.
  std::optional<std::vector<int64_t>> IntsFrom(absl::string_view attribute, int input) const;

  // Of a Reduce operator, from the front and ascending.
  std::optional<std::vector<int64_t>> ReducedAxes() const;

  // Of a Transpose.
  std::vector<int64_t> Permutation() const;

  // Of a Pad: the amounts before every axis, then those after.
  std::optional<std::vector<int64_t>> PadAmounts() const;

 private:
  const Node& node_;
  int opset_;
  const Analysis& known_;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_SHAPES_NODE_VIEW_H_
