#include "runtime/bundle/image_inputs.h"

#include <algorithm>
#include <string>
#include <vector>

#include "runtime/base/check.h"
#include "runtime/base/status.h"
#include "runtime/io/image_tensor.h"
#include "runtime/kernels/convert.h"
#include "runtime/kernels/copy.h"
#include "runtime/tensor/dtype.h"
#include "runtime/tensor/layout.h"

namespace seam {
namespace {

enum class PictureForm : uint8_t { kNone, kFiles, kFrames, kNormalized };

// What a request has for one input, if that is not yet what the input takes.
struct GivenPictures {
  GivenPictures(const Interface& interface, const NamedValue& input, FrameFormat frames) {
    const auto* given = std::get_if<Tensor>(&input.value);
    const auto found = std::ranges::find(interface.inputs, input.name, &ValueSpec::name);
    if (given == nullptr || found == interface.inputs.end() || found->dtype == DType::kString)
      return;
    spec = &*found;
    tensor = *given;
    count = given->rank() == 0 ? 1 : given->shape().front();
    if (given->dtype() == DType::kString && given->size() > 0) {
      form = PictureForm::kFiles;
      count = given->size();
    } else if (spec->image && frames && given->dtype() == DType::kUint8) {
      form = PictureForm::kFrames;
      const bool has_colours = frames == manifest::Image::RGB || frames == manifest::Image::BGR;
      has_rows = given->rank() > (has_colours ? 3 : 2);
      if (!has_rows) count = 1;
    } else if (spec->IsNv12ForDevice()) {
      form = PictureForm::kNormalized;
    }
  }

  absl::Status Check() const {
    constexpr int64_t kMaxImages = 64;  // A small file can become a large tensor.
    if (!spec->image) return NoImageDeclared(*spec);
    if (form == PictureForm::kNormalized) {
      const Shape shape = ShapeOfImage(*spec->image);
      if (tensor.dtype() == DType::kFloat32 && tensor.rank() == 4 &&
          std::ranges::equal(std::span(tensor.shape()).subspan(1), shape))
        return absl::OkStatus();
      return InvalidArgument("input '", spec->name, "': expected ",
                             spec->AsCallersSeeIt().ToString(), ", but got ", tensor.Describe());
    }
    if (count >= 1 && count <= kMaxImages) return absl::OkStatus();
    return InvalidArgument("input '", spec->name, "': a request holds at least one and at most ",
                           kMaxImages, " images");
  }

  absl::StatusOr<FittedPicture> Decode(int64_t row, FrameFormat frames) const {
    const manifest::Image& image = Present(spec->image);
    if (form == PictureForm::kFiles)
      return ImageFromFile(tensor.elements<std::string>()[row], image, spec->dtype);
    return ImageFromFrame(has_rows ? tensor.Select(0, row) : tensor, Present(frames), image,
                          spec->dtype);
  }

  PictureForm form = PictureForm::kNone;
  const ValueSpec* spec = nullptr;
  Tensor tensor;
  int64_t count = 0;
  bool has_rows = true;
};

}  // namespace

absl::Status NoImageDeclared(const ValueSpec& spec) {
  return InvalidArgument("'", spec.name, "' takes ", spec.ToString(),
                         ", and the model does not say how an image becomes that. Declare it with "
                         "seam pack, as in\n  ",
                         Setting::kImageFormat, " rgb ", Setting::kImageFit, " crop ",
                         Setting::kImageResize, " 256 ", Setting::kImageMean,
                         " 123.675,116.28,103.53 ", Setting::kImageDeviation,
                         " 58.395,57.12,57.375");
}

Tensor AsOneRow(const Tensor& image, const ValueSpec& spec) {
  if (image.shape().size() == spec.shape.size()) return image;
  Shape shape = image.shape();
  shape.insert(shape.begin(), 1);
  return {Layout::Dense(image.dtype(), shape), image.buffer()};
}

void AddGeometry(std::span<const Geometry> pictures, const Interface& interface,
                 NamedValues& inputs) {
  for (const auto& [name, member] :
       {std::pair(kPictureScale, &Geometry::scale), {kPictureOffset, &Geometry::offset}}) {
    const auto spec = std::ranges::find(interface.inputs, name, &ValueSpec::name);
    if (pictures.empty() || spec == interface.inputs.end() || !spec->default_value ||
        FindValue(inputs, name) != nullptr)
      continue;
    std::vector<double> numbers;
    for (const Geometry& picture : pictures)
      std::ranges::copy(picture.*member, std::back_inserter(numbers));
    inputs.push_back({name, FromNumbers(DType::kFloat32, {std::ssize(pictures), 2}, numbers)});
  }
}

absl::StatusOr<int64_t> DecodedImageBytes(const Interface& interface, const NamedValues& inputs,
                                          FrameFormat frames) {
  int64_t bytes = 0;
  for (const NamedValue& input : inputs) {
    const GivenPictures given(interface, input, frames);
    if (given.form == PictureForm::kNone) continue;
    SEAM_RETURN_IF_ERROR(given.Check());
    const DType dtype = given.spec->dtype;
    const int64_t elements = ElementCount(ShapeOfImage(Present(given.spec->image), dtype));
    bytes += std::max<int64_t>(given.count, 1) * elements * static_cast<int64_t>(SizeOf(dtype));
  }
  if (frames && bytes == 0)
    return InvalidArgument(
        "the request names a format for frames, but has no bytes for an input that takes images");
  return bytes;
}

absl::StatusOr<int64_t> DecodeImageInputs(const Interface& interface, NamedValues& inputs,
                                          FrameFormat frames) {
  SEAM_RETURN_IF_ERROR(DecodedImageBytes(interface, inputs, frames).status());
  int64_t clipped = 0;
  std::vector<Geometry> geometries;
  for (NamedValue& input : inputs) {
    const GivenPictures given(interface, input, frames);
    if (given.form == PictureForm::kNone) continue;
    if (given.form == PictureForm::kNormalized) {
      input.value = Nv12FromNormalized(given.tensor, Present(given.spec->image), clipped);
      continue;
    }
    std::vector<Tensor> rows;
    for (int64_t row = 0; row < given.count; ++row) {
      SEAM_ASSIGN_OR_RETURN(const FittedPicture picture,
                            Annotate(given.Decode(row, frames), "input '", input.name, "'"));
      rows.push_back(AsOneRow(picture.tensor, *given.spec));
      geometries.push_back(picture.geometry);
    }
    input.value = rows.size() == 1 ? rows.front() : Concatenate(rows, 0);
  }
  AddGeometry(geometries, interface, inputs);
  return clipped;
}

}  // namespace seam
