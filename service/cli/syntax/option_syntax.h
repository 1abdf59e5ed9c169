#ifndef SEAM_SERVICE_CLI_SYNTAX_OPTION_SYNTAX_H_
#define SEAM_SERVICE_CLI_SYNTAX_OPTION_SYNTAX_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "proto/report.pb.h"
#include "runtime/bundle/interface.h"
#include "runtime/converter/converter.h"
#include "runtime/graph/options/pack_options.h"
#include "runtime/pack/precision/accuracy_goal.h"
#include "runtime/pack/wrap.h"

// The values of flags, from their text to the library's types. Each function reads one occurrence
// of its flag, and adds to what earlier ones have given. An error says what was expected.

namespace seam {

// seq=16,32  seq=16~128  ids[1]=16,32. A range doubles from its one end to the other.
absl::Status ParseBuckets(absl::string_view text, Buckets& buckets);

// seq=16,16,64, where a size counts as often as it is given.
absl::Status ParseSizeMix(absl::string_view text, std::map<std::string, std::vector<int64_t>>& mix);

// a:1,3,-1;b:1~8,16, as atc has it.
absl::Status ParseInputShapes(absl::string_view text, std::map<std::string, InputBuckets>& shapes);

// sr=16000  scales=0.667,1,0.8  input[1]=576  flag=true
absl::Status ParseFixed(absl::string_view text, std::map<std::string, std::vector<double>>& fixed);

// h_out=h  new_*=cached_*
absl::Status ParseState(absl::string_view text, PackOptions& options);

// width=0
absl::Status ParsePadValue(absl::string_view text, std::map<std::string, double>& values);

// 0  x[0],y[1]
absl::Status ParseRows(absl::string_view text, WrapOptions& options);

// seq=ids[1],out[1]/2
absl::Status ParseDeclaredAxis(absl::string_view text, std::vector<DeclaredAxis>& axes);

// 640x480
absl::Status ParseImageSize(absl::string_view text, ImageOptions& image);

// KEY=VALUE, where the value may hold anything.
absl::Status ParseToolOption(absl::string_view text, ConverterSettings& settings);

// NODE=int16  NODE=fp32
absl::Status ParsePrecision(absl::string_view text, ConverterSettings& settings);

// off  l2:0.1  l2:0.1,kept:0.99
absl::Status ParseAccuracy(absl::string_view text, AccuracyGoal& goal);

// logits=text  head=boxes:0.4  features=none
absl::Status ParseOutputKind(absl::string_view text,
                             std::map<std::string, manifest::OutputKind>& kinds);

// scores=peak:0.1,l2:0.2
absl::Status ParseTolerance(absl::string_view text, report::Criteria& criteria);

}  // namespace seam

#endif  // SEAM_SERVICE_CLI_SYNTAX_OPTION_SYNTAX_H_
