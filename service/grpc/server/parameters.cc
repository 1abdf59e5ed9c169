#include "service/grpc/server/parameters.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "runtime/base/status.h"
#include "runtime/base/text.h"

namespace seam {
namespace {

// Empty if there is none.
absl::StatusOr<std::string> DecodeSequenceId(const Parameters& parameters) {
  constexpr size_t kMaxLength = 128;
  const auto found = parameters.find("sequence_id");
  if (found != parameters.end() && found->second.has_string_param()) {
    const std::string& text = found->second.string_param();
    if (text.size() > kMaxLength)
      return InvalidArgument("the parameter 'sequence_id' is longer than ", kMaxLength, " bytes");
    return text.empty() ? "" : absl::StrCat("'", absl::Utf8SafeCEscape(text), "'");
  }
  SEAM_ASSIGN_OR_RETURN(const uint64_t number, CountParameter(parameters, "sequence_id"));
  return number == 0 ? "" : absl::StrCat(number);
}

}  // namespace

absl::StatusOr<uint64_t> CountParameter(const Parameters& parameters, const std::string& key) {
  const auto found = parameters.find(key);
  if (found == parameters.end()) return 0;
  const inference::InferParameter& value = found->second;
  if (value.has_uint64_param()) return value.uint64_param();
  if (value.has_int64_param() && value.int64_param() >= 0) return value.int64_param();
  return InvalidArgument("the parameter '", key, "' must be an integer that is not negative");
}

absl::StatusOr<bool> FlagParameter(const Parameters& parameters, const std::string& key) {
  const auto found = parameters.find(key);
  if (found == parameters.end()) return false;
  if (found->second.has_bool_param()) return found->second.bool_param();
  return InvalidArgument("the parameter '", key, "' must be a boolean");
}

absl::Status RefuseSharedMemory(const Parameters& parameters) {
  return parameters.contains("shared_memory_region")
             ? InvalidArgument("shared memory is not supported; send the bytes")
             : absl::OkStatus();
}

absl::Status DecodeParameters(const Parameters& parameters, const Clock& clock, Request& request) {
  for (const auto& [key, value] : parameters) {
    if (key == "seam_frame_format") {
      if (manifest::Image::Format_Parse(absl::AsciiStrToUpper(value.string_param()),
                                        &request.frames.emplace()))
        continue;
      return InvalidArgument("the parameter '", key, "' must be nv12, rgb, bgr or gray");
    }
    const bool is_reserved = key.starts_with("triton_") || key.starts_with("seam_");
    if (is_reserved && !IsOneOf(key, {"triton_enable_empty_final_response", kStreamTripsParameter}))
      return InvalidArgument("the parameter '", key, "' is not known");
  }
  SEAM_ASSIGN_OR_RETURN(const uint64_t priority, CountParameter(parameters, "priority"));
  request.priority = Priority(priority);
  SEAM_ASSIGN_OR_RETURN(const uint64_t timeout, CountParameter(parameters, "timeout"));
  if (timeout > 0) {
    const absl::Time end = clock.Now() + absl::Microseconds(static_cast<double>(timeout));
    request.deadline = std::min(request.deadline, end);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<SequencePlace>> DecodeSequencePlace(
    const inference::ModelInferRequest& message) {
  if (message.parameters().empty()) return std::nullopt;
  SequencePlace place;
  SEAM_ASSIGN_OR_RETURN(place.key.id, DecodeSequenceId(message.parameters()));
  SEAM_ASSIGN_OR_RETURN(place.starts, FlagParameter(message.parameters(), "sequence_start"));
  SEAM_ASSIGN_OR_RETURN(place.ends, FlagParameter(message.parameters(), "sequence_end"));
  if (place.key.id.empty() && (place.starts || place.ends))
    return InvalidArgument("sequence_start and sequence_end need a sequence_id that is not 0");
  if (place.key.id.empty()) return std::nullopt;
  place.key.model = message.model_name();
  return place;
}

}  // namespace seam
