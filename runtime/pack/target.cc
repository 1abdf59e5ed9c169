#include "runtime/pack/target.h"

#include <algorithm>

namespace seam {

absl::StatusOr<Unit> Target::UnitFor(const NodeView& node) const {
  if (folds_shapes && node.HasOutput(0) && !node.Out().from_data) return Unit::kVendorCpu;
  std::vector<const Facts*> tensors;
  for (int i = 0; i < node.inputs(); ++i) {
    if (node.Has(i) && !node.In(i).IsConstant()) tensors.push_back(&node.In(i));
  }
  for (int i = 0; i < node.node().output_size(); ++i) {
    if (node.HasOutput(i)) tensors.push_back(&node.Out(i));
  }
  std::string refusal = absl::StrCat(name, " has no ", node.op());
  for (const OpSupport& line : operators) {
    if (!ListHas(line.ops, node.op())) continue;
    for (const Facts* tensor : tensors) {
      if (std::ranges::count(types, tensor->dtype) == 0)
        return absl::UnimplementedError(
            absl::StrCat(name, " does not compute on ", NameOf(tensor->dtype)));
    }
    if (line.holds == nullptr || line.holds(node)) return line.unit;
    refusal = absl::StrCat(name, " takes ", node.op(), " only ", line.limit);
  }
  return absl::UnimplementedError(refusal);
}

}  // namespace seam
