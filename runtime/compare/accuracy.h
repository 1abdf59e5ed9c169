#ifndef SEAM_RUNTIME_COMPARE_ACCURACY_H_
#define SEAM_RUNTIME_COMPARE_ACCURACY_H_

#include <string>
#include <vector>

#include "proto/report.pb.h"

namespace seam {

// The worst of one output's comparisons.
report::Plan::Accuracy WorstOf(const std::string& output, const std::vector<report::Tensor>& runs);

// "'y' has at worst cosine 0.9991, ..."
std::string Describe(const report::Plan::Accuracy& accuracy);

}  // namespace seam

#endif  // SEAM_RUNTIME_COMPARE_ACCURACY_H_
