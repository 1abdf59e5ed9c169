// An Einsum as MatMuls, two operands at a time.
#include "runtime/graph/shapes/einsum.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "runtime/graph/expand/expansion.h"

namespace seam {
namespace {

// A tensor with one label for each axis.
struct Term {
  std::string name;
  std::string labels;
};

std::string LabelsIn(const std::string& labels, const std::string& others) {
  std::string kept = labels;
  std::erase_if(kept, [&](char label) { return !absl::StrContains(others, label); });
  return kept;
}

std::string LabelsNotIn(const std::string& labels, const std::string& others) {
  std::string kept = labels;
  std::erase_if(kept, [&](char label) { return absl::StrContains(others, label); });
  return kept;
}

class EinsumWriter {
 public:
  explicit EinsumWriter(Builder& builder) : builder_(builder) {}

  // Sums over the labels that are not needed.
  Term Reduce(const Term& term, const std::string& needed) {
    const std::vector<int64_t> axes = PositionsOf(LabelsNotIn(term.labels, needed), term);
    if (axes.empty()) return term;
    const std::string sum = builder_.WithAxes("ReduceSum", term.name, axes);
    return {builder_.WithAxes("Squeeze", sum, axes), LabelsIn(term.labels, needed)};
  }

  Term Arrange(const Term& term, const std::string& labels) {
    if (labels == term.labels) return term;
    return {builder_.Transpose(term.name, PositionsOf(labels, term)), labels};
  }

  // Both are brought to [stack..., rows, columns], and the product is unfolded again.
  Term Multiply(const Term& a, const Term& b, const std::string& needed) {
    const std::string shared = LabelsIn(a.labels, b.labels);
    const std::string stack = LabelsIn(shared, needed);
    const std::string summed = LabelsNotIn(shared, needed);
    const std::string rows = LabelsNotIn(a.labels, shared);
    const std::string columns = LabelsNotIn(b.labels, shared);
    const std::string product =
        builder_.Op("MatMul", {Fold(a, stack, rows, summed), Fold(b, stack, summed, columns)});
    const std::string labels = stack + rows + columns;
    if (rows.size() == 1 && columns.size() == 1) return {product, labels};
    std::vector<std::string> sizes(stack.size(), builder_.Ints({{0}}));
    for (const char label : rows) sizes.push_back(SizeOf(a, {label}));
    for (const char label : columns) sizes.push_back(SizeOf(b, {label}));
    if (sizes.empty()) return {builder_.Reshape(product, {}), labels};
    return {builder_.Op("Reshape", {product, builder_.Concat(sizes, 0)}), labels};
  }

 private:
  static std::vector<int64_t> PositionsOf(const std::string& labels, const Term& term) {
    std::vector<int64_t> positions;
    for (const char label : labels)
      positions.push_back(static_cast<int64_t>(term.labels.find(label)));
    return positions;
  }

  // The product of these axes' sizes.
  std::string SizeOf(const Term& term, const std::string& labels) {
    std::string size = builder_.Ints({{1}});
    for (const int64_t axis : PositionsOf(labels, term))
      size = builder_.Op("Mul", {size, builder_.SizeOfAxis(term.name, axis)});
    return size;
  }

  std::string Fold(const Term& term, const std::string& stack, const std::string& rows,
                   const std::string& columns) {
    const Term arranged = Arrange(term, stack + rows + columns);
    if (rows.size() == 1 && columns.size() == 1) return arranged.name;
    std::vector<std::string> sizes(stack.size(), builder_.Ints({{0}}));
    sizes.push_back(SizeOf(arranged, rows));
    sizes.push_back(SizeOf(arranged, columns));
    return builder_.Op("Reshape", {arranged.name, builder_.Concat(sizes, 0)});
  }

  Builder& builder_;
};

// A MatMul takes no diagonal, and does not broadcast what it sums over.
bool FitsMatMuls(const NodeView& einsum, const EinsumEquation& equation) {
  std::map<char, bool> is_unit;
  for (int input = 0; input < einsum.inputs(); ++input) {
    const std::string& term = equation.terms[input];
    if (std::set(term.begin(), term.end()).size() != term.size()) return false;
    for (int axis = 0; axis < std::ssize(term); ++axis) {
      const bool own = einsum.StaticSize(input, axis) == 1;
      const bool first = is_unit.try_emplace(term[axis], own).first->second;
      if (own != first && !absl::StrContains(equation.result, term[axis])) return false;
    }
  }
  return IsFloat(einsum.In(0).dtype);
}

}  // namespace

Expansion::Results ExpandEinsum(const NodeView& einsum, Builder& builder) {
  const std::optional<EinsumEquation> equation = EinsumEquation::Of(einsum);
  if (!equation || !FitsMatMuls(einsum, *equation)) return {};
  EinsumWriter writer(builder);
  Term product{einsum.Input(0), equation->terms.front()};
  for (int input = 1; input < einsum.inputs(); ++input) {
    std::string needed = equation->result;
    for (int later = input + 1; later < einsum.inputs(); ++later) needed += equation->terms[later];
    const Term next =
        writer.Reduce({einsum.Input(input), equation->terms[input]}, needed + product.labels);
    product = writer.Multiply(writer.Reduce(product, needed + next.labels), next, needed);
  }
  return {writer.Arrange(writer.Reduce(product, equation->result), equation->result).name};
}

}  // namespace seam
