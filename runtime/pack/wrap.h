// Bundles around files that a vendor's own flow converted. There is no graph to analyse, so such a
// model takes its exact shapes only, unless the user declares more.
#ifndef SEAM_RUNTIME_PACK_WRAP_H_
#define SEAM_RUNTIME_PACK_WRAP_H_

#include <span>
#include <string>
#include <vector>

#include "runtime/pack/pack.h"

namespace seam {

struct ConvertedFile {
  // "FILE", or "FILE:MODEL" for one of the models that it packs.
  static ConvertedFile Parse(const Path& spelling);

  Path path;
  std::string model;
};

// Strings are spelled as on the command line.
struct WrapOptions {
  bool empty() const { return rows.empty() && padded_axes.empty() && pad_values.empty(); }

  std::string rows;                      // 0  x[0],y[1]
  std::vector<std::string> padded_axes;  // seq=ids[1],out[1]/2
  std::vector<std::string> pad_values;   // mask=1
};

// Each file, or each of its gears, becomes one variant.
absl::StatusOr<Packed> Wrap(std::span<const Path> files, const WrapOptions& options,
                            const std::string& target, Device& device);

// A bundle that is never written, and leaves the file where it is.
absl::StatusOr<Bundle> WrapInPlace(const ConvertedFile& file, Device& device);

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_WRAP_H_
