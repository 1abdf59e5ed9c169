#include "runtime/graph/shapes/moved_sizes.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "runtime/base/check.h"
#include "runtime/io/onnx_tensor.h"
#include "runtime/kernels/convert.h"

namespace seam {
namespace {

constexpr absl::string_view kMovingOperators =
    "Concat Expand Gather GatherElements GatherND Pad ScatterElements ScatterND Slice Split Tile "
    "Transpose Trilu";

// Whether the input's elements go into the result. Any other says where they go.
bool IsMoved(const NodeView& node, int input) {
  if (input == 0 || node.op() == "Concat") return true;
  return input == 2 && IsOneOf(node.op(), {"Pad", "ScatterElements", "ScatterND"});
}

bool MovesOnlySizes(RuleContext& c) {
  if (!ListHas(kMovingOperators, c.op()) || c.String("reduction", "none") != "none") return false;
  bool varies = false;
  for (int input = 0; input < c.inputs(); ++input) {
    if (!c.Has(input)) continue;
    const InferredType& inferred = c.In(input);
    if (IsMoved(c, input) ? !inferred.sizes : !inferred.IsConstant()) return false;
    varies = varies || !inferred.IsConstant();
  }
  return varies && std::ranges::all_of(c.outputs(), [](const InferredType& output) {
           return output.StaticShape() &&
                  CountOf(output.extents()).offset() <= InferredType::kMaxSizes;
         });
}

}  // namespace

void FollowMovedSizes(RuleContext& c, OrtInference& ort) {
  if (!MovesOnlySizes(c)) return;
  Node numbered = c.node();
  OrtInference::GivenValues given;
  std::vector<DimExpr> elements = {0};  // What a Pad or a Trilu fills in.
  for (int input = 0; input < c.inputs(); ++input) {
    if (!c.Has(input) || !IsMoved(c, input)) continue;
    const std::vector<DimExpr>& sizes = Present(c.In(input).sizes);
    std::vector<int64_t> numbers(sizes.size());
    std::iota(numbers.begin(), numbers.end(), std::ssize(elements));
    elements.insert(elements.end(), sizes.begin(), sizes.end());
    numbered.set_input(input, absl::StrCat("numbers of input ", input));
    given[numbered.input(input)] =
        TensorToProto(FromIntegers(DType::kInt64, Present(c.In(input).StaticShape()), numbers));
  }
  const std::optional<NamedValues> moved = ort.Evaluate(numbered, given);
  if (!moved || moved->size() != c.outputs().size()) return;
  for (int input = 0; input < c.inputs(); ++input) c.Sizes(input);
  for (size_t output = 0; output < moved->size(); ++output) {
    std::vector<DimExpr>& sizes = c.outputs()[output].sizes.emplace();
    for (const int64_t number : ToIntegers(std::get<Tensor>((*moved)[output].value)))
      sizes.push_back(elements.at(number));
  }
}

}  // namespace seam
