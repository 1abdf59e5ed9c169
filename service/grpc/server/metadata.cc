#include "service/grpc/server/metadata.h"

#include <algorithm>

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
void EncodeConfig(const ValueSpec& spec, bool without_rows, Message& message) {
  message.set_name(spec.name);
  inference::DataType type = inference::TYPE_STRING;  // The one whose name is not its datatype's.
  inference::DataType_Parse(absl::StrCat("TYPE_", InfoOf(spec.dtype).protocol), &type);
  message.set_data_type(type);
  const Shape shape = spec.StaticShape();
  message.mutable_dims()->Add(shape.begin() + (without_rows ? 1 : 0), shape.end());
}

}  // namespace

inference::ModelMetadataResponse MetadataOf(const std::string& name, const ServedModel& served) {
  const Model& model = *served.model;
  inference::ModelMetadataResponse metadata;
  metadata.set_name(name);
  metadata.add_versions(served.listing.version);
  metadata.set_platform(kPlatform);
  for (const ValueSpec& input : model.interface().inputs)
    EncodeMetadata(input, *metadata.add_inputs());
  for (const ValueSpec& output : model.interface().outputs)
    EncodeMetadata(output, *metadata.add_outputs());
  return metadata;
}

inference::ModelConfig ConfigOf(const std::string& name, const ServedModel& served) {
  const Model& model = *served.model;
  inference::ModelConfig config;
  config.set_name(name);
  config.set_platform(kPlatform);
  config.set_backend(kPlatform);
  (*config.mutable_parameters())["device"].set_string_value(model.device().name);
  if (model.rules().merges()) config.mutable_dynamic_batching();

  const Interface& interface = model.interface();
  const bool batched = served.HasBatchAxis();
  if (batched)
    config.set_max_batch_size(
        served.listing.max_batch_size.value_or(static_cast<int>(model.rules().max_rows())));
  for (const ValueSpec& input : interface.inputs) {
    EncodeConfig(input, batched, *config.add_input());
    config.mutable_input()->rbegin()->set_optional(input.optional ||
                                                   input.default_value.has_value());
  }
  for (const ValueSpec& output : interface.outputs)
    EncodeConfig(output, batched, *config.add_output());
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
