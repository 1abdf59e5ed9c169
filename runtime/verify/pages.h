#ifndef SEAM_RUNTIME_VERIFY_PAGES_H_
#define SEAM_RUNTIME_VERIFY_PAGES_H_

#include <span>
#include <string>
#include <vector>

#include "proto/report.pb.h"

namespace seam {

// A verification for other programs and for browsers. Every name in them is text.

// A suite for each board, and a test for each case.
std::string JunitOf(std::span<const report::Verification> boards);

// One page that needs no other file and runs no script.
std::string HtmlOf(std::span<const report::Verification> boards);

// "PASSED: 2 of 2 cases of 'model' pass on cpu"
std::string Headline(const report::Verification& verification);
// A header, and a row for each tensor over all the cases.
std::vector<std::vector<std::string>> SummaryRows(const report::Verification& verification);
// A sentence for each output that decides something.
std::vector<std::string> DecisionLines(const report::Verification& verification);

// For the last tensors of sequences, how the error moves from the first steps to the last.
std::vector<std::string> DriftLines(const report::Verification& verification);
// What is wrong with a case, where and why.
std::vector<std::string> Findings(const report::Case& result);

}  // namespace seam

#endif  // SEAM_RUNTIME_VERIFY_PAGES_H_
