#ifndef SEAM_RUNTIME_BUNDLE_SHARED_WEIGHTS_H_
#define SEAM_RUNTIME_BUNDLE_SHARED_WEIGHTS_H_

#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "proto/manifest.pb.h"

// Storing once the weights that several of a bundle's graphs have, as both branches of an If may.
// The graphs then name them as ONNX's external data, so other tools still open them.

namespace seam {

using FileContents = std::map<std::string, std::shared_ptr<const std::string>>;

// Moves such weights out of the graphs among `files` into new files, which the manifest then lists.
void ShareWeights(manifest::Manifest& manifest, FileContents& files);

// A graph as it was before that. `weights` has the files that it names.
absl::StatusOr<std::string> PutWeightsBack(const std::string& graph, const FileContents& weights);

}  // namespace seam

#endif  // SEAM_RUNTIME_BUNDLE_SHARED_WEIGHTS_H_
