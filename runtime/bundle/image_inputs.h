#ifndef SEAM_RUNTIME_BUNDLE_IMAGE_INPUTS_H_
#define SEAM_RUNTIME_BUNDLE_IMAGE_INPUTS_H_

#include <optional>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "runtime/bundle/interface.h"
#include "runtime/bundle/value_spec.h"
#include "runtime/io/image_tensor.h"
#include "runtime/tensor/tensor.h"
#include "runtime/tensor/value.h"

namespace seam {

// Inputs of these names get each picture's Geometry, as float32 [rows, 2].
inline constexpr char kPictureScale[] = "image_scale";
inline constexpr char kPictureOffset[] = "image_offset";

// If it is set, bytes for an input that declares an image are frames of this format and any size.
using FrameFormat = std::optional<manifest::Image::Format>;

// The bytes that the request's pictures will take as the interface's tensors. It is 0 if all are
// in that form already. This decodes nothing.
absl::StatusOr<int64_t> DecodedImageBytes(const Interface& interface, const NamedValues& inputs,
                                          FrameFormat frames = {});

// Where a request has files, frames or a float tensor for an input that declares an image, puts the
// interface's tensor there. Returns the number of float elements that lay beyond any pixel.
absl::StatusOr<int64_t> DecodeImageInputs(const Interface& interface, NamedValues& inputs,
                                          FrameFormat frames = {});

// Adds the inputs for the pictures' geometry, if the interface has them and `inputs` do not.
void AddGeometry(std::span<const Geometry> pictures, const Interface& interface,
                 NamedValues& inputs);

// One picture's tensor, with the axis of the rows if the input has one.
Tensor AsOneRow(const Tensor& image, const ValueSpec& spec);

// For a picture given to an input that declares none.
absl::Status NoImageDeclared(const ValueSpec& spec);

}  // namespace seam

#endif  // SEAM_RUNTIME_BUNDLE_IMAGE_INPUTS_H_
