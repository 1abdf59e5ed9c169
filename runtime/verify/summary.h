#ifndef SEAM_RUNTIME_VERIFY_SUMMARY_H_
#define SEAM_RUNTIME_VERIFY_SUMMARY_H_

#include <map>
#include <string>

#include "proto/report.pb.h"

namespace seam {

// Gathers cases into a verification, with a summary for each tensor.
class Summarizer {
 public:
  // Without `keeps_details`, a case after the first few keeps no more than its verdict needs.
  Summarizer(report::Verification& verification, bool keeps_details)
      : verification_(verification), keeps_details_(keeps_details) {}

  void Add(report::Case result);

 private:
  void AddTensor(const report::Tensor& tensor, bool is_of_sequence);

  report::Verification& verification_;
  const bool keeps_details_;
  std::map<std::string, int> positions_;  // Of the summaries, by tensor.
};

// Gives the verdict on the cases that have been added, and counts what they left unchecked.
void Conclude(report::Verification& verification);

}  // namespace seam

#endif  // SEAM_RUNTIME_VERIFY_SUMMARY_H_
