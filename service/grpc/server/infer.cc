#include "service/grpc/server/infer.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "runtime/base/text.h"
#include "runtime/bundle/labels.h"
#include "service/grpc/server/classification.h"
#include "service/grpc/wire.h"
#include "spdlog/spdlog.h"

namespace seam {
namespace {

using Parameters = google::protobuf::Map<std::string, inference::InferParameter>;

struct WantedOutput {
  size_t index;
  uint64_t classes = 0;  // If not 0, that many best classes instead of the tensor.
};

// 0 if it is absent.
absl::StatusOr<uint64_t> CountParameter(const Parameters& parameters, const std::string& key) {
  const auto found = parameters.find(key);
  if (found == parameters.end()) return 0;
  const inference::InferParameter& value = found->second;
  if (value.has_uint64_param()) return value.uint64_param();
  if (value.has_int64_param() && value.int64_param() >= 0) return value.int64_param();
  return InvalidArgument("the parameter '", key, "' must be an integer that is not negative");
}

absl::Status RefuseSharedMemory(const Parameters& parameters) {
  return parameters.contains("shared_memory_region")
             ? InvalidArgument("shared memory is not supported; send the bytes")
             : absl::OkStatus();
}

// Whether the parameter has a value other than 0, false or the empty string.
bool IsSet(const inference::InferParameter& value) {
  return value.bool_param() || value.int64_param() != 0 || value.uint64_param() != 0 ||
         !value.string_param().empty();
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
    if (is_reserved && key != "triton_enable_empty_final_response")
      return InvalidArgument("the parameter '", key, "' is not known");
    // A client that sends these expects its state to be kept, and would get wrong answers.
    if (IsOneOf(key, {"sequence_id", "sequence_start", "sequence_end"}) && IsSet(value)) {
      return InvalidArgument("the parameter '", key,
                             "' is not supported: the daemon keeps no state between requests");
    }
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

absl::StatusOr<Tensor> DecodeInput(const inference::ModelInferRequest& message, int i) {
  const auto& input = message.inputs(i);
  SEAM_RETURN_IF_ERROR(RefuseSharedMemory(input.parameters()));
  if (message.raw_input_contents().empty())
    return DecodeContents(input.datatype(), input.shape(), input.contents());
  if (input.contents().ByteSizeLong() > 0)
    return InvalidArgument("it has contents, but the request also has raw_input_contents");
  if (message.raw_input_contents_size() != message.inputs_size()) {
    return InvalidArgument("expected one entry in raw_input_contents for each of ",
                           message.inputs_size(), " inputs, but got ",
                           message.raw_input_contents_size());
  }
  return DecodeRaw(input.datatype(), input.shape(), message.raw_input_contents(i));
}

absl::StatusOr<std::vector<WantedOutput>> DecodeOutputs(const inference::ModelInferRequest& message,
                                                        const std::vector<ValueSpec>& specs) {
  std::vector<WantedOutput> wanted;
  if (message.outputs().empty()) {
    for (size_t i = 0; i < specs.size(); ++i) wanted.push_back({i});
  }
  for (const auto& output : message.outputs()) {
    const size_t index = std::ranges::find(specs, output.name(), &ValueSpec::name) - specs.begin();
    if (index == specs.size())
      return InvalidArgument("unknown output '", output.name(), "'; the model gives ",
                             QuotedNames(specs));
    if (std::ranges::count(wanted, index, &WantedOutput::index) > 0)
      return InvalidArgument("output '", output.name(), "' is asked for twice");
    SEAM_RETURN_IF_ERROR(
        Annotate(RefuseSharedMemory(output.parameters()), "output '", output.name(), "'"));
    SEAM_ASSIGN_OR_RETURN(const uint64_t classes,
                          CountParameter(output.parameters(), "classification"));
    if (classes > 0 && specs[index].dtype == DType::kString)
      return InvalidArgument("output '", output.name(), "' holds strings, not class scores");
    wanted.push_back({index, classes});
  }
  return wanted;
}

void EncodeResponse(const ServedModel& served, const Response& result,
                    std::span<const WantedOutput> wanted, InferAnswer& answer) {
  const Model& model = *served.model;
  for (const auto& [index, classes] : wanted) {
    const auto* whole = std::get_if<Tensor>(&result.outputs[index].value);
    if (whole == nullptr) continue;  // An optional without a value.
    Tensor tensor = *whole;
    if (classes > 0) {
      const auto& labels = FinalOutputs(model.manifest())[static_cast<int>(index)].labels();
      tensor = Classify(tensor, classes, served.HasBatchAxis() && tensor.rank() > 0, labels);
    }
    EncodeHeader(result.outputs[index].name, tensor, *answer.header.add_outputs());
    answer.contents.push_back(std::move(tensor));
  }
  Parameters& parameters = *answer.header.mutable_parameters();
  parameters["seam_device"].set_string_param(result.usage.device_steps > 0 ? model.device().name
                                                                           : "cpu");
  if (result.clipped_elements > 0)
    parameters["seam_clipped_elements"].set_int64_param(result.clipped_elements);
  if (result.usage.fallback_steps == 0) return;
  parameters["seam_fallback_steps"].set_int64_param(result.usage.fallback_steps);
  std::call_once(served.first_fallback, [&] {
    spdlog::warn(
        "a request to '{}' fitted no converted shape, and ran on the CPU. The metrics count "
        "further ones",
        answer.header.model_name());
  });
}

absl::Status CheckFitsAMessage(std::span<const Tensor> contents) {
  constexpr int64_t kMaxBytes = int64_t{2047} << 20;
  int64_t bytes = 0;
  for (const Tensor& tensor : contents) bytes += BytesOf(tensor);
  if (bytes <= kMaxBytes) return absl::OkStatus();
  return absl::ResourceExhaustedError("the outputs are larger than one message can be");
}

// A caller's own mistakes and overload would flood the log, so they show only when it is verbose.
void LogAnswer(const inference::ModelInferResponse& response, const absl::Status& status) {
  static std::atomic<uint64_t> unnamed = 0;
  const bool fault = absl::IsInternal(status) || absl::IsUnavailable(status) ||
                     absl::IsDeadlineExceeded(status) || absl::IsDataLoss(status);
  const auto level = fault ? spdlog::level::warn : spdlog::level::debug;
  if (!spdlog::should_log(level)) return;
  spdlog::log(level, "request {} to '{}': {}",
              response.id().empty() ? absl::StrCat("#", ++unnamed) : response.id(),
              response.model_name(), status.ToString());
}

// Triton's configuration cannot describe a row that is a scalar, so its clients add an axis of 1.
absl::StatusOr<Tensor> WithoutAddedAxis(Tensor tensor, const std::string& name,
                                        const ServedModel& served) {
  const std::vector<ValueSpec>& inputs = served.model->interface().inputs;
  const auto spec = std::ranges::find(inputs, name, &ValueSpec::name);
  if (spec == inputs.end() || spec->any_rank || tensor.rank() != std::ssize(spec->shape) + 1 ||
      tensor.shape().back() != 1 || std::ssize(spec->shape) != (served.HasBatchAxis() ? 1 : 0))
    return tensor;
  return tensor.WithUnitAxes(Shape(tensor.shape().begin(), tensor.shape().end() - 1));
}

// A request from its message to its answer.
struct Inference {
  absl::Status Decode(const inference::ModelInferRequest& message, const MemoryPlan& memory,
                      Request& request) {
    constexpr int64_t kBytesOfARequest = 4 << 10;
    const Model& model = *served->model;
    SEAM_RETURN_IF_ERROR(DecodeParameters(message.parameters(), model.clock(), request));
    const MemoryBudget::Scope scope(memory.requests);
    int64_t bytes = kBytesOfARequest + std::ssize(message.id());
    for (int i = 0; i < message.inputs_size(); ++i) {
      const std::string& name = message.inputs(i).name();
      SEAM_ASSIGN_OR_RETURN(Tensor tensor, Annotate(DecodeInput(message, i), "input '", name, "'"));
      SEAM_ASSIGN_OR_RETURN(tensor, WithoutAddedAxis(std::move(tensor), name, *served));
      if (tensor.dtype() == DType::kString) bytes += BytesOf(tensor);
      request.inputs.push_back({name, std::move(tensor)});
      // The model will name the odd one.
      if (request.inputs.size() > model.interface().inputs.size()) break;
    }
    SEAM_ASSIGN_OR_RETURN(wanted, DecodeOutputs(message, model.interface().outputs));
    return beside_tensors.Grow(bytes);
  }

  void Finish(const absl::StatusOr<Response>& result) {
    answer.status = CatchOutOfMemory([&]() -> absl::Status {
      SEAM_RETURN_IF_ERROR(result.status());
      EncodeResponse(*served, *result, wanted, answer);
      return CheckFitsAMessage(answer.contents);
    });
    LogAnswer(answer.header, answer.status);
    std::move(done)(std::move(answer));
  }

  absl::AnyInvocable<void(InferAnswer) &&> done;
  Reservation beside_tensors;  // For the contents of strings, and for the stages' own records.
  std::shared_ptr<const ServedModel> served;
  std::vector<WantedOutput> wanted;
  InferAnswer answer;
};

}  // namespace

OutgoingMessage InferAnswer::Encode() const {
  OutgoingMessage message(header);
  for (Tensor tensor : contents) {
    if (tensor.dtype() == DType::kString) {
      const std::string bytes = EncodeRaw(tensor);
      tensor = Tensor::Allocate(DType::kUint8, {std::ssize(bytes)});
      std::ranges::copy(bytes, tensor.elements<char>().begin());
    }
    message.AddField(inference::ModelInferResponse::kRawOutputContentsFieldNumber, tensor.buffer(),
                     tensor.bytes().size());
  }
  return message;
}

void Infer(const Repository& repository, const MemoryPlan& memory, const Caller& caller,
           const inference::ModelInferRequest& message,
           absl::AnyInvocable<void(InferAnswer) &&> done) {
  auto inference = std::make_unique<Inference>(std::move(done), Reservation(memory.requests));
  inference->answer.header.set_id(message.id());
  inference->answer.header.set_model_name(message.model_name());
  Request request = caller.NewRequest();
  request.may_run_in_place = true;
  const absl::Status decoded = CatchOutOfMemory([&]() -> absl::Status {
    SEAM_ASSIGN_OR_RETURN(inference->served,
                          repository.Find(message.model_name(), message.model_version()));
    return inference->Decode(message, memory, request);
  });
  if (!decoded.ok()) {
    inference->Finish(decoded);
    return;
  }
  // The answer may come, and let go of the model, before Submit has returned.
  const std::shared_ptr<const ServedModel> served = inference->served;
  inference->answer.header.set_model_version(served->listing.version);
  served->model->Submit(std::move(request),
                        [inference = std::move(inference)](const absl::StatusOr<Response>& result) {
                          inference->Finish(result);
                        });
}

}  // namespace seam
