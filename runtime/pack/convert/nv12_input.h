#ifndef SEAM_RUNTIME_PACK_CONVERT_NV12_INPUT_H_
#define SEAM_RUNTIME_PACK_CONVERT_NV12_INPUT_H_

#include <string>

#include "absl/status/statusor.h"
#include "runtime/bundle/checked_manifest.h"
#include "runtime/converter/converter.h"
#include "runtime/pack/precision/test_set.h"

// Letting the device take an image as NV12 and normalise it.

namespace seam {

// The device step that has this image of rank 4 as its first input, if no other step reads it.
const checked::Step* OnlyReaderOfImage(const CheckedManifest& manifest, SlotId image);

// The input that the converter can take as NV12. The error says why there is none.
absl::StatusOr<std::string> FindNv12Input(const CheckedManifest& manifest,
                                          const Converter& converter);

// What NV12's coarser colours alone do to the outputs, in float.
absl::StatusOr<Evaluation> EvaluateNv12(const std::string& input, TestSet& tests);

// Turns the declaration of a float image into that of its NV12 bytes.
void DeclareNv12(manifest::ValueInfo& input);

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_CONVERT_NV12_INPUT_H_
