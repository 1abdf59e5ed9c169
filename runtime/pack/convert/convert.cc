#include "runtime/pack/convert/convert.h"

#include <algorithm>
#include <cstdlib>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "runtime/base/status.h"
#include "runtime/pack/convert/convert_to_goal.h"
#include "runtime/pack/convert/refusals.h"
#include "runtime/pack/convert/toolchain.h"

namespace seam {
namespace {

absl::Status CheckConvertible(const Packed& packed, const PackOptions& options,
                              const ConverterSettings& settings) {
  for (const auto& [node, precision] : settings.precisions) {
    const auto is_part = [&](const auto& entry) { return entry.second == node; };
    if (std::ranges::none_of(packed.original_nodes, is_part))
      return InvalidArgument(Setting::kNodePrecision, " ", node,
                             ": no device step has such a node");
  }
  if (options.target->precision == Precision::kInt8 && options.samples.empty() &&
      !packed.original_nodes.empty()) {
    return InvalidArgument(options.target->name, " computes in int8, so converting needs ",
                           Setting::kSamples, ": real inputs to calibrate on");
  }
  return absl::OkStatus();
}

// Converts, and after each round of refusals partitions again.
absl::StatusOr<Packed> ConvertUntilAccepted(const onnx::ModelProto& model, const Packing& packing,
                                            const ConversionContext& context) {
  Refusals refusals;
  Packed cut = packing.packed;
  while (true) {
    SEAM_ASSIGN_OR_RETURN(ConversionOutcome outcome, ConvertToGoal(cut, packing.model, context));
    if (outcome.converted) {
      if (!refusals.empty())
        SEAM_RETURN_IF_ERROR(CheckAgain(model, packing, cut.bundle, context.cpu));
      refusals.RecordIn(*outcome.converted);
      return *std::move(outcome.converted);
    }
    SEAM_RETURN_IF_ERROR(refusals.Add(outcome.refusals, cut));
    packing.options.progress(refusals.latest());
    SEAM_ASSIGN_OR_RETURN(cut, Repartition(packing, refusals.constraints()));
    if (cut.original_nodes.empty()) {
      return absl::FailedPreconditionError(absl::StrCat(
          "nothing is left for ", packing.options.target->name, " to run after ", refusals.latest(),
          "\nTo serve the model without the device, pack it for ", Setting::kTarget, " cpu"));
    }
  }
}

}  // namespace

Path DefaultCacheFolder() {
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache != nullptr && *cache != '\0')
    return Path(cache) / "seam";
  const char* home = std::getenv("HOME");
  return home == nullptr ? Path() : Path(home) / ".cache/seam";
}

absl::StatusOr<Packed> PackAndConvert(const onnx::ModelProto& model, PackOptions options,
                                      const ConvertOptions& conversion, Device& cpu) {
  const Converter* converter = options.target->converter.get();
  if (converter == nullptr) {
    return absl::UnimplementedError(absl::StrCat("this Seam cannot drive the converter for ",
                                                 options.target->name, "; add ",
                                                 Setting::kNoConversion));
  }
  const ConverterSettings& settings = conversion.settings;
  Target target = *options.target;
  converter->AdjustTarget(settings, target);
  options.target = &target;
  // An input that the device preprocesses takes pixels only once it is converted.
  ImageOptions pixels;
  if (converter->TakesPixels(settings)) {
    std::swap(pixels, options.image);
    options.omitted.outlining = true;
  }

  SEAM_ASSIGN_OR_RETURN(const Packing packing, PackInStages(model, options, cpu));
  SEAM_RETURN_IF_ERROR(CheckConvertible(packing.packed, options, settings));
  SEAM_ASSIGN_OR_RETURN(const TemporaryFolder scratch, MakeScratchFolder());
  SEAM_ASSIGN_OR_RETURN(const std::string version, converter->Identify(settings, scratch.path()));
  Toolchain toolchain(*converter, version, conversion.cache, cpu);
  const ConversionContext context{.target = target,
                                  .options = conversion,
                                  .toolchain = toolchain,
                                  .cpu = cpu,
                                  .progress = options.progress};
  SEAM_ASSIGN_OR_RETURN(Packed packed, ConvertUntilAccepted(model, packing, context));
  SEAM_RETURN_IF_ERROR(DeclareImage(pixels, packed.bundle.manifest()));
  packed.bundle.manifest().set_toolchain(version);
  const int runs = toolchain.tool_runs();
  packed.plan.add_conversion(absl::StrCat(version, " ran ", runs, runs == 1 ? " time" : " times",
                                          "; anything else came from the cache"));
  return packed;
}

}  // namespace seam
