#ifndef SEAM_RUNTIME_VERIFY_VERIFIER_H_
#define SEAM_RUNTIME_VERIFY_VERIFIER_H_

#include <vector>

#include "absl/status/statusor.h"
#include "proto/manifest.pb.h"
#include "proto/report.pb.h"
#include "runtime/cases/cases.h"
#include "runtime/serve/model.h"
#include "runtime/serve/request.h"
#include "runtime/tensor/value.h"

namespace seam {

// Runs a case the way any request runs, and compares what it wrote with the references, which are
// named as in CaptureOptions. A run that fails is a case that fails. `caller` lends its deadline
// and cancellation. Not for a CPU thread, since it blocks.
report::Case VerifyCase(Model& model, Case to_verify, const report::Criteria& criteria = {},
                        const Request& caller = {});

// The answers that `pack` stored in the model's bundle.
absl::StatusOr<Case> ReadStoredCase(const Model& model, int index);

// Takes out the references that the model cannot expose.
std::vector<report::Case::Hidden> SetHiddenAside(const manifest::HiddenTensors& hidden,
                                                 NamedValues& references);

}  // namespace seam

#endif  // SEAM_RUNTIME_VERIFY_VERIFIER_H_
