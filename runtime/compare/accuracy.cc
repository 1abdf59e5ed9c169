#include "runtime/compare/accuracy.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "runtime/compare/decisions.h"

namespace seam {

report::Plan::Accuracy WorstOf(const std::string& output, const std::vector<report::Tensor>& runs) {
  report::Plan::Accuracy accuracy;
  accuracy.set_output(output);
  accuracy.set_samples(runs.size());
  accuracy.set_changes_shape(!std::ranges::all_of(runs, &report::Tensor::measured));
  if (accuracy.changes_shape()) return accuracy;
  accuracy.set_cosine(std::ranges::min(runs, {}, &report::Tensor::cosine).cosine());
  accuracy.set_relative_l2(std::ranges::max(runs, {}, &report::Tensor::relative_l2).relative_l2());
  accuracy.set_max_abs(std::ranges::max(runs, {}, &report::Tensor::max_abs).max_abs());
  return accuracy;
}

std::string Describe(const report::Plan::Accuracy& accuracy) {
  const std::string subject = absl::StrCat("'", accuracy.output(), "' ");
  const std::string decisions =
      accuracy.has_decisions() ? "; " + Describe(accuracy.decisions()) : "";
  if (accuracy.changes_shape()) return subject + "changes its shape on some samples" + decisions;
  return absl::StrFormat(
      "%shas at worst cosine %.4f, relative L2 %.3g and an error of %.3g over %d samples%s",
      subject, accuracy.cosine(), accuracy.relative_l2(), accuracy.max_abs(), accuracy.samples(),
      decisions);
}

}  // namespace seam
