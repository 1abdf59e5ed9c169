#ifndef SEAM_RUNTIME_VERIFY_VERIFIER_H_
#define SEAM_RUNTIME_VERIFY_VERIFIER_H_

#include "absl/functional/any_invocable.h"
#include "proto/report.pb.h"
#include "runtime/batch/model.h"

namespace seam {

// Runs `request` the way any request runs, and compares what it wrote with `references`, which are
// named as in Request::watch. Calls `done` once. A run that fails is a case that fails.
void VerifyCase(Model& model, Request request, NamedValues references,
                absl::AnyInvocable<void(report::Case) &&> done);

report::Case VerifyCaseAndWait(Model& model, NamedValues inputs, NamedValues references);

// Gives the verdict on the cases that have been added.
void Conclude(report::Verification& verification);

}  // namespace seam

#endif  // SEAM_RUNTIME_VERIFY_VERIFIER_H_
