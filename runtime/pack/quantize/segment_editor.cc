#include "runtime/pack/quantize/segment_editor.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "runtime/graph/passes/passes.h"
#include "runtime/io/onnx_tensor.h"

namespace seam {
namespace {

constexpr char kAddedMark[] = "/seam_added";

}  // namespace

SegmentEditor::SegmentEditor(WorkingGraph& working, const std::set<std::string>& fixed)
    : working_(working), fixed_(fixed), analysis_(working.Analyze()) {
  for (Node& node : nodes()) {
    for (const std::string& input : node.input()) readers_[input].push_back(&node);
    for (const std::string& output : node.output()) producers_[output] = &node;
  }
  for (const auto& output : working.graph().output()) readers_[output.name()].push_back(nullptr);
}

Node* SegmentEditor::IfEditable(Node* node, absl::string_view ops) const {
  if (node == nullptr || IsFixed(*node)) return nullptr;
  return IsStandardDomain(node->domain()) && ListHas(ops, node->op_type()) ? node : nullptr;
}

Node* SegmentEditor::Producer(const std::string& value, absl::string_view ops) const {
  return IfEditable(AnyProducer(value), ops);
}

Node* SegmentEditor::SoleReader(const std::string& value, absl::string_view ops) const {
  const std::span<Node* const> readers = Readers(value);
  return readers.size() == 1 ? IfEditable(readers.front(), ops) : nullptr;
}

Node* SegmentEditor::AnyProducer(const std::string& value) const {
  const auto producer = producers_.find(value);
  return producer == producers_.end() ? nullptr : producer->second;
}

std::span<Node* const> SegmentEditor::Readers(const std::string& value) const {
  const auto readers = readers_.find(value);
  if (readers == readers_.end()) return {};
  return readers->second;
}

std::optional<Tensor> SegmentEditor::Floats(const std::string& value) const {
  const InferredType& type = TypeOf(value);
  if (type.constant == nullptr || type.dtype != DType::kFloat32) return std::nullopt;
  absl::StatusOr<Tensor> tensor = TensorFromProto(*type.constant);
  if (!tensor.ok() || tensor->size() == 0) return std::nullopt;
  return *std::move(tensor);
}

Builder& SegmentEditor::Before(const Node& owner) {
  const std::string prefix = absl::StrCat(owner.name(), kAddedMark, working_.replacements);
  return builders_.try_emplace(owner.name(), prefix, working_.opset()).first->second;
}

void SegmentEditor::Finish() {
  google::protobuf::RepeatedPtrField<Node> edited;
  for (Node& node : nodes()) {
    Fragment& added = Before(node).fragment();
    for (Node& before : added.nodes) edited.Add(std::move(before));
    for (onnx::TensorProto& constant : added.constants)
      *working_.graph().add_initializer() = std::move(constant);
    edited.Add(std::move(node));
  }
  nodes().Swap(&edited);
  ++working_.replacements;
  DropDead(working_);
  DropNoOps(working_);
}

void ReplaceWith(Node& node, std::string value) {
  node.set_op_type("Identity");
  node.clear_attribute();
  node.clear_input();
  node.add_input(std::move(value));
}

std::string OwnerOf(const std::string& node) { return node.substr(0, node.find(kAddedMark)); }

}  // namespace seam
