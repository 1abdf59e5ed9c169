#ifndef SEAM_RUNTIME_PACK_QUANTIZE_SEGMENT_EDITOR_H_
#define SEAM_RUNTIME_PACK_QUANTIZE_SEGMENT_EDITOR_H_

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/graph/passes/working_graph.h"
#include "runtime/graph/shapes/node_view.h"

namespace seam {

// One pass over a segment's graph that changes nodes in place, so that they keep their names. What
// it says of producers and readers describes the graph as it was when the pass began.
class SegmentEditor {
 public:
  // The `fixed` nodes are never given as a producer or a reader, so no rewrite absorbs them. Both
  // arguments must outlive the editor.
  SegmentEditor(WorkingGraph& working, const std::set<std::string>& fixed);

  const WorkingGraph& working() const { return working_; }
  google::protobuf::RepeatedPtrField<Node>& nodes() { return *working_.graph().mutable_node(); }
  NodeView View(const Node& node) const { return {node, working_.opset(), analysis_}; }
  const InferredType& TypeOf(const std::string& value) const { return analysis_.Of(value); }

  // These give null unless the node is one of the space-separated operators. A sole reader is the
  // only node that reads a value, which must not be an output of the segment either.
  Node* Producer(const std::string& value, absl::string_view ops) const;
  Node* SoleReader(const std::string& value, absl::string_view ops) const;

  // The same of any node, even a fixed one. An output of the segment has a null among its readers.
  Node* AnyProducer(const std::string& value) const;
  std::span<Node* const> Readers(const std::string& value) const;

  bool IsFixed(const Node& node) const { return fixed_.contains(node.name()); }

  // Nothing unless the value is a constant of float32.
  std::optional<Tensor> Floats(const std::string& value) const;

  // What the builder writes will stand before `owner`, and be named after it. See OwnerOf.
  Builder& Before(const Node& owner);

  // Inserts what has been built, and drops identities and all that nothing reads any more. The
  // editor cannot be used afterwards.
  void Finish();

 private:
  Node* IfEditable(Node* node, absl::string_view ops) const;

  WorkingGraph& working_;
  const std::set<std::string>& fixed_;
  const Analysis analysis_;
  std::unordered_map<std::string, Node*> producers_;
  std::unordered_map<std::string, std::vector<Node*>> readers_;  // An output has a null among them.
  std::map<std::string, Builder> builders_;                      // By their owners' names.
};

// Makes a node an Identity of the value, which a SegmentEditor drops when it finishes.
void ReplaceWith(Node& node, std::string value);

// The node that a SegmentEditor has added this one for. Any other node is its own owner.
std::string OwnerOf(const std::string& node);

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_QUANTIZE_SEGMENT_EDITOR_H_
