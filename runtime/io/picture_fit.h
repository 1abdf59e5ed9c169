#ifndef SEAM_RUNTIME_IO_PICTURE_FIT_H_
#define SEAM_RUNTIME_IO_PICTURE_FIT_H_

#include "absl/status/statusor.h"
#include "opencv2/core.hpp"
#include "proto/manifest.pb.h"

// Scaling pictures, and their colours as NV12. An NV12 matrix has H*3/2 rows of one channel.

namespace seam {

// The size that a picture is scaled to, and where its corner then lies in the image.
struct Fit {
  static absl::StatusOr<Fit> Of(cv::Size picture, const manifest::Image& image);

  // The nearest that keeps NV12's pairs of pixels together.
  Fit InPairs() const;

  cv::Size scaled;
  cv::Point corner;
};

// What the picture leaves uncovered is grey.
cv::Mat FitColours(const cv::Mat& picture, const Fit& fit, cv::Size size);

// `fit` must be in pairs.
cv::Mat FitNv12(const cv::Mat& frame, const Fit& fit, cv::Size size);

// As OpenCV has it, with the colour of each square's first pixel.
cv::Mat Nv12FromRgb(const cv::Mat& rgb);

// With each square's mean colour, which loses less.
cv::Mat SmoothNv12FromRgb(const cv::Mat& rgb);

}  // namespace seam

#endif  // SEAM_RUNTIME_IO_PICTURE_FIT_H_
