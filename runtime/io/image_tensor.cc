#include "runtime/io/image_tensor.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "opencv2/imgproc.hpp"
#include "runtime/base/status.h"
#include "runtime/io/image_decoder.h"
#include "runtime/io/picture_fit.h"
#include "runtime/kernels/convert.h"

namespace seam {

namespace {

using Image = manifest::Image;

float MeanOf(const Image& image, int channel) {
  return image.mean().empty() ? 0 : image.mean(channel % image.mean_size());
}

float ScaleOf(const Image& image, int channel) {
  return image.scale().empty() ? 1 : image.scale(channel % image.scale_size());
}

void Normalize(const cv::Mat& pixels, const Image& image, float* elements) {
  // The compiler makes vector code of a plane's loop, and not of one that skips over channels.
  std::vector<cv::Mat> planes;
  cv::split(pixels, planes);
  const size_t area = pixels.total();
  const size_t step = image.channels_last() ? planes.size() : 1;
  for (int c = 0; c < pixels.channels(); ++c) {
    const float mean = MeanOf(image, c);
    const float scale = ScaleOf(image, c);
    const uint8_t* in = planes[c].data;
    float* out = elements + (image.channels_last() ? c : c * area);
    for (size_t i = 0; i < area; ++i) out[i * step] = (static_cast<float>(in[i]) - mean) * scale;
  }
}

absl::StatusOr<Tensor> Normalized(const cv::Mat& pixels, const Image& image, DType dtype) {
  Tensor real = Tensor::Allocate(DType::kFloat32, ShapeOfImage(image));
  Normalize(pixels, image, real.elements<float>().data());
  if (dtype == DType::kFloat32) return real;
  Tensor typed = Tensor::Allocate(dtype, real.shape());
  SEAM_RETURN_IF_ERROR(Convert(real, typed));
  return typed;
}

// In the image's order of colours.
cv::Mat ColoursOfNv12(const cv::Mat& nv12, const Image& image) {
  cv::Mat colours;
  cv::cvtColor(nv12, colours,
               image.format() == Image::BGR ? cv::COLOR_YUV2BGR_NV12 : cv::COLOR_YUV2RGB_NV12);
  return colours;
}

// The frame has the image's size.
absl::StatusOr<Tensor> TensorOfNv12(const cv::Mat& nv12, const Image& image, DType dtype) {
  if (dtype == DType::kUint8) {
    return Tensor::FromBytes(dtype, ShapeOfImage(image, dtype),
                             {reinterpret_cast<const char*>(nv12.data), nv12.total()});
  }
  return Normalized(image.via_nv12() ? ColoursOfNv12(nv12, image) : nv12, image, dtype);
}

absl::StatusOr<Tensor> TensorOfRgb(cv::Mat pixels, const Image& image, DType dtype) {
  if (image.via_nv12()) return TensorOfNv12(SmoothNv12FromRgb(pixels), image, dtype);
  if (image.format() == Image::NV12) return TensorOfNv12(Nv12FromRgb(pixels), image, dtype);
  if (image.format() == Image::BGR) cv::cvtColor(pixels, pixels, cv::COLOR_RGB2BGR);
  if (image.format() == Image::GRAY) cv::cvtColor(pixels, pixels, cv::COLOR_RGB2GRAY);
  return Normalized(pixels, image, dtype);
}

Geometry GeometryOf(const Fit& fit, cv::Size picture) {
  const cv::Size2f scaled = fit.scaled;
  const cv::Size2f original = picture;
  const cv::Point2f corner = fit.corner;
  return {.scale = {scaled.width / original.width, scaled.height / original.height},
          .offset = {corner.x, corner.y}};
}

absl::StatusOr<FittedPicture> FromColours(const cv::Mat& picture, Image::Format order,
                                          const Image& image, DType dtype) {
  SEAM_ASSIGN_OR_RETURN(const Fit fit, Fit::Of(picture.size(), image));
  cv::Mat pixels = FitColours(picture, fit, {image.width(), image.height()});
  if (order == Image::BGR) cv::cvtColor(pixels, pixels, cv::COLOR_BGR2RGB);
  SEAM_ASSIGN_OR_RETURN(Tensor tensor, TensorOfRgb(pixels, image, dtype));
  return FittedPicture{std::move(tensor), GeometryOf(fit, picture.size())};
}

// Where the result is NV12 too, the planes are scaled as they are.
absl::StatusOr<FittedPicture> FromNv12(const cv::Mat& frame, const Image& image, DType dtype) {
  if (!image.via_nv12() && image.format() != Image::NV12)
    return FromColours(ColoursOfNv12(frame, image), image.format(), image, dtype);
  const cv::Size size(frame.cols, frame.rows / 3 * 2);
  SEAM_ASSIGN_OR_RETURN(const Fit exact, Fit::Of(size, image));
  const Fit fit = exact.InPairs();
  const cv::Mat fitted = FitNv12(frame, fit, {image.width(), image.height()});
  SEAM_ASSIGN_OR_RETURN(Tensor tensor, TensorOfNv12(fitted, image, dtype));
  return FittedPicture{std::move(tensor), GeometryOf(fit, size)};
}

absl::Status CheckFrame(const Shape& shape, Image::Format format) {
  const bool has_colours = format == Image::RGB || format == Image::BGR;
  if (has_colours && (shape.size() != 3 || shape[2] != 3))
    return InvalidArgument("a frame of colours is [H,W,3], but this is ", ShapeToString(shape));
  if (format == Image::GRAY && shape.size() != 2)
    return InvalidArgument("a grey frame is [H,W], but this is ", ShapeToString(shape));
  if (format == Image::NV12 && (shape.size() != 2 || shape[0] % 3 != 0 || shape[1] % 2 != 0)) {
    return InvalidArgument("an NV12 frame is [H*3/2,W] with an even height and width, but this is ",
                           ShapeToString(shape));
  }
  if (shape[0] * shape[1] == 0 || shape[0] * shape[1] > kMaxPixels)
    return InvalidArgument("a frame has from 1 to ", kMaxPixels, " pixels");
  return absl::OkStatus();
}

}  // namespace

Shape ShapeOfImage(const manifest::Image& image, DType dtype) {
  const int64_t channels = image.format() == Image::GRAY ? 1 : 3;
  if (image.format() == Image::NV12 || (image.via_nv12() && dtype == DType::kUint8))
    return {image.height() * 3 / 2, image.width()};
  return image.channels_last() ? Shape{image.height(), image.width(), channels}
                               : Shape{channels, image.height(), image.width()};
}

absl::Status CheckImage(const manifest::Image& image) {
  if (image.height() < 1 || image.width() < 1 ||
      int64_t{image.height()} * image.width() > kMaxPixels)
    return InvalidArgument("an image needs a height and a width, of at most ", kMaxPixels,
                           " pixels");
  if (image.via_nv12() && (image.channels_last() || image.format() > Image::BGR))
    return InvalidArgument("only an image of RGB or BGR planes can go via NV12");
  if ((image.format() == Image::NV12 || image.via_nv12()) &&
      (image.height() | image.width()) % 2 != 0)
    return InvalidArgument("an NV12 image needs an even height and width");
  if (!Image::Format_IsValid(image.format()))
    return InvalidArgument("an image has an unknown format");
  const int channels = image.format() == Image::RGB || image.format() == Image::BGR ? 3 : 1;
  for (const int count : {image.mean_size(), image.scale_size()}) {
    if (count > 1 && count != channels)
      return InvalidArgument("an image's mean and scale take one value, or one for each channel");
  }
  return absl::OkStatus();
}

std::array<double, 2> RangeOfImage(const manifest::Image& image) {
  std::vector<double> ends;
  for (int c = 0; c < 3; ++c) {
    for (const float pixel : {0.0F, 255.0F})
      ends.push_back((pixel - MeanOf(image, c)) * ScaleOf(image, c));
  }
  return {std::ranges::min(ends), std::ranges::max(ends)};
}

absl::StatusOr<FittedPicture> ImageFromFile(absl::string_view bytes, const manifest::Image& image,
                                            DType dtype) {
  cv::setNumThreads(0);  // Requests are parallel already.
  SEAM_ASSIGN_OR_RETURN(const cv::Mat picture, DecodeImage(bytes));
  return FromColours(picture, Image::RGB, image, dtype);
}

absl::StatusOr<FittedPicture> ImageFromFrame(const Tensor& frame, manifest::Image::Format format,
                                             const manifest::Image& image, DType dtype) {
  cv::setNumThreads(0);
  SEAM_RETURN_IF_ERROR(CheckFrame(frame.shape(), format));
  const cv::Mat pixels(static_cast<int>(frame.shape()[0]), static_cast<int>(frame.shape()[1]),
                       frame.rank() == 3 ? CV_8UC3 : CV_8UC1, frame.data());
  if (format == Image::NV12) return FromNv12(pixels, image, dtype);
  if (format != Image::GRAY) return FromColours(pixels, format, image, dtype);
  cv::Mat colours;
  cv::cvtColor(pixels, colours, cv::COLOR_GRAY2RGB);
  return FromColours(colours, Image::RGB, image, dtype);
}

Tensor Denormalized(const Tensor& normalized, const manifest::Image& image) {
  Tensor pixels = Tensor::Allocate(DType::kFloat32, normalized.shape());
  const int area = image.height() * image.width();
  for (int plane = 0; plane < normalized.size() / area; ++plane) {
    const auto plane_of = [&](const Tensor& tensor) {
      return cv::Mat(1, area, CV_32FC1, tensor.elements<float>().data() + int64_t{plane} * area);
    };
    plane_of(normalized)
        .convertTo(plane_of(pixels), CV_32F, 1 / ScaleOf(image, plane % 3),
                   MeanOf(image, plane % 3));
  }
  return pixels;
}

Tensor Nv12FromNormalized(const Tensor& normalized, const manifest::Image& image,
                          int64_t& clipped) {
  cv::setNumThreads(0);
  const Tensor pixels = Denormalized(normalized, image);
  const auto is_pixel = [](float value) { return (value > -1) & (value < 256); };
  clipped += pixels.size() - std::ranges::count_if(pixels.elements<float>(), is_pixel);
  const int64_t rows = normalized.shape().front();
  Tensor nv12 = Tensor::Allocate(DType::kUint8, {rows, image.height() * 3 / 2, image.width()});
  for (int64_t row = 0; row < rows; ++row) {
    std::array<cv::Mat, 3> planes;
    for (int c = 0; c < 3; ++c) {
      const cv::Mat real(image.height(), image.width(), CV_32FC1,
                         pixels.Select(0, row).Select(0, c).data());
      real.convertTo(planes[image.format() == Image::BGR ? 2 - c : c], CV_8U);
    }
    cv::Mat rgb;
    cv::merge(planes, rgb);
    const cv::Mat frame = SmoothNv12FromRgb(rgb);
    std::memcpy(nv12.Select(0, row).data(), frame.data, frame.total());
  }
  return nv12;
}

Tensor NormalizedFromNv12(const Tensor& nv12, const manifest::Image& image) {
  cv::setNumThreads(0);
  const int64_t rows = nv12.shape().front();
  Tensor normalized = Tensor::Allocate(DType::kFloat32, {rows, 3, image.height(), image.width()});
  for (int64_t row = 0; row < rows; ++row) {
    const cv::Mat frame(image.height() * 3 / 2, image.width(), CV_8UC1, nv12.Select(0, row).data());
    Normalize(ColoursOfNv12(frame, image), image,
              normalized.Select(0, row).elements<float>().data());
  }
  return normalized;
}

Tensor ThroughNv12(const Tensor& normalized, const manifest::Image& image) {
  int64_t clipped = 0;
  return NormalizedFromNv12(Nv12FromNormalized(normalized, image, clipped), image);
}

}  // namespace seam
