// A plan for people.
#ifndef SEAM_SERVICE_CLI_COMMANDS_PLAN_VIEW_H_
#define SEAM_SERVICE_CLI_COMMANDS_PLAN_VIEW_H_

#include <string>

#include "proto/report.pb.h"
#include "runtime/base/files.h"

namespace seam {

// Unless `lists_all`, it is folded to about one screen.
void PrintPlan(const report::Plan& plan, bool lists_all);

// Needs Graphviz's `dot`.
absl::Status DrawPlan(const report::Plan& plan, const Path& svg);

// A converted file's estimated time and its nodes on the vendor's CPU, as far as it has them.
std::string DescribeVariant(double microseconds,
                            const google::protobuf::RepeatedPtrField<std::string>& vendor_cpu_ops);

}  // namespace seam

#endif  // SEAM_SERVICE_CLI_COMMANDS_PLAN_VIEW_H_
