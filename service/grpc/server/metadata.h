// Describing a model in the inference protocol's terms.
#ifndef SEAM_SERVICE_GRPC_SERVER_METADATA_H_
#define SEAM_SERVICE_GRPC_SERVER_METADATA_H_

#include <string>

#include "proto/inference.pb.h"
#include "service/core/repository.h"
#include "service/core/sequence_table.h"

namespace seam {

inference::ModelMetadataResponse MetadataOf(const std::string& name, const ServedModel& served);
inference::ModelConfig ConfigOf(const std::string& name, const ServedModel& served,
                                const SequenceLimits& limits);
inference::ModelStatistics StatisticsOf(const std::string& name, const ServedModel& served);

}  // namespace seam

#endif  // SEAM_SERVICE_GRPC_SERVER_METADATA_H_
