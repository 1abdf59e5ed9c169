// Recognising the ways in which exporters mask a softmax.
#ifndef SEAM_RUNTIME_GRAPH_PADDING_ATTENTION_MASK_H_
#define SEAM_RUNTIME_GRAPH_PADDING_ATTENTION_MASK_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/graph/ir/producers.h"
#include "runtime/graph/shapes/node_view.h"

namespace seam {

// The nodes between an attention's scores and its softmax that bring in a large negative constant.
struct AttentionMask {
  struct Layer {
    // A Where replaces the masked scores. An Add or a Sub shifts them.
    bool replaces() const { return node->op_type() == "Where"; }
    int constant_input() const { return (replaces() ? 3 : 1) - scores_input; }

    const Node* node;
    int scores_input;
  };

  std::string scores;
  std::vector<Layer> layers;  // In the order in which the scores pass them.
  double constant = 0;        // The one of them that is nearest to zero.
};

// Refers to the graph and its analysis, which must not change while it is used.
class MaskFinder {
 public:
  MaskFinder(const Graph& main, int opset, const Analysis& analysis);

  std::optional<AttentionMask> Match(const Node& softmax) const;

  // The softmax result that this node, a Where(IsNaN(p), 0, p), guards.
  std::optional<std::string> Guarded(const Node& node) const;

  // Null unless one of these operators gives the value.
  const Node* Producer(const std::string& name, absl::string_view ops) const {
    return producers_.Find(name, ops);
  }
  std::optional<double> ScalarConstant(const std::string& name) const;

  // The mask constant that has gone into the value, if any.
  std::optional<double> ConstantIn(const std::string& name) const;

  // Whether the tensor holds whole numbers, as 1 - Cast(mask) does.
  bool IsWhole(const std::string& name) const;

  // Whether each element is either zero or so low that a softmax gives its place no weight.
  bool IsHard(const std::string& bias) const;

  // The nodes that carry a mask's constant to this value. Their results overflow fp16 and swamp
  // int8.
  std::set<std::string> CarriersOf(const std::string& name) const;

  // The model's inputs that are multiplied by a mask's constant, and so are meant to be 0 or 1.
  std::set<std::string> MaskInputs() const;

 private:
  // A node that a mask's constant has gone into.
  struct Carrier {
    const Node* node;
    double constant;
  };

  std::optional<double> ConstantBroughtBy(const Node& node) const;
  std::optional<AttentionMask> Peel(const std::string& logits) const;
  void AddInputsBehind(const std::string& name, std::set<std::string>& inputs) const;

  const int opset_;
  const Analysis& analysis_;
  const Producers producers_;
  std::map<std::string, Carrier> constants_;  // By the value that they have gone into.
};

// The operators that pass a mask on with its elements unchanged.
inline constexpr absl::string_view kMaskMoves =
    "Cast Expand Identity Reshape Slice Squeeze Tile Transpose Unsqueeze";

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_PADDING_ATTENTION_MASK_H_
