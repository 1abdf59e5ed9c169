// PyTorch's exporters write floor(h * 2.0) and ceil(w / 2) with float tensors. Every size below
// 2^24 is exact in a float32, and so are its small dyadic multiples. The quotient of two such
// numbers is rounded, but never across a whole number. So these fractions can be kept as integers.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "runtime/base/check.h"
#include "runtime/graph/expand/expand.h"
#include "runtime/graph/ir/producers.h"
#include "runtime/graph/passes/replace_nodes.h"
#include "runtime/kernels/convert.h"

namespace seam {
namespace {

constexpr absl::string_view kSizeMoves = "Gather Identity Reshape Slice Squeeze Unsqueeze";

// A float tensor's elements as int64 numerators over one denominator.
struct Fraction {
  // Whether the float holds it without rounding.
  bool is_exact() const { return std::has_single_bit(static_cast<uint64_t>(denominator)); }

  std::string numerators;
  int64_t denominator = 1;
};

// Writes the integer form of one float computation.
class FractionWriter {
 public:
  FractionWriter(const Analysis& analysis, const Producers& producers,
                 const std::unordered_set<std::string>& sizes, Builder& builder)
      : analysis_(analysis), producers_(producers), sizes_(sizes), builder_(builder) {}

  std::optional<Fraction> Of(const std::string& name) {
    if (const auto known = written_.find(name); known != written_.end()) return known->second;
    const DType dtype = analysis_.Of(name).dtype;
    if (dtype != DType::kFloat32 && dtype != DType::kFloat64 && !IsInteger(dtype))
      return std::nullopt;
    std::optional<Fraction> fraction;
    if (analysis_.Of(name).IsConstant()) {
      fraction = OfConstant(name);
    } else if (sizes_.contains(name) && IsInteger(dtype)) {
      fraction = {builder_.Cast(name, DType::kInt64)};
    } else if (sizes_.contains(name)) {
      fraction = OfOperator(name);
    }
    return written_[name] = fraction;
  }

  std::string Truncate(const Fraction& x) {
    return x.denominator == 1 ? x.numerators : With("Div", x.numerators, x.denominator);
  }

 private:
  std::string With(const char* op, const std::string& x, int64_t number) {
    return builder_.Op(op, {x, builder_.Scalar(DType::kInt64, static_cast<double>(number))});
  }

  std::string Over(const Fraction& x, int64_t denominator) {
    if (x.denominator == denominator) return x.numerators;
    return With("Mul", x.numerators, denominator / x.denominator);
  }

  // Mod takes the divisor's sign, so this rounds down on either side of zero.
  Fraction Floor(const std::string& numerators, int64_t denominator) {
    const std::string rest = With("Mod", numerators, denominator);
    return {With("Div", builder_.Op("Sub", {numerators, rest}), denominator)};
  }

  std::optional<std::vector<double>> NumbersOf(const std::string& name) const {
    Node reader;
    reader.add_input(name);
    return NodeView(reader, builder_.opset(), analysis_).ConstantNumbers(0);
  }

  // The power of two that makes all the numbers whole and leaves them small.
  static std::optional<int64_t> DenominatorOf(const std::vector<double>& numbers) {
    constexpr int64_t kLargestDenominator = 256;
    constexpr double kLargestNumerator = 1 << 16;
    for (int64_t denominator = 1; denominator <= kLargestDenominator; denominator *= 2) {
      const auto becomes_whole = [&](double number) {
        const double scaled = number * static_cast<double>(denominator);
        return scaled == std::floor(scaled) && std::abs(scaled) <= kLargestNumerator;
      };
      if (std::ranges::all_of(numbers, becomes_whole)) return denominator;
    }
    return std::nullopt;
  }

  std::optional<Fraction> OfConstant(const std::string& name) {
    std::optional<std::vector<double>> numbers = NumbersOf(name);
    const std::optional<int64_t> denominator = numbers ? DenominatorOf(*numbers) : std::nullopt;
    if (!numbers || !denominator) return std::nullopt;
    for (double& number : *numbers) number *= static_cast<double>(*denominator);
    const Shape shape = Present(analysis_.Of(name).StaticShape());
    return Fraction{builder_.Constant(FromNumbers(DType::kInt64, shape, *numbers)), *denominator};
  }

  std::optional<Fraction> OfOperator(const std::string& name) {
    if (const Node* node = producers_.Find(name, "Add Concat Mul Sub")) return OfCombination(*node);
    if (const Node* quotient = producers_.Find(name, "Div")) return OfQuotient(*quotient);
    const Node* node = producers_.Find(name, absl::StrCat("Cast Ceil Floor Neg ", kSizeMoves));
    std::optional<Fraction> x = node != nullptr ? Of(node->input(0)) : std::nullopt;
    if (!x || IsOp(*node, {"Cast"})) return x;
    if (IsOp(*node, {"Floor"})) return Floor(x->numerators, x->denominator);
    if (IsOp(*node, {"Ceil"}))
      return Floor(With("Add", x->numerators, x->denominator - 1), x->denominator);
    std::vector<std::string> inputs(node->input().begin(), node->input().end());
    inputs.front() = x->numerators;
    return Fraction{builder_.Copy(*node, inputs).front(), x->denominator};
  }

