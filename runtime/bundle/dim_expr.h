#ifndef SEAM_RUNTIME_BUNDLE_DIM_EXPR_H_
#define SEAM_RUNTIME_BUNDLE_DIM_EXPR_H_

#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "runtime/base/status.h"

namespace seam {

// The size of each variable axis, by name.
using AxisSizes = std::map<std::string, int64_t, std::less<>>;
using AxisSet = std::set<std::string, std::less<>>;

inline double Volume(const AxisSizes& sizes) {
  double volume = 1;
  for (const auto& [axis, size] : sizes) volume *= static_cast<double>(size);
  return volume;
}

// An integer that depends on the sizes of a model's axes, such as "2*batch" or "(width+1)/2".
//
// It is kept as a polynomial in a canonical form, so sizes that were reached by different routes
// compare equal. What is not polynomial (a quotient, a minimum) becomes a variable of its own.
// Arithmetic wraps, as it does in an int64 tensor.
class DimExpr {
 public:
  // The most that a size from a file may have, since products of sums grow exponentially.
  static constexpr size_t kMaxTerms = 256;
  static constexpr size_t kMaxLength = 1 << 16;  // In characters.

  enum class Kind : uint8_t { kAxis, kQuotient, kMin, kMax, kBroadcast };

  struct Variable {
    Kind kind;
    std::string text;  // Canonical, and so its identity.
    std::string axis;
    std::vector<DimExpr> operands;
  };

  struct Factor {
    const Variable* operator->() const { return variable.get(); }
    bool operator==(const Factor& other) const { return variable->text == other->text; }
    auto operator<=>(const Factor& other) const { return variable->text <=> other->text; }

    std::shared_ptr<const Variable> variable;
  };

  // Each sorted product of variables, with its coefficient.
  using Terms = std::map<std::vector<Factor>, int64_t>;

  struct Bounds {
    double min;
    double max;
  };

  // NOLINTNEXTLINE(google-explicit-constructor): a number is a size
  DimExpr(int64_t constant = 0) : constant_(constant) {}
  static DimExpr Axis(absl::string_view name);
  static DimExpr Of(Factor factor);

  // Reads what ToString writes. An axis whose name is not an identifier stands in single quotes.
  static absl::StatusOr<DimExpr> Parse(absl::string_view text);
  std::string ToString() const;

  std::optional<int64_t> constant() const {
    return terms_.empty() ? std::optional(constant_) : std::nullopt;
  }
  int64_t offset() const { return constant_; }
  const Terms& terms() const { return terms_; }

  // The axis's name, if this is just one axis.
  std::optional<std::string> AsAxis() const;
  AxisSet Axes() const;

  // Empty if an axis has no size, or on a division by zero.
  std::optional<int64_t> Evaluate(const AxisSizes& sizes) const;

  // Given that each axis lies between its entries in `least` and `limits`. Where it has none, those
  // are 0 and 2^31.
  Bounds GetBounds(const AxisSizes& limits = {}, const AxisSizes& least = {}) const;

  // Whether its form shows that it never shrinks when an axis grows.
  bool IsMonotonic() const;

  // The quotient, if there is no remainder at any size.
  std::optional<DimExpr> DivideExactly(const DimExpr& divisor) const;

  bool operator==(const DimExpr& other) const = default;
  friend DimExpr operator+(DimExpr a, const DimExpr& b);
  friend DimExpr operator*(const DimExpr& a, const DimExpr& b);
  friend DimExpr operator-(const DimExpr& a, const DimExpr& b) { return a + b * -1; }
  friend DimExpr operator/(const DimExpr& a, const DimExpr& b);  // Rounds down.
  friend DimExpr Min(const DimExpr& a, const DimExpr& b);
  friend DimExpr Max(const DimExpr& a, const DimExpr& b);
  friend DimExpr BroadcastSize(const DimExpr& a, const DimExpr& b);  // Whichever is not 1.

 private:
  static DimExpr Apply(Kind kind, DimExpr a, DimExpr b);
  void AddTerm(std::vector<Factor> product, int64_t coefficient);
  DimExpr DivideByConstant(int64_t divisor) const;

  Terms terms_;
  int64_t constant_;
};

// Parses a manifest's size, which may use only these axes.
absl::StatusOr<DimExpr> ParseDimExprOver(absl::string_view text, const AxisSet& axes);

}  // namespace seam

#endif  // SEAM_RUNTIME_BUNDLE_DIM_EXPR_H_
