#include "runtime/graph/shapes/inferred_type.h"

#include <algorithm>
#include <utility>

#include "runtime/base/check.h"
#include "runtime/io/onnx_tensor.h"
#include "runtime/kernels/convert.h"

namespace seam {

bool IsKnown(const DimExpr& size) {
  return size.constant() || std::ranges::none_of(size.Axes(), [](const std::string& axis) {
           return axis.starts_with('?');
         });
}

Extent Extent::Merged(std::vector<DimExpr> parts) {
  Extent merged;
  for (DimExpr& part : parts) {
    merged.size = merged.size * part;
    if (part == 1) continue;
    if (part.constant() && !merged.parts.empty() && merged.parts.back().constant()) {
      merged.parts.back() = merged.parts.back() * part;
    } else {
      merged.parts.push_back(std::move(part));
    }
  }
  if (merged.parts.size() < 2) merged.parts.clear();
  return merged;
}

bool Extent::GrowsAtEnd(const std::string& axis) const {
  return parts.empty() || std::none_of(parts.begin() + 1, parts.end(), [&](const DimExpr& part) {
           return part.Axes().contains(axis);
         });
}

bool Extent::IsInterleaved() const {
  return std::ranges::any_of(size.Axes(),
                             [&](const std::string& axis) { return !GrowsAtEnd(axis); });
}

PartialShape KnownPart(const Extents& extents) {
  PartialShape shape(extents.size());
  for (size_t i = 0; i < extents.size(); ++i) {
    if (IsKnown(extents[i].size)) shape[i] = extents[i];
  }
  return shape;
}

void WriteShape(const PartialShape& shape, manifest::ValueInfo& info) {
  for (int position = 0; position < std::ssize(shape); ++position) {
    const std::optional<Extent>& extent = shape[position];
    info.add_shape(extent ? extent->size.ToString() : "?");
    if (!extent || extent->parts.empty()) continue;
    manifest::Folding& folding = *info.add_foldings();
    folding.set_position(position);
    for (const DimExpr& part : extent->parts) folding.add_sizes(part.ToString());
  }
}

PartialShape ReadShape(const manifest::ValueInfo& info) {
  PartialShape shape(info.shape_size());
  for (int position = 0; position < info.shape_size(); ++position) {
    if (info.shape(position) != "?") shape[position] = DimExpr::Parse(info.shape(position)).value();
  }
  for (const manifest::Folding& folding : info.foldings()) {
    for (const std::string& text : folding.sizes())
      Present(shape[folding.position()]).parts.push_back(DimExpr::Parse(text).value());
  }
  return shape;
}

DimExpr CountOf(std::span<const Extent> extents) {
  DimExpr count = 1;
  for (const Extent& extent : extents) count = count * extent.size;
  return count;
}

InferredType InferredType::OfConstant(std::shared_ptr<const onnx::TensorProto> tensor) {
  InferredType inferred{
      .dtype = DTypeFromOnnx(tensor->data_type()), .shape = Extents(), .from_data = false};
  for (const int64_t size : tensor->dims()) inferred.shape->emplace_back(size);
  const bool integral = inferred.dtype == DType::kInt64 || inferred.dtype == DType::kInt32 ||
                        inferred.dtype == DType::kBool;
  if (integral && CountOf(*inferred.shape).offset() <= kMaxSizes) {
    if (const absl::StatusOr<Tensor> elements = TensorFromProto(*tensor); elements.ok()) {
      const std::vector<int64_t> integers = ToIntegers(*elements);
      inferred.sizes.emplace(integers.begin(), integers.end());
    }
  }
  inferred.constant = std::move(tensor);
  return inferred;
}

InferredType InferredType::OfType(const onnx::TypeProto& type) {
  if (type.has_optional_type()) {
    InferredType inferred = OfType(type.optional_type().elem_type());
    inferred.optional = true;
    return inferred;
  }
  const onnx::TypeProto& element =
      type.has_sequence_type() ? type.sequence_type().elem_type() : type;
  return {.dtype = DTypeFromOnnx(element.tensor_type().elem_type()),
          .sequence = type.has_sequence_type()};
}

bool InferredType::HasKnownShape() const {
  return shape && std::ranges::all_of(*shape, IsKnown, &Extent::size);
}

bool InferredType::HasKnownSizes() const { return sizes && std::ranges::all_of(*sizes, IsKnown); }

std::optional<Shape> InferredType::ShapeAt(const AxisSizes& axes) const {
  if (!shape) return std::nullopt;
  Shape result;
  for (const Extent& extent : *shape) {
    const std::optional<int64_t> size = extent.size.Evaluate(axes);
    if (!size) return std::nullopt;
    result.push_back(*size);
  }
  return result;
}

AxisSet InferredType::ShapeAxes() const {
  AxisSet axes;
  for (const Extent& extent : shape.value_or(Extents())) axes.merge(extent.size.Axes());
  return axes;
}

bool InferredType::IsConstant() const {
  return constant != nullptr || (sizes && std::ranges::all_of(*sizes, [](const DimExpr& size) {
                                   return size.constant().has_value();
                                 }));
}

std::optional<onnx::TensorProto> InferredType::AsConstant() const {
  if (constant != nullptr) return *constant;
  if (!IsConstant()) return std::nullopt;
  std::vector<int64_t> integers;
  for (const DimExpr& size : Present(sizes)) integers.push_back(size.offset());
  return TensorToProto(FromIntegers(dtype, Present(StaticShape()), integers));
}

onnx::ValueInfoProto InferredType::ToOnnx(const std::string& name) const {
  onnx::ValueInfoProto info;
  info.set_name(name);
  onnx::TypeProto* type = info.mutable_type();
  if (optional) type = type->mutable_optional_type()->mutable_elem_type();
  if (sequence) type = type->mutable_sequence_type()->mutable_elem_type();
  type->mutable_tensor_type()->set_elem_type(static_cast<int>(dtype));
  if (!shape) return info;
  onnx::TensorShapeProto& dims = *type->mutable_tensor_type()->mutable_shape();
  for (const Extent& extent : *shape) {
    auto& dim = *dims.add_dim();
    if (extent.size.constant()) {
      dim.set_dim_value(extent.size.offset());
    } else if (IsKnown(extent.size)) {
      dim.set_dim_param(extent.size.ToString());
    }
  }
  return info;
}

}  // namespace seam
