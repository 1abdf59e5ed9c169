#include "service/grpc/server/infer.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "runtime/base/setting.h"
#include "runtime/bundle/labels.h"
#include "runtime/kernels/copy.h"
#include "runtime/serve/trip_observer.h"
#include "service/grpc/server/classification.h"
#include "service/grpc/server/parameters.h"
#include "service/grpc/wire.h"
#include "spdlog/spdlog.h"

namespace seam {
namespace {

struct WantedOutput {
  size_t index;
  uint64_t classes = 0;  // If not 0, that many best classes instead of the tensor.
};

absl::StatusOr<Tensor> DecodeInput(inference::ModelInferRequest& message, int i,
                                   const MemoryPlan& memory) {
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
  return AdoptRaw(input.datatype(), input.shape(),
                  std::move(*message.mutable_raw_input_contents(i)), memory.requests);
}

// The state of a sequence stays on the server, unless it is asked for by name.
absl::StatusOr<std::vector<WantedOutput>> DecodeOutputs(const inference::ModelInferRequest& message,
                                                        const Interface& interface,
                                                        bool in_sequence) {
  const std::vector<ValueSpec>& specs = interface.outputs;
  std::vector<WantedOutput> wanted;
  for (size_t i = 0; i < specs.size() && message.outputs().empty(); ++i) {
    if (!in_sequence || !interface.IsStateOutput(specs[i].name)) wanted.push_back({i});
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
  if (result.outputs.empty()) return;  // The request has only ended its sequence.
  for (const auto& [index, classes] : wanted) {
    const auto* whole = std::get_if<Tensor>(&result.outputs[index].value);
    if (whole == nullptr) continue;  // An optional without a value.
    Tensor tensor = MakeDense(*whole);
    if (classes > 0) {
      const auto& labels = LabelsOf(model.manifest(), result.outputs[index].name);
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

absl::StatusOr<std::shared_ptr<Observer>> ObserveTrips(const Model& model,
                                                       const inference::ModelInferResponse& header,
                                                       const OnTrip& on_trip) {
  if (on_trip == nullptr) return InvalidArgument("it needs ModelStreamInfer");
  return ObserveTripOutputs(*model.checked(), [header, on_trip](const NamedValues& values) {
    InferAnswer answer{.header = header};
    for (const auto& [name, value] : values) {
      const auto* tensor = std::get_if<Tensor>(&value);
      if (tensor == nullptr) continue;
      EncodeHeader(name, *tensor, *answer.header.add_outputs());
      answer.contents.push_back(MakeDense(*tensor));
    }
    return on_trip(std::move(answer));
  });
}

// A request from its message to its answer.
struct Inference {
  absl::Status FindModel(const inference::ModelInferRequest& message, const Backend& backend) {
    SEAM_ASSIGN_OR_RETURN(place, DecodeSequencePlace(message));
    Repository::Found found =
        backend.repository.Find(message.model_name(), message.model_version());
    if (place && !place->starts) {
      const Repository::Found kept = backend.sequences.ModelOf(place->key);
      if (kept.ok() || (found.ok() && (*found)->model->interface().has_state())) found = kept;
    }
    SEAM_ASSIGN_OR_RETURN(served, std::move(found));
    // A client that names a sequence expects state to be kept, and would get wrong answers.
    if (place && !served->model->interface().has_state()) {
      return InvalidArgument(
          "the request has a sequence_id, but the model has no state; pack it with ",
          Setting::kState);
    }
    answer.header.set_model_version(served->listing.version);
    return absl::OkStatus();
  }

  absl::Status Decode(inference::ModelInferRequest& message, const MemoryPlan& memory,
                      const OnTrip& on_trip, Request& request) {
    constexpr int64_t kBytesOfARequest = 4 << 10;
    const Model& model = *served->model;
    SEAM_RETURN_IF_ERROR(DecodeParameters(message.parameters(), model.clock(), request));
    SEAM_ASSIGN_OR_RETURN(const bool streams_trips,
                          FlagParameter(message.parameters(), kStreamTripsParameter));
    if (streams_trips) {
      SEAM_ASSIGN_OR_RETURN(request.observer, Annotate(ObserveTrips(model, answer.header, on_trip),
                                                       kStreamTripsParameter));
    }
    const MemoryBudget::Scope scope(memory.requests);
    int64_t bytes = kBytesOfARequest + std::ssize(message.id());
    for (int i = 0; i < message.inputs_size(); ++i) {
      const std::string& name = message.inputs(i).name();
      SEAM_ASSIGN_OR_RETURN(Tensor tensor,
                            Annotate(DecodeInput(message, i, memory), "input '", name, "'"));
      SEAM_ASSIGN_OR_RETURN(tensor, WithoutAddedAxis(std::move(tensor), name, *served));
      if (tensor.dtype() == DType::kString) bytes += BytesOf(tensor);
      request.inputs.push_back({name, std::move(tensor)});
      // The model will name the odd one.
      if (request.inputs.size() > model.interface().inputs.size()) break;
    }
    SEAM_ASSIGN_OR_RETURN(wanted, DecodeOutputs(message, model.interface(), place.has_value()));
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
  std::optional<SequencePlace> place;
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

void Infer(const Backend& backend, const Caller& caller, inference::ModelInferRequest& message,
           absl::AnyInvocable<void(InferAnswer) &&> done, const OnTrip& on_trip) {
  auto inference =
      std::make_unique<Inference>(std::move(done), Reservation(backend.memory.requests));
  inference->answer.header.set_id(message.id());
  inference->answer.header.set_model_name(message.model_name());
  Request request = caller.NewRequest();
  request.may_run_in_place = true;
  const absl::Status decoded = CatchOutOfMemory([&]() -> absl::Status {
    SEAM_RETURN_IF_ERROR(inference->FindModel(message, backend));
    return inference->Decode(message, backend.memory, on_trip, request);
  });
  if (!decoded.ok()) {
    inference->Finish(decoded);
    return;
  }
  // The answer may come, and let go of the model, before Submit has returned.
  const std::shared_ptr<const ServedModel> served = inference->served;
  std::optional<SequencePlace> place = inference->place;
  Reply reply = [inference = std::move(inference)](const absl::StatusOr<Response>& result) {
    inference->Finish(result);
  };
  if (place) {
    backend.sequences.Submit(*std::move(place), served, std::move(request), std::move(reply));
  } else {
    served->model->Submit(std::move(request), std::move(reply));
  }
}

}  // namespace seam
