// Operators whose result has as many elements as the data selects, up to a bound.
#include "runtime/base/check.h"
#include "runtime/graph/shapes/rule.h"

namespace seam {
namespace {

void ReportSelection(RuleContext& c) {
  for (int input = 0; input < c.inputs(); ++input) c.LeaksAll(c.In(input), "selects along");
}

bool NonMaxSuppression(RuleContext& c) {
  ReportSelection(c);
  const Extents& scores = c.Dims(1);  // [batch, classes, boxes]
  DimExpr per_class = scores.at(2).size;
  if (c.Has(2) && c.Sizes(2)) per_class = Min(per_class, Present(c.Sizes(2)).at(0));
  const DimExpr bound = scores.at(0).size * scores.at(1).size * per_class;
  c.Give({c.UnknownUpTo(bound), DimExpr(3)}).dtype = DType::kInt64;
  return true;
}

bool NonZero(RuleContext& c) {
  if (c.Rank() == 0) return false;
  ReportSelection(c);
  c.Give({DimExpr(c.Rank()), c.UnknownUpTo(CountOf(c.Dims()))}).dtype = DType::kInt64;
  return true;
}

bool Compress(RuleContext& c) {
  ReportSelection(c);
  const bool flattens = FindAttribute(c.node(), "axis") == nullptr;
  Extents shape = flattens ? Extents(1) : c.Dims();
  shape.at(flattens ? 0 : c.Axis(0)) = c.UnknownUpTo(c.Dims(1).at(0).size);
  c.Give(shape);
  return true;
}

bool Unique(RuleContext& c) {
  ReportSelection(c);
  const bool flattens = FindAttribute(c.node(), "axis") == nullptr;
  Extents shape = flattens ? Extents{CountOf(c.Dims())} : c.Dims();
  Extent& extent = shape.at(flattens ? 0 : c.Axis(0));
  const DimExpr all = extent.size;
  extent = c.UnknownUpTo(all);
  c.Give(shape);
  constexpr int kInverseIndices = 2;
  for (int output = 1; output < c.node().output_size(); ++output)
    c.Give({output == kInverseIndices ? all : extent.size}, output).dtype = DType::kInt64;
  return true;
}

constexpr Rule kSelectingRules[] = {
    {"Compress", Compress},
    {"NonMaxSuppression", NonMaxSuppression},
    {"NonZero", NonZero},
    {"Unique", Unique},
};

}  // namespace

std::span<const Rule> SelectingRules() { return kSelectingRules; }

}  // namespace seam
