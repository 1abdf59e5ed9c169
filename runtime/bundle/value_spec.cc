#include "runtime/bundle/value_spec.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "runtime/base/check.h"
#include "runtime/io/image_tensor.h"
#include "runtime/kernels/convert.h"

namespace seam {
namespace {

absl::Status AddFolding(const manifest::Folding& folding, const AxisSet& axes, ValueSpec& spec) {
  std::vector<DimExpr> sizes;
  DimExpr product = 1;
  for (const std::string& text : folding.sizes()) {
    SEAM_ASSIGN_OR_RETURN(sizes.emplace_back(), ParseDimExprOver(text, axes));
    product = product * sizes.back();
    if (product.terms().size() > DimExpr::kMaxTerms) break;
  }
  const int position = folding.position();
  if (position < 0 || position >= std::ssize(spec.shape) || spec.shape[position] != product)
    return InvalidArgument("the folding of position ", position, " does not multiply to its size");
  spec.foldings[position] = std::move(sizes);
  return absl::OkStatus();
}

absl::Status AddDefault(const manifest::ValueInfo& info, ValueSpec& spec) {
  spec.is_fixed = !info.fixed().empty();
  const auto& elements = spec.is_fixed ? info.fixed() : info.default_value();
  if (elements.empty()) return absl::OkStatus();
  Shape shape = spec.StaticShape();
  std::ranges::replace(shape, -1, 1);
  if (spec.dtype == DType::kString || CheckedElementCount(shape).value_or(0) != elements.size())
    return InvalidArgument("its ", elements.size(), " elements do not fill ", spec.ToString());
  spec.default_value = FromNumbers(spec.dtype, shape, std::span(elements.data(), elements.size()));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ValueSpec> ValueSpec::Parse(const manifest::ValueInfo& info, const AxisSet& axes) {
  ValueSpec spec{.name = info.name(),
                 .original_name = info.original_name().empty() ? info.name() : info.original_name(),
                 .dtype = DTypeFromName(info.type()),
                 .any_rank = info.any_rank(),
                 .sequence = info.kind() == manifest::ValueInfo::SEQUENCE,
                 .optional = info.optional(),
                 .uncroppable = info.uncroppable(),
                 .resident = info.resident()};
  if (info.device_peak() > 0) spec.device_peak = info.device_peak();
  if (info.has_image())
    SEAM_RETURN_IF_ERROR(
        Annotate(CheckImage(spec.image.emplace(info.image())), "'", spec.name, "'"));
  if (spec.name.empty()) return InvalidArgument("a value has no name");
  if (spec.dtype == DType::kUnknown) {
    return InvalidArgument("'", spec.name, "': '", info.type(),
                           "' is not a type such as float32 or int64");
  }
  if (info.has_range()) spec.range = Range{info.range().min(), info.range().max()};
  if (spec.any_rank && spec.image && spec.image->via_nv12())
    return InvalidArgument("'", spec.name, "': via_nv12 needs a shape");
  if (spec.any_rank) return spec;
  for (const std::string& text : info.shape()) {
    if (text == "?") {
      spec.shape.emplace_back();
      continue;
    }
    SEAM_ASSIGN_OR_RETURN(DimExpr size,
                          Annotate(ParseDimExprOver(text, axes), "'", spec.name, "'"));
    if (size.constant().value_or(0) < 0) {
      return InvalidArgument("'", spec.name, "': size ", text,
                             " is negative; name an axis, or write \"?\"");
    }
    spec.shape.emplace_back(std::move(size));
  }
  for (const manifest::Folding& folding : info.foldings())
    SEAM_RETURN_IF_ERROR(Annotate(AddFolding(folding, axes, spec), "'", spec.name, "'"));
  SEAM_RETURN_IF_ERROR(Annotate(AddDefault(info, spec), "'", spec.name, "'"));
  if (spec.image && spec.image->via_nv12()) {
    const Shape shape = spec.StaticShape();
    if (!spec.IsNv12ForDevice() || shape.size() != 3 ||
        !std::ranges::equal(std::span(shape).subspan(1), ShapeOfImage(*spec.image, spec.dtype)))
      return InvalidArgument("'", spec.name, "': via_nv12 needs uint8[rows,height*3/2,width]");
  }
  return spec;
}

ValueSpec ValueSpec::AsCallersSeeIt() const {
  if (!IsNv12ForDevice()) return *this;
  ValueSpec outer = *this;
  outer.dtype = DType::kFloat32;
  outer.shape.resize(1);
  for (const int64_t size : ShapeOfImage(Present(image))) outer.shape.emplace_back(size);
  return outer;
}

Shape ValueSpec::ShapeAt(const AxisSizes& sizes, const Shape& actual) const {
  if (any_rank) return actual;
  Shape result(shape.size());
  for (size_t i = 0; i < shape.size(); ++i) {
    const std::optional<int64_t> size = shape[i] ? Present(shape[i]).Evaluate(sizes) : std::nullopt;
    result[i] = size.value_or(i < actual.size() ? actual[i] : 0);
  }
  return result;
}

void ValueSpec::LearnAxes(const Shape& actual, AxisSizes& sizes) const {
  for (size_t i = 0; i < std::min(actual.size(), shape.size()); ++i) {
    if (const auto axis = shape[i].value_or(0).AsAxis()) sizes.try_emplace(*axis, actual[i]);
  }
}

Shape ValueSpec::StaticShape() const {
  return any_rank ? Shape{-1} : ShapeAt({}, Shape(shape.size(), -1));
}

std::vector<int> ValueSpec::PositionsOf(absl::string_view axis) const {
  std::vector<int> positions;
  for (int i = 0; i < std::ssize(shape); ++i) {
    if (shape[i] && Present(shape[i]).AsAxis() == axis) positions.push_back(i);
  }
  return positions;
}

std::string ValueSpec::ToString() const {
  const std::string sizes =
      absl::StrJoin(shape, ",", [](std::string* out, const std::optional<DimExpr>& size) {
        absl::StrAppend(out, size ? size->ToString() : "?");
      });
  const std::string type = sequence
                               ? absl::StrCat("sequence of ", NameOf(dtype))
                               : absl::StrCat(NameOf(dtype), "[", any_rank ? "..." : sizes, "]");
  return optional ? "optional " + type : type;
}

absl::StatusOr<Value> CropTo(const Value& padded, const ValueSpec& spec, const AxisSizes& sizes) {
  const auto* tensor = std::get_if<Tensor>(&padded);
  if (tensor == nullptr) return padded;
  const Shape shape = spec.ShapeAt(sizes, tensor->shape());
  if (!std::ranges::equal(shape, tensor->shape(),
                          [](int64_t part, int64_t whole) { return part >= 0 && part <= whole; })) {
    return InvalidArgument("'", spec.original_name, "' should have shape ", ShapeToString(shape),
                           " for these inputs, but the model gave ", tensor->Describe());
  }
  return tensor->Crop(shape);
}

std::string QuotedNames(const std::vector<ValueSpec>& specs) {
  return absl::StrJoin(specs, ", ", [](std::string* out, const ValueSpec& spec) {
    absl::StrAppend(out, "'", spec.name, "'");
  });
}

std::vector<std::string> NamesOf(const std::vector<ValueSpec>& specs) {
  std::vector<std::string> names(specs.size());
  std::ranges::transform(specs, names.begin(), &ValueSpec::name);
  return names;
}

}  // namespace seam
