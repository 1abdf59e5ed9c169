#include "runtime/graph/shapes/size_builder.h"

#include <vector>

#include "runtime/base/check.h"

namespace seam {

void SizeBuilder::Offer(const std::string& name, const InferredType& inferred) {
  for (int axis = 0; axis < inferred.rank(); ++axis) {
    const DimExpr& size = inferred.extents()[axis].size;
    if (!size.constant()) carriers_.try_emplace(size.ToString(), name, axis);
  }
}

std::string SizeBuilder::Vector(std::span<const DimExpr> sizes) {
  std::vector<std::string> elements;
  for (const DimExpr& size : sizes) elements.push_back(Build(size));
  return elements.size() == 1 ? elements.front() : builder_.Concat(elements, 0);
}

void SizeBuilder::Define(const std::string& name, const InferredType& inferred) {
  const std::vector<DimExpr>& sizes = Present(inferred.sizes);
  std::string whole = Vector(sizes);
  if (inferred.rank() == 0) whole = builder_.WithAxes("Squeeze", whole, {{0}});
  if (inferred.rank() > 1) whole = builder_.Reshape(whole, Present(inferred.StaticShape()));
  // An element is shared, so it cannot take the name itself.
  if (inferred.dtype != DType::kInt64 || (sizes.size() == 1 && inferred.rank() == 1))
    builder_.Cast(whole, inferred.dtype);
  builder_.NameResult(name);
}

std::string SizeBuilder::Build(const DimExpr& size) {
  const std::string text = size.ToString();
  if (const auto built = built_.find(text); built != built_.end()) return built->second;
  if (const auto axis = size.AsAxis(); axis && !carriers_.contains(text)) import_axis_(*axis);
  const auto carrier = carriers_.find(text);
  std::string name;
  if (size.constant()) {
    name = builder_.Ints({{size.offset()}});
  } else if (carrier != carriers_.end()) {
    name = builder_.SizeOfAxis(carrier->second.tensor, carrier->second.axis);
  } else {
    name = BuildSum(size);
  }
  return built_[text] = std::move(name);
}

std::string SizeBuilder::BuildSum(const DimExpr& size) {
  const DimExpr::Factor& first = size.terms().begin()->first.front();
  if (size == DimExpr::Of(first)) return BuildVariable(*first.variable);
  const auto combine = [&](const char* op, std::string& total, const DimExpr& operand) {
    total = total.empty() ? Build(operand) : builder_.Op(op, {total, Build(operand)});
  };
  std::string sum;
  for (const auto& [factors, coefficient] : size.terms()) {
    std::string product;
    for (const DimExpr::Factor& factor : factors) combine("Mul", product, DimExpr::Of(factor));
    if (coefficient != 1) combine("Mul", product, coefficient);
    sum = sum.empty() ? product : builder_.Op("Add", {sum, product});
  }
  if (size.offset() != 0) combine("Add", sum, size.offset());
  return sum;
}

std::string SizeBuilder::BuildVariable(const DimExpr::Variable& variable) {
  const std::string a = Build(variable.operands[0]);
  const std::string b = Build(variable.operands[1]);
  if (variable.kind == DimExpr::Kind::kQuotient) {
    // Div rounds towards zero, which is down only for what is not negative.
    if (variable.operands[0].GetBounds().min >= 0) return builder_.Op("Div", {a, b});
    return builder_.Op("Div", {builder_.Op("Sub", {a, builder_.Op("Mod", {a, b})}), b});
  }
  // Min and Max take integers only from opset 12 on.
  if (variable.kind == DimExpr::Kind::kBroadcast)
    return builder_.Op("Where", {builder_.Op("Equal", {a, Build(1)}), b, a});
  return builder_.Op(
      "Where",
      {builder_.Op(variable.kind == DimExpr::Kind::kMin ? "Less" : "Greater", {a, b}), a, b});
}

}  // namespace seam
