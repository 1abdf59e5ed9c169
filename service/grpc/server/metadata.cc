#include "service/grpc/server/metadata.h"

#include <algorithm>
#include <ranges>

#include "service/core/repository.h"

namespace seam {
namespace {

constexpr char kPlatform[] = "seam";

void EncodeTiming(const Timing& timing, inference::StatisticDuration& message) {
  message.set_count(timing.count);
  message.set_ns(absl::ToInt64Nanoseconds(timing.total));
}

template <typename Message>
void EncodePhases(const PhaseTimings& phases, Message& message) {
  EncodeTiming(phases.merge, *message.mutable_compute_input());
  EncodeTiming(phases.run, *message.mutable_compute_infer());
  EncodeTiming(phases.split, *message.mutable_compute_output());
}

void EncodeMetadata(const ValueSpec& spec,
                    inference::ModelMetadataResponse::TensorMetadata& message) {
  message.set_name(spec.name);
  message.set_datatype(std::string(InfoOf(spec.dtype).protocol));
  for (const int64_t size : spec.StaticShape()) message.add_shape(size);
}

template <typename Message>
void EncodeType(const ValueSpec& spec, bool without_rows, Message& message) {
  inference::DataType type = inference::TYPE_STRING;  // The one whose name is not its datatype's.
  inference::DataType_Parse(absl::StrCat("TYPE_", InfoOf(spec.dtype).protocol), &type);
  message.set_data_type(type);
  const Shape shape = spec.StaticShape();
  message.mutable_dims()->Add(shape.begin() + (without_rows ? 1 : 0), shape.end());
}

// As in Triton, a model with state is described as the requests of a sequence see it.
auto InputsForClients(const Interface& interface) {
  return std::views::filter(interface.inputs, [&](const ValueSpec& input) {
    return !interface.IsSuppliedInSequences(input.name);
  });
}

auto OutputsForClients(const Interface& interface) {
  return std::views::filter(interface.outputs, [&](const ValueSpec& output) {
    return !interface.IsStateOutput(output.name);
  });
}

void EncodeSequenceBatching(const Interface& interface, bool without_rows,
                            const SequenceLimits& limits,
                            inference::ModelSequenceBatching& message) {
  message.set_max_sequence_idle_microseconds(absl::ToInt64Microseconds(limits.idle));
  message.mutable_oldest()->set_max_candidate_sequences(limits.sequences);
  for (const manifest::Sequences::State& state : interface.sequences.states()) {
    if (state.output().empty()) continue;
    inference::ModelSequenceBatching::State& entry = *message.add_state();
    entry.set_input_name(state.input());
    entry.set_output_name(state.output());
    EncodeType(*interface.FindInput(state.input()), without_rows, entry);
  }
}

}  // namespace

inference::ModelMetadataResponse MetadataOf(const std::string& name, const ServedModel& served) {
  const Model& model = *served.model;
  inference::ModelMetadataResponse metadata;
  metadata.set_name(name);
  metadata.add_versions(served.listing.version);
  metadata.set_platform(kPlatform);
  for (const ValueSpec& input : InputsForClients(model.interface()))
    EncodeMetadata(input, *metadata.add_inputs());
  for (const ValueSpec& output : OutputsForClients(model.interface()))
    EncodeMetadata(output, *metadata.add_outputs());
  return metadata;
}

inference::ModelConfig ConfigOf(const std::string& name, const ServedModel& served,
                                const SequenceLimits& limits) {
  const Model& model = *served.model;
  inference::ModelConfig config;
  config.set_name(name);
  config.set_platform(kPlatform);
  config.set_backend(kPlatform);
  (*config.mutable_parameters())["device"].set_string_value(model.device().name);

  const Interface& interface = model.interface();
  const bool batched = served.HasBatchAxis();
  if (batched)
    config.set_max_batch_size(
        served.listing.max_batch_size.value_or(static_cast<int>(model.rules().max_rows())));
  for (const ValueSpec& input : InputsForClients(interface)) {
    inference::ModelInput& entry = *config.add_input();
    entry.set_name(input.name);
    entry.set_optional(input.optional || input.default_value.has_value());
    EncodeType(input, batched, entry);
  }
  for (const ValueSpec& output : OutputsForClients(interface)) {
    inference::ModelOutput& entry = *config.add_output();
    entry.set_name(output.name);
    EncodeType(output, batched, entry);
  }
  if (interface.has_state()) {
    EncodeSequenceBatching(interface, batched, limits, *config.mutable_sequence_batching());
  } else if (model.merges()) {
    config.mutable_dynamic_batching();
  }
  return config;
}

inference::ModelStatistics StatisticsOf(const std::string& name, const ServedModel& served) {
  const Model& model = *served.model;
  const RequestStatistics statistics = model.request_statistics();
  const BatchStatistics batches = model.batch_statistics();
  inference::ModelStatistics message;
  message.set_name(name);
  message.set_version(served.listing.version);
  message.set_last_inference(absl::ToUnixMillis(statistics.last_reply));
  message.set_inference_count(batches.rows);
  message.set_execution_count(batches.count);
  inference::InferStatistics& requests = *message.mutable_inference_stats();
  EncodeTiming(statistics.success, *requests.mutable_success());
  EncodeTiming(statistics.failure, *requests.mutable_fail());
  EncodeTiming(statistics.queue, *requests.mutable_queue());
  EncodePhases(statistics.phases, requests);
  for (const auto& [rows, phases] : batches.by_rows) {
    inference::InferBatchStatistics& batch = *message.add_batch_stats();
    batch.set_batch_size(rows);
    EncodePhases(phases, batch);
  }
  return message;
}

}  // namespace seam
