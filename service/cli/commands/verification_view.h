#ifndef SEAM_SERVICE_CLI_COMMANDS_VERIFICATION_VIEW_H_
#define SEAM_SERVICE_CLI_COMMANDS_VERIFICATION_VIEW_H_

#include "proto/report.pb.h"

namespace seam {

// The verdict, a summary for each tensor, and the worst few cases.
void PrintVerification(const report::Verification& verification);

}  // namespace seam

#endif  // SEAM_SERVICE_CLI_COMMANDS_VERIFICATION_VIEW_H_
