#ifndef SEAM_RUNTIME_GRAPH_SHAPES_SIZE_BUILDER_H_
#define SEAM_RUNTIME_GRAPH_SHAPES_SIZE_BUILDER_H_

#include <map>
#include <span>
#include <string>

#include "absl/functional/any_invocable.h"
#include "runtime/graph/ir/builder.h"
#include "runtime/graph/shapes/inferred_type.h"

namespace seam {

// Writes the nodes that compute sizes from the shapes of the tensors at hand.
class SizeBuilder {
 public:
  // `import_axis` must Offer a tensor that has the axis, when none at hand does.
  SizeBuilder(Builder& builder, absl::AnyInvocable<void(const std::string& axis)> import_axis)
      : builder_(builder), import_axis_(std::move(import_axis)) {}

  // Says that a tensor is at hand from here on.
  void Offer(const std::string& name, const InferredType& inferred);

  // An int64 vector of at least one size.
  std::string Vector(std::span<const DimExpr> sizes);

  // Defines `name` as the tensor whose elements `inferred` gives.
  void Define(const std::string& name, const InferredType& inferred);

 private:
  struct Carrier {
    std::string tensor;
    int axis;
  };

  // Each gives an int64 vector of one.
  std::string Build(const DimExpr& size);
  std::string BuildSum(const DimExpr& size);
  std::string BuildVariable(const DimExpr::Variable& variable);

  Builder& builder_;
  absl::AnyInvocable<void(const std::string&)> import_axis_;
  std::map<std::string, Carrier> carriers_;  // Both by the size's text.
  std::map<std::string, std::string> built_;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_SHAPES_SIZE_BUILDER_H_
