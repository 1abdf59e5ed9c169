#include "runtime/io/picture_fit.h"

#include <algorithm>
#include <cmath>

#include "opencv2/imgproc.hpp"
#include "runtime/base/status.h"
#include "runtime/io/image_decoder.h"

namespace seam {
namespace {

constexpr int kGrey = 114;  // As YOLO was trained. It is the same as a luma.
constexpr int kNoColour = 128;

void Draw(const cv::Mat& picture, const Fit& fit, int background, cv::Mat canvas) {
  const cv::Rect whole({}, canvas.size());
  const cv::Rect place(fit.corner, fit.scaled);
  const cv::Rect shown = place & whole;
  if (shown != whole) canvas.setTo(cv::Scalar::all(background));
  cv::Mat target = canvas(shown);
  if (shown == place) {
    cv::resize(picture, target, fit.scaled);
    return;
  }
  cv::Mat scaled;
  cv::resize(picture, scaled, fit.scaled);
  scaled(shown - fit.corner).copyTo(target);
}

cv::Mat LumaOf(const cv::Mat& nv12) { return nv12.rowRange(0, nv12.rows / 3 * 2); }
cv::Mat ChromaOf(const cv::Mat& nv12) {
  return nv12.rowRange(nv12.rows / 3 * 2, nv12.rows).reshape(2);
}

}  // namespace

absl::StatusOr<Fit> Fit::Of(cv::Size picture, const manifest::Image& image) {
  const cv::Size size(image.width(), image.height());
  if (image.fit() == manifest::Image::STRETCH) return Fit{.scaled = size};
  const double across = 1.0 * size.width / picture.width;
  const double down = 1.0 * size.height / picture.height;
  const double by_side = 1.0 * image.shorter_side() / std::min(picture.width, picture.height);
  const double scale = image.fit() == manifest::Image::LETTERBOX
                           ? std::min(across, down)
                           : std::max({across, down, by_side});
  if (scale * scale * picture.width * picture.height > kMaxPixels)
    return InvalidArgument("it is too narrow to crop");
  const auto scale_side = [&](int side) {
    return std::max(1, static_cast<int>(std::lrint(side * scale)));
  };
  const cv::Size scaled(scale_side(picture.width), scale_side(picture.height));
  return Fit{.scaled = scaled,
             .corner = {(size.width - scaled.width) / 2, (size.height - scaled.height) / 2}};
}

Fit Fit::InPairs() const {
  return {.scaled = {(scaled.width + 1) / 2 * 2, (scaled.height + 1) / 2 * 2},
          .corner = {corner.x / 2 * 2, corner.y / 2 * 2}};
}

cv::Mat FitColours(const cv::Mat& picture, const Fit& fit, cv::Size size) {
  cv::Mat fitted(size, CV_8UC3);
  Draw(picture, fit, kGrey, fitted);
  return fitted;
}

cv::Mat FitNv12(const cv::Mat& frame, const Fit& fit, cv::Size size) {
  cv::Mat fitted(size.height * 3 / 2, size.width, CV_8UC1);
  Draw(LumaOf(frame), fit, kGrey, LumaOf(fitted));
  Draw(ChromaOf(frame), {fit.scaled / 2, fit.corner / 2}, kNoColour, ChromaOf(fitted));
  return fitted;
}

// OpenCV writes the two chroma planes one after the other, and NV12 interleaves them.
cv::Mat Nv12FromRgb(const cv::Mat& rgb) {
  cv::Mat nv12;
  cv::cvtColor(rgb, nv12, cv::COLOR_RGB2YUV_I420);
  const cv::Mat planes = nv12.rowRange(rgb.rows, nv12.rows).clone().reshape(1, 2);
  cv::transpose(planes, ChromaOf(nv12).reshape(1, planes.cols));
  return nv12;
}

cv::Mat SmoothNv12FromRgb(const cv::Mat& rgb) {
  const cv::Matx<float, 2, 4> bt601(-0.14822F, -0.29099F, 0.43922F, kNoColour,  //
                                    0.43922F, -0.36779F, -0.07143F, kNoColour);
  cv::Mat nv12;
  cv::cvtColor(rgb, nv12, cv::COLOR_RGB2YUV_I420);
  cv::Mat means;
  cv::resize(rgb, means, rgb.size() / 2, 0, 0, cv::INTER_AREA);
  cv::transform(means, ChromaOf(nv12), bt601);
  return nv12;
}

}  // namespace seam
