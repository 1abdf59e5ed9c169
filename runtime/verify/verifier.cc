#include "runtime/verify/verifier.h"

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "runtime/base/await.h"
#include "runtime/verify/compare.h"

namespace seam {
namespace {

report::Case Judge(const Model& model, const absl::StatusOr<Response>& response,
                   const NamedValues& references) {
  report::Case result;
  result.set_device(model.device().name);
  if (!response.ok()) {
    result.set_failure(std::string(response.status().message()));
    return result;
  }
  result.set_device_steps(response->usage.device_steps);
  result.set_fallback_steps(response->usage.fallback_steps);

  std::map<absl::string_view, const Value*> unmatched;
  for (const auto& [name, value] : references) unmatched.emplace(name, &value);
  const bool distinct = unmatched.size() == references.size();
  for (const auto& [name, slot, trips, seen] : response->watched) {
    const Value value = seen.value_or(Value());
    const auto reference = unmatched.extract(name);
    if (reference.empty()) continue;
    *result.add_tensors() = Compare(name, value, *reference.mapped(),
                                    Tolerance::For(model.device().precision, DTypeOf(value)));
  }
  const bool compared = std::ranges::any_of(result.tensors(), [&](const report::Tensor& tensor) {
    return FindValue(response->outputs, tensor.name()) != nullptr ||
           std::ranges::count(model.interface().inputs, tensor.name(), &ValueSpec::name) == 0;
  });
  for (const auto& [name, value] : unmatched) {
    report::Tensor& tensor = *result.add_tensors();
    tensor.set_name(std::string(name));
    tensor.set_failure(absl::StrCat("the run exposed no tensor of this name; the outputs are ",
                                    QuotedNames(model.interface().outputs)));
  }

  const auto failed = std::ranges::find(result.tensors(), false, &report::Tensor::passed);
  if (failed != result.tensors().end()) {
    result.set_first_failure(failed->name());
  } else if (!distinct) {
    result.set_failure("two references have the same name");
  } else if (!compared) {
    result.set_failure("the case has no reference for anything that the model computes");
  } else {
    result.set_passed(true);
  }
  return result;
}

}  // namespace

void VerifyCase(Model& model, Request request, NamedValues references,
                absl::AnyInvocable<void(report::Case) &&> done) {
  auto probe = std::make_shared<Probe>();
  for (const NamedValue& reference : references) probe->names.insert(reference.name);
  request.probe = probe;
  model.Submit(std::move(request),
               [&model, references = std::move(references),
                done = std::move(done)](const absl::StatusOr<Response>& response) mutable {
                 std::move(done)(Judge(model, response, references));
               });
}

report::Case VerifyCaseAndWait(Model& model, NamedValues inputs, NamedValues references) {
  return Await<report::Case>([&](auto done) {
    VerifyCase(model, {.inputs = std::move(inputs)}, std::move(references), std::move(done));
  });
}

void Conclude(report::Verification& verification) {
  const auto& cases = verification.cases();
  if (cases.empty()) {
    verification.set_failure("there are no cases");
    return;
  }
  verification.set_device(cases[0].device());
  if (verification.device() != "cpu" &&
      std::ranges::count(cases, 0U, &report::Case::device_steps) == cases.size()) {
    verification.set_failure(
        absl::StrCat("no step of any case ran on the ", verification.device(), " device"));
    return;
  }
  verification.set_passed(std::ranges::all_of(cases, &report::Case::passed));
}

}  // namespace seam
