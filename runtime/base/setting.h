#ifndef SEAM_RUNTIME_BASE_SETTING_H_
#define SEAM_RUNTIME_BASE_SETTING_H_

#include <cstdint>
#include <string>

namespace seam {

// Something that the user can set, and that a message may therefore name as a cause or a remedy.
// The runtime does not know how a front end spells these. Put one into absl::StrCat as it is.
enum class Setting : uint8_t {
  kAcceptedPadding,
  kAccuracy,
  kBuckets,
  kConverterCommand,
  kConverterJobs,
  kCpuNodes,
  kCuts,
  kDeclaredPaddedAxes,
  kDeclaredPadValues,
  kDeclaredRows,
  kDevice,
  kFixedInputs,
  kGenerate,
  kImageDeviation,
  kImageFit,
  kImageFormat,
  kImageInput,
  kImageLayout,
  kImageMean,
  kImageResize,
  kImageSize,
  kInputShapes,
  kMaxMemory,
  kMaxRequestMemory,
  kMaxSequences,
  kNoConversion,
  kNodePrecision,
  kOutputKinds,
  kOversize,
  kSamples,
  kSaveBaseline,
  kSequenceTimeout,
  kState,
  kTarget,
  kTolerance,
  kTriedOperators,
  // All that the user has set, so that a remedy can be a command to paste.
  kWholeCommand,
};

// Until a front end has given its own spelling, a setting goes by its name in the library.
std::string SpellingOf(Setting setting);

// Call this once, before any other thread is started.
void SetSettingSpelling(std::string (*spell)(Setting));

template <typename Sink>
void AbslStringify(Sink& sink, Setting setting) {
  sink.Append(SpellingOf(setting));
}

}  // namespace seam

#endif  // SEAM_RUNTIME_BASE_SETTING_H_
