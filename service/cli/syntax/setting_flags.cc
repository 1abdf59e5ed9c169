#include "service/cli/syntax/setting_flags.h"

#include <utility>

#include "absl/base/no_destructor.h"
#include "runtime/base/setting.h"

namespace seam {
namespace {

std::string& TypedCommand() {
  static absl::NoDestructor<std::string> command;
  return *command;
}

std::string FlagOf(Setting setting) {
  switch (setting) {
    case Setting::kAcceptedPadding:
      return "--pad";
    case Setting::kAccuracy:
      return "--accuracy";
    case Setting::kBuckets:
      return "--dim";
    case Setting::kConverterCommand:
      return "--converter";
    case Setting::kConverterJobs:
      return "--jobs";
    case Setting::kCpuNodes:
      return "--cpu";
    case Setting::kCuts:
      return "--cut";
    case Setting::kDeclaredPaddedAxes:
      return "--pad-axis";
    case Setting::kDeclaredPadValues:
      return "--pad-value";
    case Setting::kDeclaredRows:
      return "--rows";
    case Setting::kDevice:
      return "--device";
    case Setting::kFixedInputs:
      return "--fix";
    case Setting::kGenerate:
      return "--generate";
    case Setting::kImageDeviation:
      return "--std";
    case Setting::kImageFit:
      return "--fit";
    case Setting::kImageFormat:
      return "--image";
    case Setting::kImageInput:
      return "--image-input";
    case Setting::kImageLayout:
      return "--layout";
    case Setting::kImageMean:
      return "--mean";
    case Setting::kImageResize:
      return "--resize";
    case Setting::kImageSize:
      return "--size";
    case Setting::kInputShapes:
      return "--input_shape";
    case Setting::kMaxMemory:
      return "--max-memory-mb";
    case Setting::kMaxRequestMemory:
      return "--max-request-mb";
    case Setting::kMaxSequences:
      return "--max-sequences";
    case Setting::kNoConversion:
      return "--no-convert";
    case Setting::kNodePrecision:
      return "--precision";
    case Setting::kOutputKinds:
      return "--output-kind";
    case Setting::kOversize:
      return "--oversize";
    case Setting::kSamples:
      return "--samples";
    case Setting::kSaveBaseline:
      return "--save-baseline";
    case Setting::kSequenceTimeout:
      return "--sequence-timeout";
    case Setting::kState:
      return "--state";
    case Setting::kTarget:
      return "--target";
    case Setting::kTolerance:
      return "--tolerance";
    case Setting::kTriedOperators:
      return "--try";
    case Setting::kWholeCommand:
      return TypedCommand();
  }
}

}  // namespace

void SpellSettingsAsFlags(std::string command) {
  TypedCommand() = std::move(command);
  SetSettingSpelling(FlagOf);
}

}  // namespace seam
