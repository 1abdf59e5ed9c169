#ifndef SEAM_RUNTIME_IO_IMAGE_TENSOR_H_
#define SEAM_RUNTIME_IO_IMAGE_TENSOR_H_

#include <array>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "proto/manifest.pb.h"
#include "runtime/tensor/dtype.h"
#include "runtime/tensor/layout.h"
#include "runtime/tensor/tensor.h"

// A picture as a model's input, the way its manifest declares.

namespace seam {

// A point (x, y) of the picture lies at (x, y) * scale + offset in the tensor.
struct Geometry {
  std::array<float, 2> scale = {1, 1};
  std::array<float, 2> offset = {0, 0};
};

struct FittedPicture {
  Tensor tensor;  // It has no axis for the rows.
  Geometry geometry;
};

// Of one picture, without the axis of the rows. Bytes for a device that takes NV12 are in that
// form.
Shape ShapeOfImage(const manifest::Image& image, DType dtype = DType::kFloat32);
absl::Status CheckImage(const manifest::Image& image);

// The lowest and the highest element that any picture gives.
std::array<double, 2> RangeOfImage(const manifest::Image& image);

// From an encoded file's bytes.
absl::StatusOr<FittedPicture> ImageFromFile(absl::string_view bytes, const manifest::Image& image,
                                            DType dtype);

// From a camera's dense bytes: [H*3/2, W] of NV12, [H, W, 3] of RGB or BGR, or [H, W] of grey.
absl::StatusOr<FittedPicture> ImageFromFrame(const Tensor& frame, manifest::Image::Format format,
                                             const manifest::Image& image, DType dtype);

// These go between the two forms of an image that is `via_nv12`. Both tensors are dense and have
// rows. `clipped` grows by the number of elements that no pixel stands for.
Tensor Nv12FromNormalized(const Tensor& normalized, const manifest::Image& image, int64_t& clipped);
Tensor NormalizedFromNv12(const Tensor& nv12, const manifest::Image& image);

// What such a device sees of a normalised tensor.
Tensor ThroughNv12(const Tensor& normalized, const manifest::Image& image);

// The pixels of 0 to 255 that a normalised tensor of channels-first rows stands for, as floats.
Tensor Denormalized(const Tensor& normalized, const manifest::Image& image);

}  // namespace seam

#endif  // SEAM_RUNTIME_IO_IMAGE_TENSOR_H_
