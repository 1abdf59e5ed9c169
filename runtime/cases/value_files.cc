#include "runtime/cases/value_files.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "re2/re2.h"
#include "runtime/base/check.h"
#include "runtime/base/status.h"
#include "runtime/base/text.h"
#include "runtime/bundle/image_inputs.h"
#include "runtime/io/image_tensor.h"
#include "runtime/io/npy.h"
#include "runtime/io/npz.h"
#include "runtime/io/onnx_tensor.h"
#include "runtime/io/text_tensor.h"
#include "runtime/kernels/convert.h"
#include "runtime/tensor/dtype.h"
#include "runtime/tensor/layout.h"
#include "runtime/tensor/tensor.h"

namespace seam {

namespace {

// Fills in the one size that is open. `unit` is what an element counts for.
absl::StatusOr<Shape> ShapeHolding(Shape shape, int64_t count, int64_t unit,
                                   absl::string_view what) {
  const std::string wanted = ShapeToString(shape);
  const auto open = std::ranges::find(shape, -1);
  if (std::ranges::count(shape, -1) > 1)
    return InvalidArgument("the shape ", wanted,
                           " is open; give it as FILE:SHAPE, such as FILE:1x16");
  if (open != shape.end()) *open = 1;
  SEAM_ASSIGN_OR_RETURN(const int64_t fixed, CheckedElementCount(shape));
  if (open != shape.end() && fixed > 0) *open = count / (fixed * unit);
  if (ElementCount(shape) * unit == count && (count > 0 || open == shape.end())) return shape;
  return InvalidArgument("it has ", count, " ", what, ", but shape ", wanted, " takes ",
                         open != shape.end() ? "a multiple of " : "", fixed * unit);
}

// A line of a table holds the last axis, or the last few.
bool RowsFit(const Shape& shape, int64_t columns) {
  for (size_t first = 0; first < shape.size(); ++first) {
    if (ElementCount(std::span(shape).subspan(first)) == columns) return true;
  }
  return false;
}

// The shape of an input that numbers without brackets fill.
absl::StatusOr<Shape> ShapeOfTable(const TextTensor& table, const ValueSpec& spec) {
  const Shape wanted = spec.StaticShape();
  const int64_t rows = table.numbers.shape()[0];
  const int64_t columns = table.numbers.shape()[1];
  if (wanted == Shape{-1, -1} && (rows == 1 || columns > 1)) return table.numbers.shape();
  absl::StatusOr<Shape> shape = ShapeHolding(wanted, rows * columns, 1, "numbers");
  if (rows == 1 || columns == 1 || (shape.ok() && shape->size() > 1 && RowsFit(*shape, columns)))
    return shape;
  return InvalidArgument("line ", table.first_line, " starts a table of ", columns, " columns and ",
                         rows, " rows, but '", spec.name, "' takes ", spec.ToString(),
                         "; to read it row by row all the same, give the shape as FILE:SHAPE");
}

// A file may come from a spreadsheet or from pandas, unless the input's shape rules that out.
absl::Status CheckUnambiguous(const TextTensor& table, const ValueSpec& spec) {
  const Shape wanted = spec.StaticShape();
  const bool fits_exactly =
      std::ranges::count(wanted, -1) == 0 && ElementCount(wanted) == table.numbers.size();
  if (fits_exactly) return absl::OkStatus();
  const bool takes_pairs = !wanted.empty() && wanted.back() == 2;
  if (table.may_have_decimal_commas && IsFloat(spec.dtype) && !takes_pairs) {
    return InvalidArgument("line ", table.first_line,
                           ": its commas could be decimal marks, or make a table of 2 columns; "
                           "write 0.5 and not 0,5, or give the shape as FILE:SHAPE");
  }
  if (table.may_lack_a_column && !wanted.empty() && wanted.back() < 0) {
    return InvalidArgument("line ", table.first_line,
                           " and the others end in a separator, so a last column could be empty; "
                           "remove those, or give the shape as FILE:SHAPE");
  }
  if (!table.may_have_header) return absl::OkStatus();
  return InvalidArgument("line ", table.first_line,
                         " could be a header that numbers the columns, as pandas writes one; "
                         "remove it, or if it is data give the shape as FILE:SHAPE");
}

absl::StatusOr<Value> InShape(const Tensor& numbers, const absl::StatusOr<Shape>& shape) {
  SEAM_RETURN_IF_ERROR(shape.status());
  return Tensor(Layout::Dense(numbers.dtype(), *shape), numbers.buffer());
}

absl::StatusOr<Value> FromText(absl::string_view bytes, const ValueSpec& spec,
                               const std::optional<Shape>& given) {
  SEAM_ASSIGN_OR_RETURN(const std::string text, DecodeText(bytes));
  SEAM_ASSIGN_OR_RETURN(const TextTensor parsed, TextTensor::Parse(text));
  const Tensor& numbers = parsed.numbers;
  if (given) return InShape(numbers, ShapeHolding(*given, numbers.size(), 1, "numbers"));
  if (parsed.bracketed) return numbers;
  SEAM_RETURN_IF_ERROR(CheckUnambiguous(parsed, spec));
  return InShape(numbers, ShapeOfTable(parsed, spec));
}

absl::StatusOr<Value> FromNpz(const Path& path, const ValueSpec& spec) {
  SEAM_ASSIGN_OR_RETURN(const NamedValues arrays, ReadNpz(path));
  if (const Value* named = FindValue(arrays, spec.name)) return *named;
  if (arrays.size() == 1) return arrays.front().value;
  return InvalidArgument(path.string(), " has ", arrays.size(), " arrays, and none is named '",
                         spec.name, "'");
}

absl::StatusOr<FittedPicture> FromNv12File(absl::string_view bytes, const ValueSpec& spec,
                                           const std::optional<Shape>& given) {
  const manifest::Image& image = Present(spec.image);
  const int64_t width = given ? given->front() : image.width();
  const int64_t height = given ? given->back() : image.height();
  if ((height | width) % 2 != 0 || std::ssize(bytes) != height * width * 3 / 2) {
    return InvalidArgument("its ", bytes.size(), " bytes are not an NV12 frame of ", width, " by ",
                           height, "; give its size as FILE:WIDTHxHEIGHT");
  }
  SEAM_ASSIGN_OR_RETURN(const Tensor frame,
                        Tensor::FromBytes(DType::kUint8, {height * 3 / 2, width}, bytes));
  return ImageFromFrame(frame, manifest::Image::NV12, image, spec.dtype);
}

absl::StatusOr<Value> FromContent(FileKind kind, absl::string_view bytes, const ValueSpec& spec,
                                  const std::optional<Shape>& given,
                                  std::vector<Geometry>* pictures) {
  if (kind == FileKind::kOnnx) return ParseOnnxValue(bytes, spec.sequence, spec.optional);
  // np.save writes to a file object of any name.
  if (kind == FileKind::kNpy || bytes.starts_with("\x93NUMPY")) return ParseNpy(bytes);
  if (kind == FileKind::kText) return FromText(bytes, spec, given);
  if (kind == FileKind::kUnknown)
    return InvalidArgument(
        "Seam reads npy, npz, pb, bin, raw, txt, csv, jpg, png, bmp, webp and nv12 files");
  if (kind == FileKind::kRaw ||
      (kind == FileKind::kNv12 && !spec.image && spec.dtype == DType::kUint8)) {
    if (spec.dtype == DType::kString || spec.dtype == DType::kUnknown)
      return InvalidArgument("raw bytes do not say their type; save it as npy");
    SEAM_ASSIGN_OR_RETURN(const Shape shape,
                          ShapeHolding(given.value_or(spec.StaticShape()), std::ssize(bytes),
                                       static_cast<int64_t>(SizeOf(spec.dtype)),
                                       absl::StrCat("bytes of ", NameOf(spec.dtype))));
    return Tensor::FromBytes(spec.dtype, shape, bytes);
  }
  if (!spec.image) return NoImageDeclared(spec);
  SEAM_ASSIGN_OR_RETURN(const FittedPicture picture,
                        kind == FileKind::kPicture ? ImageFromFile(bytes, *spec.image, spec.dtype)
                                                   : FromNv12File(bytes, spec, given));
  if (pictures != nullptr) pictures->push_back(picture.geometry);
  return AsOneRow(picture.tensor, spec);
}

}  // namespace

FileKind KindOfFile(const Path& path) {
  using enum FileKind;
  constexpr std::pair<const char*, FileKind> kKinds[] = {
      {".npy", kNpy},      {".npz", kNpz},      {".pb", kOnnx},      {".bin", kRaw},
      {".raw", kRaw},      {".txt", kText},     {".csv", kText},     {".jpg", kPicture},
      {".jpeg", kPicture}, {".jpe", kPicture},  {".jfif", kPicture}, {".png", kPicture},
      {".bmp", kPicture},  {".webp", kPicture}, {".nv12", kNv12},    {".yuv", kNv12}};
  for (const auto& [extension, kind] : kKinds) {
    if (absl::EqualsIgnoreCase(path.extension().string(), extension)) return kind;
  }
  return kUnknown;
}

bool IsValueFile(const Path& path) { return KindOfFile(path) != FileKind::kUnknown; }

absl::StatusOr<Value> ReadValueFile(const std::string& spelling, const ValueSpec& spec,
                                    std::vector<Geometry>* pictures) {
  std::string path = spelling;
  std::optional<Shape> given;
  if (std::string sizes;
      !Exists(spelling) &&
      RE2::FullMatch(spelling, R"((.*):\[?(\d{1,9}(?:[x,]\d{1,9})*)\]?)", &path, &sizes)) {
    given.emplace();
    for (const absl::string_view size : absl::StrSplit(sizes, absl::ByAnyChar("x,")))
      given->push_back(std::stoll(std::string(size)));
  }
  if (KindOfFile(path) == FileKind::kNpz) return FromNpz(path, spec);
  SEAM_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  return Annotate(FromContent(KindOfFile(path), bytes, spec, given, pictures), path);
}

absl::StatusOr<Value> ParseLiteral(absl::string_view text, const ValueSpec& spec) {
  SEAM_ASSIGN_OR_RETURN(const TextTensor parsed, TextTensor::Parse(text));
  if (parsed.bracketed) return parsed.numbers;
  return InShape(parsed.numbers, ShapeOfTable(parsed, spec));
}

absl::StatusOr<Value> InTypeOf(const Value& value, const ValueSpec& spec) {
  const auto* tensor = std::get_if<Tensor>(&value);
  if (tensor == nullptr || tensor->dtype() == spec.dtype || tensor->dtype() == DType::kString ||
      spec.dtype == DType::kString)
    return value;
  const std::vector<double> numbers = ToNumbers(*tensor);
  Tensor converted = FromNumbers(spec.dtype, tensor->shape(), numbers);
  const std::vector<double> result = ToNumbers(converted);
  const bool may_round = IsFloat(tensor->dtype()) && IsFloat(spec.dtype);
  for (size_t i = 0; i < numbers.size(); ++i) {
    constexpr double kExactIntegers = 0x1p53;
    if (may_round ? std::isfinite(numbers[i]) == std::isfinite(result[i])
                  : numbers[i] == result[i] && std::abs(numbers[i]) < kExactIntegers)
      continue;
    return absl::InvalidArgumentError(
        absl::StrFormat("'%s' takes %s, which cannot hold element %d of this %s, %.17g", spec.name,
                        NameOf(spec.dtype), i, NameOf(tensor->dtype()), numbers[i]));
  }
  return converted;
}

}  // namespace seam
