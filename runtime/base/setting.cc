#include "runtime/base/setting.h"

namespace seam {
namespace {

std::string NameInLibrary(Setting setting) {
  switch (setting) {
    case Setting::kAcceptedPadding:
      return "accepted_padding";
    case Setting::kAccuracy:
      return "goal";
    case Setting::kBuckets:
      return "buckets";
    case Setting::kConverterCommand:
      return "command";
    case Setting::kConverterJobs:
      return "jobs";
    case Setting::kCpuNodes:
      return "on_cpu";
    case Setting::kCuts:
      return "cuts";
    case Setting::kDeclaredPaddedAxes:
      return "padded_axes";
    case Setting::kDeclaredPadValues:
      return "pad_values";
    case Setting::kDeclaredRows:
      return "rows";
    case Setting::kDevice:
      return "device";
    case Setting::kFixedInputs:
      return "fixed";
    case Setting::kGenerate:
      return "generate";
    case Setting::kImageDeviation:
      return "image.deviation";
    case Setting::kImageFit:
      return "image.fit";
    case Setting::kImageFormat:
      return "image.format";
    case Setting::kImageInput:
      return "image.input";
    case Setting::kImageLayout:
      return "image.layout";
    case Setting::kImageMean:
      return "image.mean";
    case Setting::kImageResize:
      return "image.resize";
    case Setting::kImageSize:
      return "image.size";
    case Setting::kInputShapes:
      return "input_shapes";
    case Setting::kMaxMemory:
      return "shared_memory";
    case Setting::kMaxRequestMemory:
      return "request_bytes";
    case Setting::kMaxSequences:
      return "max_sequences";
    case Setting::kNoConversion:
      return "no conversion";
    case Setting::kNodePrecision:
      return "precisions";
    case Setting::kOutputKinds:
      return "output_kinds";
    case Setting::kOversize:
      return "oversize";
    case Setting::kSamples:
      return "samples";
    case Setting::kSaveBaseline:
      return "WriteBaseline";
    case Setting::kSequenceTimeout:
      return "sequence_timeout";
    case Setting::kState:
      return "states";
    case Setting::kTarget:
      return "target";
    case Setting::kTolerance:
      return "tolerances";
    case Setting::kTriedOperators:
      return "tried_operators";
    case Setting::kWholeCommand:
      return "the same settings, and";
  }
}

std::string (*spell_setting)(Setting) = NameInLibrary;

}  // namespace

std::string SpellingOf(Setting setting) { return spell_setting(setting); }

void SetSettingSpelling(std::string (*spell)(Setting)) { spell_setting = spell; }

}  // namespace seam
