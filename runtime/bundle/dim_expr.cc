#include "runtime/bundle/dim_expr.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"

namespace seam {
namespace {

int64_t WrappingAdd(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}

int64_t WrappingMultiply(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

int64_t FloorDivide(int64_t a, int64_t b) {
  if (b == -1) return WrappingMultiply(a, -1);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

std::string Parenthesized(const DimExpr& size) {
  const bool plain = size.constant().value_or(-1) >= 0 || size.AsAxis().has_value();
  return plain ? size.ToString() : absl::StrCat("(", size.ToString(), ")");
}

std::optional<int64_t> EvaluateVariable(const DimExpr::Variable& variable, const AxisSizes& sizes) {
  if (variable.kind == DimExpr::Kind::kAxis) {
    const auto found = sizes.find(variable.axis);
    return found == sizes.end() ? std::nullopt : std::optional(found->second);
  }
  const std::optional<int64_t> a = variable.operands[0].Evaluate(sizes);
  const std::optional<int64_t> b = variable.operands[1].Evaluate(sizes);
  if (!a || !b) return std::nullopt;
  if (variable.kind == DimExpr::Kind::kMin) return std::min(a, b);
  if (variable.kind == DimExpr::Kind::kMax) return std::max(a, b);
  if (variable.kind == DimExpr::Kind::kBroadcast) return a == 1 ? b : a;
  return b == 0 ? std::nullopt : std::optional(FloorDivide(*a, *b));
}

}  // namespace

DimExpr DimExpr::Axis(absl::string_view name) {
  const bool identifier =
      !name.empty() && !absl::ascii_isdigit(name[0]) && std::ranges::all_of(name, [](char c) {
        return absl::ascii_isalnum(c) || c == '_' || c == '.';
      });
  return Of({std::make_shared<Variable>(
      Variable{.kind = Kind::kAxis,
               .text = identifier ? std::string(name) : absl::StrCat("'", name, "'"),
               .axis = std::string(name)})});
}

DimExpr DimExpr::Of(Factor factor) {
  DimExpr size;
  size.AddTerm({std::move(factor)}, 1);
  return size;
}

DimExpr DimExpr::Apply(Kind kind, DimExpr a, DimExpr b) {
  std::string text;
  if (kind == Kind::kQuotient) {
    text = absl::StrCat(Parenthesized(a), "/", Parenthesized(b));
  } else {
    if (b.ToString() < a.ToString()) std::swap(a, b);
    const char* function = "broadcast";
    if (kind == Kind::kMin) function = "min";
    if (kind == Kind::kMax) function = "max";
    text = absl::StrCat(function, "(", a.ToString(), ",", b.ToString(), ")");
  }
  return Of({std::make_shared<Variable>(
      Variable{.kind = kind, .text = std::move(text), .operands = {std::move(a), std::move(b)}})});
}

void DimExpr::AddTerm(std::vector<Factor> product, int64_t coefficient) {
  if (product.empty()) {
    constant_ = WrappingAdd(constant_, coefficient);
    return;
  }
  const auto term = terms_.try_emplace(std::move(product), 0).first;
  term->second = WrappingAdd(term->second, coefficient);
  if (term->second == 0) terms_.erase(term);
}

std::string DimExpr::ToString() const {
  std::string text;
  const auto append = [&](const std::string& term) {
    absl::StrAppend(&text, text.empty() || term.starts_with('-') ? "" : "+", term);
  };
  for (const auto& [product, coefficient] : terms_) {
    std::vector<std::string> factors;
    if (coefficient != 1) factors.push_back(absl::StrCat(coefficient));
    const bool alone = coefficient == 1 && product.size() == 1;
    for (const Factor& factor : product) {
      factors.push_back(factor->kind == Kind::kQuotient && !alone ? "(" + factor->text + ")"
                                                                  : factor->text);
    }
    append(absl::StrJoin(factors, "*"));
  }
  if (constant_ != 0 || text.empty()) append(absl::StrCat(constant_));
  return text;
}

std::optional<std::string> DimExpr::AsAxis() const {
  if (constant_ != 0 || terms_.size() != 1) return std::nullopt;
  const auto& [product, coefficient] = *terms_.begin();
  if (coefficient != 1 || product.size() != 1 || product[0]->kind != Kind::kAxis)
    return std::nullopt;
  return product[0]->axis;
}

AxisSet DimExpr::Axes() const {
  AxisSet axes;
  for (const auto& [product, coefficient] : terms_) {
    for (const Factor& factor : product) {
      if (factor->kind == Kind::kAxis) axes.insert(factor->axis);
      for (const DimExpr& operand : factor->operands) axes.merge(operand.Axes());
    }
  }
  return axes;
}

std::optional<int64_t> DimExpr::Evaluate(const AxisSizes& sizes) const {
  int64_t sum = constant_;
  for (const auto& [product, coefficient] : terms_) {
    int64_t term = coefficient;
    for (const Factor& factor : product) {
      const std::optional<int64_t> value = EvaluateVariable(*factor.variable, sizes);
      if (!value) return std::nullopt;
      term = WrappingMultiply(term, *value);
    }
    sum = WrappingAdd(sum, term);
  }
  return sum;
}

bool DimExpr::IsMonotonic() const {
  for (const auto& [product, coefficient] : terms_) {
    if (coefficient < 0) return false;
    for (const Factor& factor : product) {
      if (!std::ranges::all_of(factor->operands, &DimExpr::IsMonotonic)) return false;
      if (factor->kind == Kind::kQuotient && factor->operands[1].constant().value_or(0) < 1)
        return false;
      // A negative factor would turn the growth of the others round.
      if (product.size() > 1 && Of(factor).GetBounds().min < 0) return false;
    }
  }
  return true;
}

std::optional<DimExpr> DimExpr::DivideExactly(const DimExpr& divisor) const {
  if (divisor == 0) return std::nullopt;
  // Divides by the divisor's highest term alone. Multiplying back shows whether that was right.
  std::pair<std::vector<Factor>, int64_t> highest{{}, divisor.constant_};
  for (const auto& term : divisor.terms_) {
    if (term.first.size() > highest.first.size()) highest = term;
  }
  DimExpr quotient(highest.first.empty() ? FloorDivide(constant_, highest.second) : 0);
  for (const auto& [product, coefficient] : terms_) {
    if (!std::ranges::includes(product, highest.first)) continue;
    std::vector<Factor> rest;
    std::ranges::set_difference(product, highest.first, std::back_inserter(rest));
    quotient.AddTerm(std::move(rest), FloorDivide(coefficient, highest.second));
  }
  return quotient * divisor == *this ? std::optional(quotient) : std::nullopt;
}

DimExpr operator+(DimExpr a, const DimExpr& b) {
  for (const auto& [product, coefficient] : b.terms_) a.AddTerm(product, coefficient);
  a.AddTerm({}, b.constant_);
  return a;
}

DimExpr operator*(const DimExpr& a, const DimExpr& b) {
  DimExpr result(WrappingMultiply(a.constant_, b.constant_));
  for (const auto& [product, coefficient] : b.terms_) {
    result.AddTerm(product, WrappingMultiply(coefficient, a.constant_));
  }
  for (const auto& [product, coefficient] : a.terms_) {
    result.AddTerm(product, WrappingMultiply(coefficient, b.constant_));
    for (const auto& [other_product, other_coefficient] : b.terms_) {
      std::vector<DimExpr::Factor> both;
      std::ranges::merge(product, other_product, std::back_inserter(both));
      result.AddTerm(std::move(both), WrappingMultiply(coefficient, other_coefficient));
    }
  }
  return result;
}

// Takes whole multiples out, so that (n-1)/2+1 and (n+1)/2 come to one form, and flattens the
// quotients of quotients that a stack of strided layers makes.
DimExpr DimExpr::DivideByConstant(int64_t divisor) const {
  DimExpr whole(FloorDivide(constant_, divisor));
  DimExpr remainder(constant_ - WrappingMultiply(whole.constant_, divisor));
  for (const auto& [product, coefficient] : terms_) {
    if (coefficient % divisor == 0) {
      whole.AddTerm(product, coefficient / divisor);
    } else {
      remainder.AddTerm(product, coefficient);
    }
  }
  if (remainder.terms_.empty()) return whole;
  const auto& [product, coefficient] = *remainder.terms_.begin();
  if (remainder.terms_.size() == 1 && coefficient == 1 && product.size() == 1 &&
      product[0]->kind == Kind::kQuotient) {
    const int64_t inner = product[0]->operands[1].constant().value_or(0);
    if (inner > 0 && inner < std::numeric_limits<int32_t>::max() / divisor) {
      return whole + (product[0]->operands[0] + remainder.constant_ * inner) / (inner * divisor);
    }
  }
  return whole + Apply(Kind::kQuotient, remainder, divisor);
}

DimExpr operator/(const DimExpr& a, const DimExpr& b) {
  const int64_t divisor = b.constant().value_or(0);
  if (divisor > 0) return a.DivideByConstant(divisor);
  if (std::optional<DimExpr> exact = a.DivideExactly(b)) return *exact;
  return DimExpr::Apply(DimExpr::Kind::kQuotient, a, b);
}

DimExpr Min(const DimExpr& a, const DimExpr& b) {
  if (a.constant() && b.constant()) return std::min(a.constant_, b.constant_);
  const DimExpr::Bounds difference = (a - b).GetBounds();
  if (difference.max <= 0) return a;
  return difference.min >= 0 ? b : DimExpr::Apply(DimExpr::Kind::kMin, a, b);
}

DimExpr Max(const DimExpr& a, const DimExpr& b) {
  const DimExpr smaller = Min(a, b);
  if (smaller == a) return b;
  return smaller == b ? a : DimExpr::Apply(DimExpr::Kind::kMax, a, b);
}

DimExpr BroadcastSize(const DimExpr& a, const DimExpr& b) {
  if (a == b || b == 1) return a;
  if (a == 1 || b.constant()) return b;
  if (a.constant() || b == Min(a, 1)) return a;
  if (a == Min(b, 1)) return b;
  // A deep graph meets the same size again in each layer.
  const auto has_met = [](const DimExpr& size, const DimExpr& other) {
    if (size.terms_.empty()) return false;
    const DimExpr::Factor& factor = size.terms_.begin()->first.front();
    return factor->kind == DimExpr::Kind::kBroadcast && size == DimExpr::Of(factor) &&
           std::ranges::count(factor->operands, other) > 0;
  };
  if (has_met(a, b)) return a;
  if (has_met(b, a)) return b;
  // A multiple of 2 or more is never 1, so the other size equals it or yields to it.
  const auto is_multiple = [](const DimExpr& size) {
    int64_t divisor = size.constant_;
    for (const auto& [product, coefficient] : size.terms_) divisor = std::gcd(divisor, coefficient);
    return divisor > 1;
  };
  if (is_multiple(a)) return a;
  if (is_multiple(b)) return b;
  return DimExpr::Apply(DimExpr::Kind::kBroadcast, a, b);
}

}  // namespace seam
