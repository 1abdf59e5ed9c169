// Reading and editing ONNX graphs, at any depth.
#ifndef SEAM_RUNTIME_GRAPH_IR_GRAPH_H_
#define SEAM_RUNTIME_GRAPH_IR_GRAPH_H_

#include <initializer_list>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "onnx/onnx_pb.h"
#include "runtime/base/text.h"

namespace seam {

using Graph = onnx::GraphProto;
using Node = onnx::NodeProto;

inline bool IsStandardDomain(absl::string_view domain) {
  return domain.empty() || domain == "ai.onnx";
}

// The domain of the operators that ONNX Runtime's optimiser, quantiser and model builder write.
inline constexpr absl::string_view kRuntimeDomain = "com.microsoft";

// Whether the node is one of these standard operators.
bool IsOp(const Node& node, std::initializer_list<absl::string_view> ops);

// Of the standard domain.
int OpsetOf(const onnx::ModelProto& model);

const onnx::AttributeProto* FindAttribute(const Node& node, absl::string_view name);
void RemoveAttribute(Node& node, absl::string_view name);
void SetAttribute(Node& node, onnx::AttributeProto attribute);

std::vector<const Graph*> Subgraphs(const Node& node);
std::vector<Graph*> Subgraphs(Node& node);

// Inner graphs come before the graph around them.
void ForEachGraph(Graph& graph, absl::FunctionRef<void(Graph&)> visit);
void ForEachNode(const Graph& graph, absl::FunctionRef<void(const Node&)> visit);

// Makes the node, and every node and graph inside it, read `to` in place of `from`.
void ReplaceReads(Node& node, const std::string& from, const std::string& to);

// The node's inputs, and what its subgraphs take from outside. Each name once.
std::vector<std::string> ReadsOf(const Node& node);

// Keeps the order of the rest.
template <typename T, typename Predicate>
void EraseIf(google::protobuf::RepeatedPtrField<T>& items, Predicate doomed) {
  int kept = 0;
  for (int i = 0; i < items.size(); ++i) {
    if (!doomed(items[i])) items.SwapElements(kept++, i);
  }
  items.DeleteSubrange(kept, items.size() - kept);
}

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_IR_GRAPH_H_
