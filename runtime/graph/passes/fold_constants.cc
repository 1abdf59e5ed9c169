#include <algorithm>
#include <set>
#include <utility>

#include "runtime/base/check.h"
#include "runtime/graph/passes/passes.h"
#include "runtime/graph/shapes/control_flow_rules.h"

namespace seam {
namespace {

class Folder {
 public:
  explicit Folder(WorkingGraph& working) : working_(working), analysis_(working.Analyze()) {}

  void Fold(Graph& graph) {
    google::protobuf::RepeatedPtrField<Node> kept;
    for (Node& node : *graph.mutable_node()) Visit(std::move(node), kept);
    graph.mutable_node()->Swap(&kept);
  }

 private:
  // The old names live on as Identity nodes, which spares a look at who uses them.
  static void Alias(const std::string& name, const std::string& value,
                    google::protobuf::RepeatedPtrField<Node>& kept) {
    Builder builder(absl::StrCat(name, "/alias"), 0);
    builder.Op("Identity", {value});
    builder.NameResult(name);
    kept.Add(std::move(builder.fragment().nodes.back()));
  }

  // The runtime lets a Range take vectors of one, but not once they have all become constants.
  void MakeConstantsScalar(Node& range) {
    for (int i = 0; i < range.input_size(); ++i) {
      const InferredType& inferred = analysis_.Of(range.input(i));
      if (!inferred.IsConstant() || inferred.StaticShape() != Shape{1}) continue;
      onnx::TensorProto& scalar = *working_.graph().add_initializer() =
          Present(inferred.AsConstant());
      scalar.clear_dims();
      scalar.set_name(absl::StrCat(range.name(), "/scalar_", i));
      range.set_input(i, scalar.name());
    }
  }

  bool IsIdleCast(const Node& node) const {
    if (!IsOp(node, {"Cast", "CastLike"})) return false;
    const DType dtype = analysis_.Of(node.input(0)).dtype;
    return dtype != DType::kUnknown && dtype == analysis_.Of(node.output(0)).dtype;
  }

  void Visit(Node node, google::protobuf::RepeatedPtrField<Node>& kept) {
    const auto is_constant = [&](const std::string& name) {
      return analysis_.Of(name).IsConstant();
    };
    if (const Graph* branch = IsOp(node, {"If"})
                                  ? CertainBranch(NodeView(node, working_.opset(), analysis_))
                                  : nullptr) {
      working_.rewrites.push_back(
          working_.Describe(node, "takes the same branch at every admitted shape, so it is gone"));
      for (const Node& inner : branch->node()) Visit(inner, kept);
      for (int i = 0; i < node.output_size(); ++i)
        Alias(node.output(i), branch->output(i).name(), kept);
    } else if (!IsOp(node, {"Identity"}) && std::ranges::all_of(node.output(), is_constant)) {
      for (const std::string& output : node.output()) {
        onnx::TensorProto& constant = *working_.graph().add_initializer() =
            Present(analysis_.Of(output).AsConstant());
        constant.set_name(absl::StrCat(output, "/folded"));
        Alias(output, constant.name(), kept);
      }
    } else if (IsIdleCast(node)) {
      Alias(node.output(0), node.input(0), kept);
    } else {
      for (Graph* subgraph : Subgraphs(node)) Fold(*subgraph);
      if (IsOp(node, {"Range"})) MakeConstantsScalar(node);
      kept.Add(std::move(node));
    }
  }

  WorkingGraph& working_;
  const Analysis analysis_;
};

}  // namespace

void FoldConstants(WorkingGraph& working) { Folder(working).Fold(working.graph()); }

}  // namespace seam