  std::optional<Fraction> OfCombination(const Node& node) {
    const bool multiplies = IsOp(node, {"Mul"});
    std::vector<Fraction> operands;
    int64_t denominator = 1;
    for (const std::string& input : node.input()) {
      const std::optional<Fraction> operand = Of(input);
      if (!operand || (!operand->is_exact() && !IsOp(node, {"Concat"}))) return std::nullopt;
      operands.push_back(*operand);
      denominator = multiplies ? denominator * operand->denominator
                               : std::lcm(denominator, operand->denominator);
      if (denominator > INT32_MAX) return std::nullopt;
    }
    std::vector<std::string> inputs;
    inputs.reserve(operands.size());
    for (const Fraction& operand : operands)
      inputs.push_back(multiplies ? operand.numerators : Over(operand, denominator));
    return Fraction{builder_.Copy(node, inputs).front(), denominator};
  }

  std::optional<Fraction> OfQuotient(const Node& node) {
    const std::optional<Fraction> x = Of(node.input(0));
    const std::optional<Fraction> divisor = Of(node.input(1));
    const std::optional<std::vector<double>> numbers = NumbersOf(node.input(1));
    if (!x || !x->is_exact() || !divisor || !numbers || numbers->size() != 1 ||
        numbers->front() <= 0 || x->denominator > INT32_MAX)
      return std::nullopt;
    const auto whole =
        static_cast<int64_t>(numbers->front() * static_cast<double>(divisor->denominator));
    // Multiplying by a tensor of the divisor's shape broadcasts as the Div does.
    const Shape shape = Present(analysis_.Of(node.input(1)).StaticShape());
    const std::string factor =
        builder_.Constant(FromIntegers(DType::kInt64, shape, {{divisor->denominator}}));
    return Fraction{builder_.Op("Mul", {x->numerators, factor}), x->denominator * whole};
  }

  const Analysis& analysis_;
  const Producers& producers_;
  const std::unordered_set<std::string>& sizes_;
  Builder& builder_;
  std::unordered_map<std::string, std::optional<Fraction>> written_;
};

// The values that are computed from shapes and constants alone. Their own sizes may be unknown yet.
std::unordered_set<std::string> ValuesFromShapes(const Graph& main, const Analysis& analysis) {
  std::unordered_set<std::string> values;
  ForEachNode(main, [&](const Node& node) {
    const auto is_size = [&](const std::string& name) {
      return name.empty() || values.contains(name) || analysis.Of(name).IsConstant();
    };
    const bool computes =
        IsStandardDomain(node.domain()) &&
        (ListHas(kSizeMoves, node.op_type()) ||
         ListHas("Add Cast Ceil Concat Div Floor Max Min Mod Mul Neg Split Sub", node.op_type()));
    if (IsOp(node, {"Shape", "Size"}) || (computes && std::ranges::all_of(node.input(), is_size)))
      values.insert(node.output().begin(), node.output().end());
  });
  return values;
}

std::optional<Replacement> CastInIntegers(const NodeView& cast, FractionWriter& writer,
                                          Builder& builder) {
  const std::optional<Fraction> fraction = writer.Of(cast.Input(0));
  if (!fraction) return std::nullopt;
  return Replacement{{builder.Cast(writer.Truncate(*fraction), cast.Out().dtype)}};
}

std::optional<Replacement> RangeInIntegers(const NodeView& range, FractionWriter& writer,
                                           Builder& builder) {
  std::vector<std::string> inputs;
  for (const std::string& input : range.node().input()) {
    const std::optional<Fraction> fraction = writer.Of(input);
    if (!fraction || fraction->denominator != 1) return std::nullopt;
    inputs.push_back(fraction->numerators);
  }
  return Replacement{{builder.Cast(builder.Op("Range", inputs), range.In(0).dtype)}};
}

}  // namespace

bool ComputeSizesInIntegers(WorkingGraph& working) {
  const Analysis analysis = working.Analyze();
  const Producers producers(working.graph());
  const std::unordered_set<std::string> sizes = ValuesFromShapes(working.graph(), analysis);
  return ReplaceNodes(working, analysis,
                      [&](const NodeView& node, Builder& builder) -> std::optional<Replacement> {
                        if (!IsFloat(node.In(0).dtype) || node.Out().IsConstant())
                          return std::nullopt;
                        FractionWriter writer(analysis, producers, sizes, builder);
                        if (IsOp(node.node(), {"Range"}))
                          return RangeInIntegers(node, writer, builder);
                        if (!IsOp(node.node(), {"Cast"}) || !IsInteger(node.Out().dtype))
                          return std::nullopt;
                        return CastInIntegers(node, writer, builder);
                      });
}

}  // namespace seam
