// Operators that make a tensor out of sizes, or out of random numbers.
#include <cstdlib>

#include "runtime/base/check.h"
#include "runtime/graph/shapes/rule.h"

namespace seam {
namespace {

DType StatedType(const NodeView& node, absl::string_view attribute, DType fallback) {
  return DTypeFromOnnx(node.Int(attribute, static_cast<int64_t>(fallback)));
}

bool ConstantOfShape(RuleContext& c) {
  const auto& sizes = c.Sizes(0);
  if (!sizes) return false;
  const auto* value = FindAttribute(c.node(), "value");
  c.Give(Extents(sizes->begin(), sizes->end())).dtype =
      value == nullptr ? DType::kFloat32 : DTypeFromOnnx(value->t().data_type());
  return true;
}

bool Range(RuleContext& c) {
  const int64_t step = c.In(2).sizes ? Present(c.In(2).sizes).at(0).constant().value_or(0) : 0;
  if (!c.In(0).sizes || !c.In(1).sizes || step == 0) return false;
  const DimExpr& start = Present(c.Sizes(0)).at(0);
  const DimExpr reach = (Present(c.Sizes(1)).at(0) - start) * (step > 0 ? 1 : -1);
  const DimExpr count = c.AtLeastZero((reach + (std::abs(step) - 1)) / std::abs(step));
  c.Leaks(start);
  c.Positional(count);
  c.Give({count});
  return true;
}

bool ShapedLikeInput(RuleContext& c) {
  if (c.op() == "EyeLike") {
    for (const Extent& extent : c.Dims()) c.Positional(extent);
  }
  c.Give(c.Dims()).dtype = StatedType(c, "dtype", c.In(0).dtype);
  return true;
}

bool RandomOfShape(RuleContext& c) {
  Extents shape;
  for (const int64_t size : c.Ints("shape")) shape.emplace_back(size);
  c.Give(shape).dtype = StatedType(c, "dtype", DType::kFloat32);
  return true;
}

bool Multinomial(RuleContext& c) {
  c.Leaks(c.Dims().at(1).size, "draws along");
  c.Give({c.Dims()[0], DimExpr(c.Int("sample_size", 1))}).dtype =
      StatedType(c, "dtype", DType::kInt32);
  return true;
}

bool OneHot(RuleContext& c) {
  const auto constant = c.ConstantNumbers(1);
  if (!constant && !c.Sizes(1)) return false;
  const DimExpr depth =
      constant ? DimExpr(static_cast<int64_t>(constant->at(0))) : Present(c.Sizes(1)).at(0);
  c.Leaks(depth);  // A negative index counts from the end.
  Extents shape = c.Dims();
  const int64_t axis = NodeView::FromFront(c.Int("axis", -1), c.Rank() + 1);
  if (axis < 0 || axis > c.Rank()) return false;
  shape.insert(shape.begin() + axis, depth);
  c.Give(shape).dtype = c.In(2).dtype;
  return true;
}

bool TaperWindow(RuleContext& c) {
  if (!c.Sizes(0)) return false;
  const DimExpr& length = Present(c.Sizes(0)).at(0);
  c.Leaks(length);
  c.Give({length}).dtype = StatedType(c, "output_datatype", DType::kFloat32);
  return true;
}

bool MelWeightMatrix(RuleContext& c) {
  if (!c.In(0).sizes || !c.In(1).sizes) return false;
  for (const int input : {0, 1}) c.LeaksAll(c.In(input), "depends on the size of");
  c.Give({Present(c.Sizes(1)).at(0) / 2 + 1, Present(c.Sizes(0)).at(0)}).dtype =
      StatedType(c, "output_datatype", DType::kFloat32);
  return true;
}

bool AffineGrid(RuleContext& c) {
  if (!c.Sizes(1)) return false;
  const std::vector<DimExpr>& sizes = Present(c.Sizes(1));
  Extents shape = {c.Same(c.Dims().at(0), sizes.at(0))};
  for (size_t axis = 2; axis < sizes.size(); ++axis) {
    c.Leaks(sizes[axis], "spreads its grid over");
    shape.emplace_back(sizes[axis]);
  }
  shape.emplace_back(std::ssize(sizes) - 2);
  c.Give(shape);
  return true;
}

constexpr Rule kGeneratingRules[] = {
    {"AffineGrid", AffineGrid},
    {"Bernoulli EyeLike RandomNormalLike RandomUniformLike", ShapedLikeInput},
    {"BlackmanWindow HammingWindow HannWindow", TaperWindow},
    {"ConstantOfShape", ConstantOfShape},
    {"MelWeightMatrix", MelWeightMatrix},
    {"Multinomial", Multinomial},
    {"OneHot", OneHot},
    {"RandomNormal RandomUniform", RandomOfShape},
    {"Range", Range},
};

}  // namespace

std::span<const Rule> GeneratingRules() { return kGeneratingRules; }

}  // namespace seam
