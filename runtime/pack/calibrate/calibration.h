#ifndef SEAM_RUNTIME_PACK_CALIBRATE_CALIBRATION_H_
#define SEAM_RUNTIME_PACK_CALIBRATE_CALIBRATION_H_

#include <map>
#include <span>
#include <string>
#include <vector>

#include "onnx/onnx_pb.h"
#include "runtime/bundle/bundle.h"
#include "runtime/device/device.h"

namespace seam {

// What each device step was given, while the samples ran through the model in float.
struct Calibration {
  // Runs the samples as requests would run: padded, through every trip and whichever branch they
  // take. Masks differ from bucket to bucket, so where each gets scales of its own and there are
  // masks, every sample also runs in every bucket.
  static absl::StatusOr<Calibration> Collect(Bundle bundle, std::span<const Path> samples,
                                             Device& cpu, bool for_each_bucket);

  // A step's inputs as its specialised graph takes them: those of the calls that are nearest to its
  // shapes if they were collected by bucket, or else all. Tensors of another size are repeated or
  // cut.
  absl::StatusOr<std::vector<NamedValues>> For(const std::string& step,
                                               const onnx::GraphProto& graph) const;

  // An error if the samples have values that no picture gives, for an input that takes pictures.
  absl::Status CheckImageRanges(const manifest::Manifest& manifest) const;

  std::map<std::string, std::vector<std::vector<Tensor>>> calls;  // By step. None if it never ran.
  std::map<std::string, std::pair<double, double>> input_ranges;  // Of the model's own inputs.
  bool by_bucket = false;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_CALIBRATE_CALIBRATION_H_
