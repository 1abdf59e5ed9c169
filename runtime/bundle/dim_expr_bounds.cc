// The range of values that a size can take.
#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "runtime/bundle/dim_expr.h"

namespace seam {
namespace {

using Bounds = DimExpr::Bounds;
using Product = std::vector<DimExpr::Factor>;

Bounds Times(const Bounds& a, const Bounds& b) {
  const auto [low, high] =
      std::minmax({a.min * b.min, a.min * b.max, a.max * b.min, a.max * b.max});
  return {low, high};
}

Bounds Plus(const Bounds& a, const Bounds& b) { return {a.min + b.min, a.max + b.max}; }

Bounds Exactly(double value) { return {value, value}; }

// A weighted sum of products, plus a remainder that lies within bounds.
struct LinearForm {
  // Takes each quotient by a constant as the fraction that it is rounded from.
  void Add(const DimExpr& size, double weight) {
    remainder = Plus(remainder, Exactly(weight * static_cast<double>(size.offset())));
    for (const auto& [product, coefficient] : size.terms()) {
      const double own = weight * static_cast<double>(coefficient);
      const bool is_quotient = product.size() == 1 && product[0]->kind == DimExpr::Kind::kQuotient;
      const auto divisor =
          static_cast<double>(is_quotient ? product[0]->operands[1].constant().value_or(0) : 0);
      if (divisor > 0) {
        Add(product[0]->operands[0], own / divisor);
        remainder = Plus(remainder, Times(Exactly(own), {1 / divisor - 1, 0}));
      } else {
        weights[product] += own;
      }
    }
  }

  std::map<Product, double> weights;
  Bounds remainder{0, 0};
};

class IntervalArithmetic {
 public:
  IntervalArithmetic(const AxisSizes& limits, const AxisSizes& least)
      : limits_(limits), least_(least) {}

  Bounds OfTerms(const DimExpr& size) const {
    Bounds sum = Exactly(static_cast<double>(size.offset()));
    for (const auto& [product, coefficient] : size.terms())
      sum = Plus(sum, OfProduct(product, static_cast<double>(coefficient)));
    return sum;
  }

  // In this form terms can cancel, so 2*((n+1)/2)-n is seen to be 0 or 1.
  Bounds OfLinearForm(const DimExpr& size) const {
    constexpr double kRoundingError = 1e-4;
    LinearForm form;
    form.Add(size, 1);
    Bounds sum = form.remainder;
    for (const auto& [product, weight] : form.weights) sum = Plus(sum, OfProduct(product, weight));
    return {std::ceil(sum.min - kRoundingError), std::floor(sum.max + kRoundingError)};
  }

 private:
  Bounds OfProduct(const Product& product, double weight) const {
    Bounds bounds = Exactly(weight);
    for (const DimExpr::Factor& factor : product)
      bounds = Times(bounds, OfVariable(*factor.variable));
    return bounds;
  }

  Bounds OfVariable(const DimExpr::Variable& variable) const {
    if (variable.kind == DimExpr::Kind::kAxis)
      return {SizeIn(least_, variable.axis, 0), SizeIn(limits_, variable.axis, 0x1p31)};
    const Bounds a = OfTerms(variable.operands[0]);
    const Bounds b = OfTerms(variable.operands[1]);
    if (variable.kind == DimExpr::Kind::kMin)
      return {std::min(a.min, b.min), std::min(a.max, b.max)};
    if (variable.kind == DimExpr::Kind::kMax)
      return {std::max(a.min, b.min), std::max(a.max, b.max)};
    if (variable.kind == DimExpr::Kind::kBroadcast)
      return {std::min(a.min, b.min), std::max(a.max, b.max)};
    if (b.min < 0) {
      const double largest = std::max(-a.min, a.max);
      return {-largest, largest};
    }
    const double small = std::max(b.min, 1.0);
    const double large = std::max(b.max, 1.0);
    return {std::floor(std::min(a.min / small, a.min / large)),
            std::floor(std::max(a.max / small, a.max / large))};
  }

  static double SizeIn(const AxisSizes& sizes, const std::string& axis, double fallback) {
    const auto found = sizes.find(axis);
    return found == sizes.end() ? fallback : static_cast<double>(found->second);
  }

  const AxisSizes& limits_;
  const AxisSizes& least_;
};

}  // namespace

DimExpr::Bounds DimExpr::GetBounds(const AxisSizes& limits, const AxisSizes& least) const {
  const IntervalArithmetic arithmetic(limits, least);
  const Bounds plain = arithmetic.OfTerms(*this);
  if (terms_.size() < 2) return plain;
  const Bounds linear = arithmetic.OfLinearForm(*this);
  return {std::max(plain.min, linear.min), std::min(plain.max, linear.max)};
}

}  // namespace seam
