#include "runtime/graph/lower/recurrent_rewrites.h"

#include <vector>

#include "runtime/io/onnx_tensor.h"
#include "runtime/kernels/copy.h"

namespace seam {

std::string PartOfDirection(const NodeView& node, int input, int64_t direction, Builder& builder) {
  if (!node.Has(input) || node.String("direction", "") != "bidirectional") return node.Input(input);
  if (const onnx::TensorProto* constant = node.In(input).constant.get())
    return builder.Constant(MakeDense(TensorFromProto(*constant)->Narrow(0, direction, 1)));
  return builder.Slice(node.Input(input), 0, direction, direction + 1);
}

namespace {

// `parts` has, for each of the node's outputs, the result of each direction.
void JoinDirections(const NodeView& node, const std::vector<std::vector<std::string>>& parts,
                    Builder& builder) {
  for (int output = 0; output < node.node().output_size(); ++output) {
    if (!node.HasOutput(output)) continue;
    if (parts[output].size() > 1) {
      builder.Concat(parts[output], output == 0 ? 1 : 0);
    } else {
      builder.Op("Identity", parts[output]);
    }
    builder.NameResult(node.node().output(output));
  }
}

}  // namespace

bool RunDirectionsForwards(const NodeView& n, Builder& b) {
  constexpr int kLengths = 4;
  const std::string directions = n.String("direction", "forward");
  if (n.Has(kLengths) || FindAttribute(n.node(), "activations") != nullptr) return false;
  Node forward = n.node();
  RemoveAttribute(forward, "direction");
  // Some converters need every output to be there.
  forward.clear_output();
  for (int i = 0; i < (n.op() == "LSTM" ? 3 : 2); ++i) forward.add_output("output");
  if (directions == "forward" && n.HasOutput(0) && n.HasOutput(1)) return false;

  const auto reversed = [&](const std::string& x) { return b.Slice(x, 0, -1, -Builder::kEnd, -1); };
  std::vector<std::vector<std::string>> parts(forward.output_size());  // By output.
  for (int64_t direction = 0; direction < (directions == "bidirectional" ? 2 : 1); ++direction) {
    const bool is_backward = direction == 1 || directions == "reverse";
    std::vector<std::string> inputs = {is_backward ? reversed(n.Input(0)) : n.Input(0)};
    for (int input = 1; input < n.inputs(); ++input)
      inputs.push_back(PartOfDirection(n, input, direction, b));
    std::vector<std::string> outputs = b.Copy(forward, inputs);
    if (is_backward && n.HasOutput(0)) outputs.front() = reversed(outputs.front());
    for (size_t i = 0; i < outputs.size(); ++i) parts[i].push_back(outputs[i]);
  }
  JoinDirections(n, parts, b);
  return true;
}

}  // namespace seam
