#ifndef SEAM_RUNTIME_PACK_FILE_DIFFERENCE_H_
#define SEAM_RUNTIME_PACK_FILE_DIFFERENCE_H_

#include <string>
#include <vector>

#include "proto/report.pb.h"
#include "runtime/device/device.h"
#include "runtime/pack/plan_batching.h"

namespace seam {

// How far each float output of `changed` lies from that of `file`, over the first samples or else
// over made-up inputs. It has nothing for inputs that the file rejects.
absl::StatusOr<std::vector<report::Plan::Accuracy>> MeasureDifference(Segment& changed,
                                                                      Segment& file,
                                                                      const BatchedModel& model);

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_FILE_DIFFERENCE_H_
