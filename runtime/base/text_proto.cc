#include "runtime/base/text_proto.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/util/json_util.h"
#include "runtime/base/text.h"

namespace seam {

namespace {

struct FirstParseError : google::protobuf::io::ErrorCollector {
  void AddError(int line, int /*column*/, const std::string& message) override {
    if (text.empty()) text = absl::StrCat("line ", line + 1, ": ", message);
  }
  std::string text;
};

}  // namespace

absl::Status CheckFormatVersion(uint32_t version, uint32_t newest) {
  if (version == 0) return InvalidArgument("it must begin with \"format_version: ", newest, "\"");
  if (version <= newest) return absl::OkStatus();
  return InvalidArgument("format version ", version, " is newer than this Seam reads (", newest,
                         "); upgrade Seam");
}

absl::StatusOr<std::string> ToJson(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = true;
  options.always_print_primitive_fields = true;
  options.preserve_proto_field_names = true;
  std::string json;
  const auto status = google::protobuf::util::MessageToJsonString(message, &json, options);
  if (!status.ok()) return absl::InternalError(status.ToString());
  return json;
}

absl::Status ParseText(absl::string_view text, google::protobuf::Message& message,
                       UnknownFields unknown) {
  SEAM_ASSIGN_OR_RETURN(const std::string content, DecodeText(text));
  google::protobuf::TextFormat::Parser parser;
  FirstParseError error;
  parser.RecordErrorsTo(&error);
  parser.SetRecursionLimit(100);
  parser.AllowUnknownField(unknown == UnknownFields::kSkip);
  return parser.ParseFromString(content, &message) ? absl::OkStatus() : InvalidArgument(error.text);
}

}  // namespace seam
