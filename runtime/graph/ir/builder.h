#ifndef SEAM_RUNTIME_GRAPH_IR_BUILDER_H_
#define SEAM_RUNTIME_GRAPH_IR_BUILDER_H_

#include <deque>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "runtime/graph/ir/graph.h"
#include "runtime/tensor/tensor.h"

namespace seam {

onnx::AttributeProto IntAttribute(std::string name, int64_t value);
onnx::AttributeProto IntsAttribute(std::string name, std::span<const int64_t> values);
onnx::AttributeProto FloatAttribute(std::string name, float value);
onnx::AttributeProto StringAttribute(std::string name, std::string value);

// Some nodes, in order, and the constants that they brought along.
struct Fragment {
  std::deque<Node> nodes;
  std::deque<onnx::TensorProto> constants;
};

// Puts the nodes after the graph's own, and the constants among its initializers.
void AppendFragment(Fragment fragment, Graph& graph);

// Writes nodes as one opset spells them. Each call returns the name of its result.
class Builder {
 public:
  // `prefix` keeps the new names apart from all others.
  Builder(std::string prefix, int opset) : prefix_(std::move(prefix)), opset_(opset) {}

  int opset() const { return opset_; }
  Fragment& fragment() { return fragment_; }

  std::string Op(const std::string& op, const std::vector<std::string>& inputs,
                 std::vector<onnx::AttributeProto> attributes = {});

  // Adds a node like this one but with other inputs, and returns the names of its results.
  std::vector<std::string> Copy(const Node& node, const std::vector<std::string>& inputs);

  // Gives the latest node's result this name instead.
  void NameResult(const std::string& name) { fragment_.nodes.back().set_output(0, name); }

  std::string Constant(const Tensor& tensor);
  std::string Scalar(DType dtype, double value);
  std::string Ints(std::span<const int64_t> values);

  std::string Cast(const std::string& x, DType to);
  std::string Transpose(const std::string& x, std::span<const int64_t> permutation);

  std::string Reshape(const std::string& x, std::span<const int64_t> shape);
  std::string Concat(const std::vector<std::string>& parts, int64_t axis);
  std::string Slice(const std::string& x, int64_t axis, int64_t start, int64_t end,
                    int64_t step = 1);

  // Squeeze, Unsqueeze, or one of the Reduce family, which keeps the axes.
  std::string WithAxes(const std::string& op, const std::string& x, std::span<const int64_t> axes);

  // The size of one axis, as a vector of one.
  std::string SizeOfAxis(const std::string& x, int64_t axis);

  // 0, 1, 2 and so on in int64, up to a count that is a vector of one.
  std::string Positions(const std::string& count);

  // With the operators that opset 11 has.
  std::string Gelu(const std::string& x, DType dtype, bool by_tanh);

  // An end for Slice that lies beyond any axis.
  static constexpr int64_t kEnd = std::numeric_limits<int64_t>::max();

 private:
  std::string NewName(absl::string_view hint) {
    return absl::StrCat(prefix_, "/", hint, "_", names_++);
  }

  std::string prefix_;
  int opset_;
  int names_ = 0;
  Fragment fragment_;
};

// The first opset in which the operator takes its axes as an input.
int AxesInputSince(absl::string_view op);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_IR_BUILDER_H_
