#include <algorithm>
#include <cmath>
#include <iostream>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "runtime/kernels/convert.h"
#include "runtime/tensor/npz.h"
#include "service/commands/commands.h"
#include "service/commands/output.h"

namespace seam {
namespace {

absl::StatusOr<NamedValues> ReadInputArgument(const std::string& argument,
                                              const Interface& interface) {
  for (const ValueSpec& spec : interface.inputs) {
    if (!argument.starts_with(spec.name + "=")) continue;
    ASSIGN_OR_RETURN(Value value, ReadValueFile(argument.substr(spec.name.size() + 1), spec));
    return NamedValues{{spec.name, std::move(value)}};
  }
  if (const size_t equals = argument.find('='); equals != std::string::npos && !Exists(argument)) {
    return InvalidArgument("unknown input '", argument.substr(0, equals), "'; the model takes ",
                           QuotedNames(interface.inputs));
  }
  ASSIGN_OR_RETURN(Case found, ReadCase(argument, interface));
  return std::move(found.inputs);
}

std::vector<std::string> Summarize(const NamedValue& output) {
  constexpr size_t kShown = 6;
  std::vector<std::string> row = {output.name, Describe(output.value)};
  const auto* tensor = std::get_if<Tensor>(&output.value);
  if (tensor == nullptr || tensor->size() == 0) return row;
  const size_t shown = std::min<size_t>(kShown, tensor->size());
  const char* more = std::cmp_less(shown, tensor->size()) ? " ..." : "";
  if (tensor->dtype() == DType::kString) {
    row.push_back(absl::StrCat(
        "\"", absl::StrJoin(tensor->elements<std::string>().first(shown), "\" \""), "\"", more));
    return row;
  }
  const std::vector<double> numbers = ToNumbers(*tensor);
  const auto [low, high] = std::ranges::minmax(numbers);
  const bool has_nan =
      std::ranges::any_of(numbers, [](double number) { return std::isnan(number); });
  row.push_back(has_nan ? "has NaN" : absl::StrCat("from ", low, " to ", high));
  const std::vector<int64_t> integers = ToIntegers(*tensor);
  row.push_back((integers.empty() ? absl::StrJoin(std::span(numbers).first(shown), " ")
                                  : absl::StrJoin(std::span(integers).first(shown), " ")) +
                more);
  return row;
}

}  // namespace

absl::Status RunCommand(const RunArguments& arguments) {
  ASSIGN_OR_RETURN(const auto endpoint, Endpoint::Open(arguments));
  NamedValues inputs;
  for (const std::string& argument : arguments.inputs) {
    ASSIGN_OR_RETURN(NamedValues read, ReadInputArgument(argument, endpoint->interface()));
    std::ranges::move(read, std::back_inserter(inputs));
  }
  ASSIGN_OR_RETURN(const Endpoint::Inference result, endpoint->Infer(std::move(inputs)));
  if (!arguments.output.empty()) RETURN_IF_ERROR(WriteNpz(arguments.output, result.outputs));

  PrintLine(
      absl::StrCat("Ran on ", result.device,
                   arguments.output.empty() ? "" : " and wrote " + arguments.output.string()));
  if (result.fallback_steps > 0)
    PrintLine(absl::StrCat(result.fallback_steps,
                           " device steps fitted no converted shape and ran on the CPU"));
  std::vector<std::vector<std::string>> rows;
  std::ranges::transform(result.outputs, std::back_inserter(rows), Summarize);
  PrintTable(rows);
  return absl::OkStatus();
}

}  // namespace seam
