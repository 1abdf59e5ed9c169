#include "runtime/graph/partition/causes.h"

#include <algorithm>
#include <unordered_map>

#include "runtime/base/process.h"
#include "runtime/graph/ir/axis_names.h"

namespace seam {
namespace {

// Finds the node at which each value's shape was lost.
class ShapeBlame {
 public:
  ShapeBlame(const Graph& main, const Analysis& analysis) : analysis_(analysis) { Visit(main); }

  // Null if all the node's shapes are known.
  const Node* Of(const Node& node) const {
    for (const auto* values : {&node.output(), &node.input()}) {
      for (const std::string& value : *values) {
        if (const Node* culprit = OfValue(value)) return culprit;
      }
    }
    return nullptr;
  }

 private:
  // What is unknown of a value: its rank, which goes by the value's own name, or some of its sizes.
  std::vector<std::string> UnknownsOf(const std::string& value) const {
    const InferredType& inferred = analysis_.Of(value);
    if (value.empty()) return {};
    if (!inferred.shape) return {value};
    AxisSet axes = inferred.ShapeAxes();
    for (const DimExpr& size : inferred.sizes.value_or(std::vector<DimExpr>()))
      axes.merge(size.Axes());
    std::erase_if(axes, [](const std::string& axis) { return !axis.starts_with('?'); });
    return {axes.begin(), axes.end()};
  }

  const Node* OfValue(const std::string& value) const {
    for (const std::string& unknown : UnknownsOf(value)) {
      if (culprits_.contains(unknown)) return culprits_.at(unknown);
    }
    return nullptr;
  }

  void Blame(const std::string& value, const Node* culprit) {
    for (const std::string& unknown : UnknownsOf(value)) culprits_.try_emplace(unknown, culprit);
  }

  void Visit(const Graph& graph) {
    for (const Node& node : graph.node()) {
      const Node* inherited = Of(node);
      const Node* culprit = inherited != nullptr ? inherited : &node;
      for (const Graph* body : Subgraphs(node)) {
        for (const auto& input : body->input()) Blame(input.name(), culprit);
        Visit(*body);
      }
      for (const std::string& output : node.output()) Blame(output, culprit);
    }
  }

  const Analysis& analysis_;
  std::unordered_map<std::string, const Node*> culprits_;
};

// As the user would give it buckets. Empty if the node loses a rank.
std::string FirstUnknownSize(const Node& node, const WorkingGraph& working,
                             const Analysis& analysis) {
  for (const std::string& output : node.output()) {
    const Extents shape = analysis.Of(output).shape.value_or(Extents());
    const auto unknown = std::ranges::find_if_not(shape, IsKnown, &Extent::size);
    if (unknown == shape.end()) continue;
    return TensorPosition{working.OriginalValue(output),
                          static_cast<size_t>(unknown - shape.begin())}
        .ToString();
  }
  return "";
}

constexpr absl::string_view kExportWithout =
    "export the model with standard operators in its place";

Cause CauseOfLostShape(const Node& node, const WorkingGraph& working, const Analysis& analysis) {
  const std::string layer =
      absl::StrCat(node.op_type(), " '", working.OriginalNode(node.name()), "'");
  const std::string size = FirstUnknownSize(node, working, analysis);
  Cause cause{.kind = "the shapes after " + node.op_type()};
  if (!size.empty()) {
    cause.remedy = absl::StrCat("give ", Setting::kSamples, ", or its buckets: ", Setting::kBuckets,
                                " ", ShellWord(size + "=64,128,256"));
  }
  // Shapes, counts and amounts are given as scalars and vectors.
  const auto is_size_from_data = [&](const std::string& input) {
    return !input.empty() && analysis.Of(input).from_data && analysis.Of(input).rank() <= 1;
  };
  const bool selects = ListHas("Compress NonMaxSuppression NonZero Unique", node.op_type());
  if (!IsStandardDomain(node.domain())) {
    cause.what = absl::StrCat(layer, " is a custom operator of the domain ", node.domain(),
                              ", so the shapes after it are unknown");
    cause.remedy = std::string(kExportWithout);
  } else if (!Subgraphs(node).empty()) {
    cause.what =
        absl::StrCat(layer, " gives shapes that differ between its iterations or branches");
    cause.remedy =
        absl::StrCat("if an input or a size decides that, ", Setting::kFixedInputs, " it");
  } else if (!HasShapeRule(node)) {
    cause.what = absl::StrCat("Seam has no shape rule for ", layer);
  } else if (selects || std::ranges::any_of(node.input(), is_size_from_data)) {
    cause.what = absl::StrCat(layer, " gives a size that depends on the data");
  } else {
    cause.what = absl::StrCat("Seam's shape rule does not cover this use of ", layer);
  }
  return cause;
}

Cause OwnCause(const Placed& placed) {
  const std::string& op = placed.node->op_type();
  if (placed.follows_neighbours)
    return {"Layers that are not worth a call to the device by themselves"};
  Cause cause{.what = absl::StrCat(op, ": ", placed.reason), .kind = placed.reason};
  if (!IsStandardDomain(placed.node->domain())) cause.remedy = std::string(kExportWithout);
  if (placed.is_refused_by_table)
    cause.remedy =
        absl::StrCat(Setting::kTriedOperators, " ", op, " offers it to the converter anyway");
  return cause;
}

}  // namespace

LostShapes FindLostShapes(const WorkingGraph& working, const Analysis& analysis) {
  const ShapeBlame blame(working.graph(), analysis);
  LostShapes lost;
  ForEachNode(working.graph(), [&](const Node& node) {
    if (const Node* culprit = blame.Of(node))
      lost[node.name()] = CauseOfLostShape(*culprit, working, analysis);
  });
  return lost;
}

std::vector<Cause> FindCauses(Placement& placement, const LostShapes& lost_shapes,
                              const std::map<std::string, std::string>& computed) {
  const WorkingGraph& working = placement.working();
  std::vector<Cause> causes;
  ForEachNode(working.graph(), [&](const Node& node) {
    const auto is_computed = [&](const std::string& output) {
      return !output.empty() && computed.contains(output);
    };
    if (std::ranges::none_of(node.output(), is_computed)) return;
    const Placed& placed = placement.Of(node);
    if (placed.place != Place::kCpu) return;
    const auto lost = lost_shapes.find(node.name());
    Cause own = lost != lost_shapes.end() ? lost->second : OwnCause(placed);
    if (own.kind.empty()) own.kind = own.what;
    auto cause = std::ranges::find(causes, own.kind, &Cause::kind);
    if (cause == causes.end()) cause = causes.insert(cause, own);
    cause->nodes.push_back(node.name());
    for (const Graph* body : Subgraphs(node))
      ForEachNode(*body, [&](const Node& inner) { cause->nodes.push_back(inner.name()); });
  });
  return causes;
}

}  // namespace seam
