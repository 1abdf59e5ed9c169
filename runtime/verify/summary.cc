#include "runtime/verify/summary.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "runtime/bundle/value_names.h"
#include "runtime/compare/decisions.h"

namespace seam {

void Summarizer::AddTensor(const report::Tensor& tensor, bool is_of_sequence) {
  const std::string name(WithoutTrips(tensor.name()));
  const auto [position, is_new] = positions_.try_emplace(name, verification_.summaries_size());
  report::Summary& summary =
      is_new ? *verification_.add_summaries() : *verification_.mutable_summaries(position->second);
  if (is_new) {
    summary.set_name(name);
    summary.set_step(tensor.step());
    summary.set_worst_cosine(1);
  }
  summary.set_compared(summary.compared() + 1);
  if (!tensor.passed()) summary.set_failed(summary.failed() + 1);
  if (tensor.has_decisions()) AddDecisions(tensor.decisions(), *summary.mutable_decisions());
  if (!tensor.measured()) return;
  summary.set_max_abs(std::max(summary.max_abs(), tensor.max_abs()));
  summary.set_mean_relative_l2(
      (summary.mean_relative_l2() * (summary.compared() - 1) + tensor.relative_l2()) /
      summary.compared());
  summary.set_worst_relative_l2(std::max(summary.worst_relative_l2(), tensor.relative_l2()));
  summary.set_worst_cosine(std::min(summary.worst_cosine(), tensor.cosine()));
  const std::optional<int64_t> step = is_of_sequence ? FirstTripOf(tensor.name()) : std::nullopt;
  if (step) {
    auto& by_step = *summary.mutable_relative_l2_by_step();
    const auto index = static_cast<int>(*step);
    if (by_step.size() <= index) by_step.Resize(index + 1, 0);
    by_step[index] = std::max(by_step[index], tensor.relative_l2());
  }
  if (tensor.own().measured())
    summary.set_worst_own_relative_l2(
        std::max(summary.worst_own_relative_l2(), tensor.own().relative_l2()));
}

void Summarizer::Add(report::Case result) {
  constexpr int kCasesInDetail = 20;
  constexpr int kFailuresOfACase = 3;
  for (const report::Tensor& tensor : result.tensors()) AddTensor(tensor, result.steps() > 0);
  if (keeps_details_ || verification_.cases_size() < kCasesInDetail) {
    *verification_.add_cases() = std::move(result);
    return;
  }
  const auto tensors = std::move(*result.mutable_tensors());
  result.clear_tensors();
  result.clear_hidden();
  for (auto* shared :
       {result.mutable_runtime(), result.mutable_bundle_sha256(), result.mutable_limits()})
    shared->clear();
  // A copy has none of the memory that the cleared fields keep.
  report::Case& kept = *verification_.add_cases() = result;
  for (const report::Tensor& tensor : tensors) {
    if (tensor.passed() || kept.tensors_size() == kFailuresOfACase) continue;
    report::Tensor& failed = *kept.add_tensors();
    failed.set_name(tensor.name());
    failed.set_failure(tensor.failure());
    failed.set_precision(tensor.precision());
    failed.set_relative_l2(tensor.relative_l2());
  }
}

void Conclude(report::Verification& verification) {
  const auto& cases = verification.cases();
  if (cases.empty()) {
    verification.set_failure("there are no cases");
    return;
  }
  verification.set_device(cases[0].device());
  verification.set_runtime(cases[0].runtime());
  verification.set_bundle_sha256(cases[0].bundle_sha256());
  verification.set_limits(cases[0].limits());
  std::map<std::string, int> unchecked;
  for (const report::Case& result : cases) {
    for (const std::string& check : result.not_checked()) ++unchecked[check];
  }
  for (const auto& [check, count] : unchecked)
    verification.add_not_checked(
        absl::StrCat(check, " (", count, count == 1 ? " case)" : " cases)"));
  const bool all_passed = std::ranges::all_of(cases, &report::Case::passed);
  if (all_passed && verification.device() != "cpu" &&
      std::ranges::count(cases, 0U, &report::Case::device_steps) == cases.size()) {
    verification.set_failure(
        absl::StrCat("no step of any case ran on the ", verification.device(), " device"));
  }
  verification.set_passed(all_passed && verification.failure().empty());
}

}  // namespace seam
