#ifndef SEAM_RUNTIME_PACK_PRECISION_RANK_LAYERS_H_
#define SEAM_RUNTIME_PACK_PRECISION_RANK_LAYERS_H_

#include <functional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/report.pb.h"
#include "runtime/converter/converter.h"
#include "runtime/graph/target/target.h"
#include "runtime/pack/packed.h"

namespace seam {

// The layers of an unconverted bundle's device steps, by what their own rounding does to the
// outputs for these samples. The worst comes first.
absl::StatusOr<std::vector<report::Suspect>> RankLayers(
    const Packed& packed, const Target& target, const ConverterSettings& settings,
    std::span<const Path> samples, Device& cpu,
    const std::function<void(absl::string_view)>& progress);

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_PRECISION_RANK_LAYERS_H_
