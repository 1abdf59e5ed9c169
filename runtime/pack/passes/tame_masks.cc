#include <map>
#include <utility>

#include "runtime/pack/passes/mask_pattern.h"
#include "runtime/pack/passes/passes.h"

namespace seam {
namespace {

// With live = 1 where a score counts and 0 where it is masked, the new logits are
//
//   fp16:  scores * live + (live - 1) * 1e4
//   int8:  scores * live + live * (max(-scores * live) + 20)
//
// The second lifts every live score at least 20 above the masked ones, however low it was. In both,
// a fully masked row comes out uniform, and is then corrected to what the original gave.
class MaskTamer {
 public:
  explicit MaskTamer(Draft& draft)
      : draft_(draft),
        analysis_(draft.Analyze()),
        finder_(draft.graph(), draft.opset(), analysis_) {}

  void Run() {
    ForEachNode(draft_.graph(), [&](const Node& node) {
      if (const std::optional<MaskPattern> pattern = finder_.Match(node);
          pattern && IsUnsafe(*pattern)) {
        RewriteSoftmax(node, *pattern);
      } else if (const auto guarded = finder_.Guarded(node);
                 guarded && without_nan_.contains(*guarded)) {
        Builder builder(node.name(), draft_.opset());
        builder.Op("Identity", {without_nan_[*guarded]});
        Replace(node, builder, "the softmax before it no longer gives NaN, so this guard is gone");
      }
    });
    ForEachGraph(draft_.graph(), [&](Graph& graph) {
      google::protobuf::RepeatedPtrField<Node> nodes;
      for (Node& node : *graph.mutable_node()) {
        auto replacement = replacements_.extract(node.name());
        if (replacement.empty()) {
          nodes.Add(std::move(node));
          continue;
        }
        for (Node& added : replacement.mapped().nodes) nodes.Add(std::move(added));
        for (auto& constant : replacement.mapped().constants)
          *draft_.graph().add_initializer() = std::move(constant);
      }
      graph.mutable_node()->Swap(&nodes);
    });
  }

 private:
  bool IsUnsafe(const MaskPattern& pattern) const {
    constexpr double kHalfOfFp16 = -32000;
    return draft_.target->precision == Precision::kInt8 || pattern.constant < kHalfOfFp16;
  }

  void Replace(const Node& node, Builder& builder, absl::string_view why) {
    builder.NameResult(node.output(0));
    for (const Node& added : builder.fragment().nodes)
      draft_.original_nodes[added.name()] = draft_.OriginalNode(node.name());
    draft_.rewrites.push_back(draft_.Describe(node, why));
    replacements_[node.name()] = std::move(builder.fragment());
  }

  static std::string Replay(Builder& b, const MaskPattern& pattern, std::string x) {
    for (const Node* move : pattern.moves) {
      std::vector<std::string> inputs(move->input().begin(), move->input().end());
      inputs[0] = x;
      x = b.Op(move->op_type(), inputs, {move->attribute().begin(), move->attribute().end()});
    }
    return x;
  }

  static std::string Live(Builder& b, const MaskPattern& pattern) {
    const Node& source = *pattern.source;
    const bool product = IsOp(source, {"Mul"});
    const std::string flag = product ? b.Op("Greater", {source.input(1 - pattern.constant_input),
                                                        b.Scalar(DType::kFloat32, 0)})
                                     : source.input(0);
    const std::string number = b.Cast(flag, DType::kFloat32);
    const bool flag_masks = product || pattern.constant_input == 1;
    return Replay(b, pattern,
                  flag_masks ? b.Op("Sub", {b.Scalar(DType::kFloat32, 1), number}) : number);
  }

  // An added Where may bring a bias for the live positions.
  std::string Scores(Builder& b, const MaskPattern& pattern) const {
    if (!pattern.added || !IsOp(*pattern.source, {"Where"})) return pattern.scores;
    std::vector<std::string> inputs(pattern.source->input().begin(), pattern.source->input().end());
    if (finder_.ScalarConstant(inputs[3 - pattern.constant_input]) == 0) return pattern.scores;
    inputs[pattern.constant_input] = b.Scalar(DType::kFloat32, 0);
    return b.Op("Add", {pattern.scores, Replay(b, pattern, b.Op("Where", inputs))});
  }

  void RewriteSoftmax(const Node& softmax, const MaskPattern& pattern) {
    Builder b(softmax.name(), draft_.opset());
    const auto number = [&](double value) { return b.Scalar(DType::kFloat32, value); };
    const auto row_max = [&](const std::string& x) { return b.WithAxes("ReduceMax", x, {{-1}}); };
    std::string live = Live(b, pattern);
    const std::string any_live = row_max(live);
    if (pattern.full_row == MaskPattern::FullRow::kUnmasked)
      live = b.Op("Add", {live, b.Op("Sub", {number(1), any_live})});

    const std::string kept = b.Op("Mul", {Scores(b, pattern), live});
    const std::string offset =
        draft_.target->precision == Precision::kInt8
            ? b.Op("Mul",
                   {live, b.Op("Add", {row_max(b.Op("Mul", {kept, number(-1)})), number(20)})})
            : b.Op("Mul", {b.Op("Sub", {live, number(1)}), number(1e4)});
    const std::string weights = b.Op("Softmax", {b.Op("Add", {kept, offset})},
                                     {softmax.attribute().begin(), softmax.attribute().end()});
    std::string& without_nan = without_nan_[softmax.output(0)] = softmax.output(0);
    if (pattern.full_row == MaskPattern::FullRow::kNan) {
      without_nan = b.Op("Mul", {weights, any_live});
      b.Op("Div", {without_nan, any_live});  // Dead, if a guard is its only reader.
    }
    Replace(softmax, b,
            absl::StrCat("its mask constant ", pattern.constant,
                         " is replaced by one that the device can hold"));
  }

  Draft& draft_;
  const Analysis analysis_;
  const MaskFinder finder_;
  std::map<std::string, Fragment> replacements_;    // By node.
  std::map<std::string, std::string> without_nan_;  // By softmax result: the same, with 0 for NaN.
};

}  // namespace

void TameMasks(Draft& draft) {
  if (draft.target->precision != Precision::kFloat32 && draft.opset() >= 11) MaskTamer(draft).Run();
}

}  // namespace seam
