#include "runtime/graph/partition/work_probe.h"

#include <utility>
#include <vector>

#include "runtime/base/check.h"
#include "runtime/graph/shapes/control_flow_rules.h"
#include "runtime/graph/shapes/multiply_adds.h"

namespace seam {
namespace {

// What depends on no data is folded away, or costs next to nothing.
bool IsWork(const Node& node, const Analysis& analysis) {
  return SumsProducts(node.op_type()) && !node.output().empty() &&
         analysis.Of(node.output(0)).from_data;
}

std::optional<double> Times(std::optional<double> a, std::optional<double> b) {
  return a && b ? std::optional(*a * *b) : std::nullopt;
}

void AddCounts(const Graph& graph, int opset, const Analysis& analysis, const AxisSizes& sizes,
               std::optional<double> repeats, WorkCounts& counts) {
  for (const Node& node : graph.node()) {
    const NodeView view(node, opset, analysis);
    if (IsWork(node, analysis))
      counts[node.name()] = Times(repeats, CountMultiplyAdds(view, analysis, sizes));
    for (const Graph* body : Subgraphs(node)) {
      const std::optional<DimExpr> trips = CertainTrips(view, analysis);
      const std::optional<double> own = trips ? trips->Evaluate(sizes) : std::nullopt;
      AddCounts(*body, opset, analysis, sizes, Times(repeats, own), counts);
    }
  }
}

// Adds to each graph the nodes that count its work, and passes the counts out of the bodies.
class ProbeWriter {
 public:
  using Counters = std::vector<std::pair<std::string, std::string>>;  // A node, and its count.

  ProbeWriter(int opset, const Analysis& analysis) : opset_(opset), analysis_(analysis) {}

  Counters AddTo(Graph& graph) {
    Builder builder = NewBuilder();
    Counters counters;
    for (Node& node : *graph.mutable_node()) {
      if (IsWork(node, analysis_))
        counters.emplace_back(node.name(), WriteCount(NodeView(node, opset_, analysis_), builder));
      if (IsControlFlow(node, opset_)) CountBodies(node, builder, counters);
    }
    Append(builder, graph);
    return counters;
  }

 private:
  Builder NewBuilder() { return {absl::StrCat("seam.probe", builders_++), opset_}; }

  static void Append(Builder& builder, Graph& graph) {
    graph.mutable_node()->Add(builder.fragment().nodes.begin(), builder.fragment().nodes.end());
    graph.mutable_initializer()->Add(builder.fragment().constants.begin(),
                                     builder.fragment().constants.end());
  }

  static std::string WriteCount(const NodeView& node, Builder& builder) {
    std::string sum = builder.Scalar(DType::kFloat64, 0);
    for (const std::vector<SizeProduct>& term : MultiplyAddTerms(node)) {
      std::vector<std::string> sizes;
      sizes.reserve(term.size());
      for (const auto& [value, first, end] : term)
        sizes.push_back(builder.Slice(builder.Op("Shape", {value}), 0, first, end));
      const std::string product =
          builder.Op("ReduceProd", {builder.Concat(sizes, 0)}, {IntAttribute("keepdims", 0)});
      sum = builder.Op("Add", {sum, builder.Cast(product, DType::kFloat64)});
    }
    return builder.Op("Identity", {sum});
  }

  // Each count becomes a further output: a loop's has one element for each trip, and an If's is 0
  // in its other branch.
  void CountBodies(Node& node, Builder& builder, Counters& counters) {
    const std::vector<Graph*> bodies = Subgraphs(node);
    std::vector<Counters> inner;
    inner.reserve(bodies.size());
    for (Graph* body : bodies) inner.push_back(AddTo(*body));
    for (size_t owner = 0; owner < bodies.size(); ++owner) {
      for (const auto& [name, count] : inner[owner]) {
        for (Graph* body : bodies) {
          Builder own = NewBuilder();
          const std::string result =
              own.Op("Identity", {body == bodies[owner] ? count : own.Scalar(DType::kFloat64, 0)});
          Append(own, *body);
          *body->add_output() =
              InferredType{.dtype = DType::kFloat64, .shape = Extents()}.ToOnnx(result);
        }
        node.add_output(absl::StrCat(count, "/outside"));
        for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
          if (attribute.name().starts_with("scan_output_")) attribute.add_ints(0);
        }
        counters.emplace_back(name, builder.Op("ReduceSum", {*node.output().rbegin()},
                                               {IntAttribute("keepdims", 0)}));
      }
    }
  }

  const int opset_;
  const Analysis& analysis_;
  int builders_ = 0;
};

}  // namespace

WorkCounts CountWork(const WorkingGraph& working, const Analysis& analysis,
                     const AxisSizes& sizes) {
  WorkCounts counts;
  AddCounts(working.graph(), working.opset(), analysis, sizes, 1, counts);
  return counts;
}

onnx::ModelProto MakeWorkProbe(const WorkingGraph& working, const Analysis& analysis,
                               std::map<std::string, std::string>& outputs) {
  onnx::ModelProto probe = working.model;
  Graph& graph = *probe.mutable_graph();
  graph.clear_output();
  for (const auto& [node, count] : ProbeWriter(working.opset(), analysis).AddTo(graph)) {
    graph.add_output()->set_name(count);
    outputs[node] = count;
  }
  return probe;
}

}  // namespace seam
