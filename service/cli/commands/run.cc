#include <algorithm>
#include <cmath>
#include <iostream>
#include <iterator>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "runtime/base/text.h"
#include "runtime/bundle/image_inputs.h"
#include "runtime/bundle/labels.h"
#include "runtime/cases/value_files.h"
#include "runtime/io/npy.h"
#include "runtime/io/npz.h"
#include "runtime/io/text_tensor.h"
#include "runtime/kernels/convert.h"
#include "service/cli/commands/commands.h"
#include "service/cli/commands/output.h"

namespace seam {
namespace {

absl::StatusOr<NamedValues> ReadInputArgument(const std::string& argument,
                                              const Interface& interface) {
  for (const ValueSpec& spec : interface.inputs) {
    if (!argument.starts_with(spec.name + "=")) continue;
    const std::string given = argument.substr(spec.name.size() + 1);
    const bool literal =
        !Exists(given) && !given.empty() && (given[0] == '[' || TextTensor::Parse(given).ok());
    std::vector<Geometry> pictures;
    SEAM_ASSIGN_OR_RETURN(const Value read, literal ? Annotate(ParseLiteral(given, spec), argument)
                                                    : ReadValueFile(given, spec, &pictures));
    SEAM_ASSIGN_OR_RETURN(Value value, Annotate(InTypeOf(read, spec), given));
    NamedValues values = {{spec.name, std::move(value)}};
    AddGeometry(pictures, interface, values);
    return values;
  }
  if (const size_t equals = argument.find('='); equals != std::string::npos && !Exists(argument)) {
    const std::string name = argument.substr(0, equals);
    return InvalidArgument("unknown input '", name, "'; the model takes ",
                           QuotedNames(interface.inputs),
                           Suggestion(name, NamesOf(interface.inputs)));
  }
  SEAM_ASSIGN_OR_RETURN(Case found, ReadCase(argument, interface));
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

absl::Status WriteValueFile(const Path& path, const Value& value) {
  const auto* tensor = std::get_if<Tensor>(&value);
  if (tensor == nullptr) return InvalidArgument(path.string(), " cannot hold ", Describe(value));
  if (path.extension() != ".npy" && tensor->dtype() != DType::kString)
    return ReplaceFile(path, tensor->bytes());
  SEAM_ASSIGN_OR_RETURN(const std::string bytes, SerializeNpy(*tensor));
  return ReplaceFile(path, bytes);
}

absl::Status WriteOutputs(const std::string& argument, NamedValues outputs) {
  Path path = argument;
  const auto named = std::ranges::find_if(
      outputs, [&](const NamedValue& output) { return argument.starts_with(output.name + "="); });
  if (named != outputs.end()) {
    path = argument.substr(named->name.size() + 1);
    outputs = {*named};
  }
  if (path.extension() == ".npz") return WriteNpz(path, outputs);
  if (!path.has_filename() || IsFolder(path)) {
    for (const auto& [name, value] : outputs)
      SEAM_RETURN_IF_ERROR(WriteValueFile(path / (FileNameOf(name) + ".npy"), value));
    return absl::OkStatus();
  }
  if (!IsOneOf(path.extension().string(), {".npy", ".bin", ".raw"}))
    return InvalidArgument("-o ", argument, ": name an npz, npy, bin or raw file, or a folder/");
  if (outputs.size() == 1) return WriteValueFile(path, outputs.front().value);
  return InvalidArgument("-o ", argument, ": the model has ", outputs.size(),
                         " outputs; write NAME=FILE, an npz file or a folder/");
}

// Those of the flag, or else the first output's own.
absl::StatusOr<std::vector<std::string>> LabelsToPrint(const RunArguments& arguments,
                                                       const Endpoint& endpoint) {
  if (!arguments.labels.empty()) return ReadLabels(arguments.labels);
  SEAM_ASSIGN_OR_RETURN(const v1::DescribeResponse::Model model, endpoint.Describe());
  const auto& labels = LabelsOf(model.manifest(), endpoint.interface().outputs.front().name);
  return std::vector<std::string>(labels.begin(), labels.end());
}

absl::Status PrintClasses(const NamedValue& output, const RunArguments& arguments,
                          const Endpoint& endpoint) {
  SEAM_ASSIGN_OR_RETURN(const std::vector<std::string> labels, LabelsToPrint(arguments, endpoint));
  const auto* tensor = std::get_if<Tensor>(&output.value);
  if (tensor == nullptr || tensor->size() == 0 || tensor->dtype() == DType::kString)
    return InvalidArgument("--top: '", output.name, "' holds no scores");
  const std::vector<double> scores = ToNumbers(*tensor);
  const size_t classes = scores.size() / (tensor->rank() > 1 ? tensor->shape()[0] : 1);
  if (!arguments.labels.empty() && labels.size() != classes)
    return InvalidArgument(arguments.labels.string(), " has ", labels.size(), " lines, but '",
                           output.name, "' has ", classes, " classes");
  for (size_t first = 0; first < scores.size(); first += classes) {
    std::vector<std::vector<std::string>> rows;
    for (const int64_t index :
         BestIndices(std::span(scores).subspan(first, classes), arguments.top)) {
      rows.push_back({absl::StrFormat("%.4f", scores[first + index]), absl::StrCat(index),
                      index < std::ssize(labels) ? labels[index] : ""});
    }
    if (first > 0) PrintLine();
    PrintTable(rows);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<NamedValues> ReadInputArguments(const std::vector<std::string>& arguments,
                                               const Interface& interface) {
  NamedValues inputs;
  for (const std::string& argument : arguments) {
    SEAM_ASSIGN_OR_RETURN(NamedValues read, ReadInputArgument(argument, interface));
    std::ranges::move(read, std::back_inserter(inputs));
  }
  return inputs;
}

absl::Status RunCommand(const RunArguments& arguments) {
  SEAM_ASSIGN_OR_RETURN(const auto endpoint, Endpoint::Open(arguments));
  SEAM_ASSIGN_OR_RETURN(NamedValues inputs,
                        ReadInputArguments(arguments.inputs, endpoint->interface()));
  SEAM_ASSIGN_OR_RETURN(const Endpoint::Inference result, endpoint->Infer(std::move(inputs)));
  for (const std::string& output : arguments.outputs)
    SEAM_RETURN_IF_ERROR(WriteOutputs(output, result.outputs));
  PrintLine(absl::StrCat("Ran on ", result.device, arguments.outputs.empty() ? "" : " and wrote ",
                         absl::StrJoin(arguments.outputs, ", ")));
  if (result.fallback_steps > 0)
    PrintLine(absl::StrCat(result.fallback_steps,
                           " device steps fitted no converted shape and ran on the CPU"));
  if (result.clipped_elements > 0)
    PrintLine(absl::StrCat(result.clipped_elements,
                           " input values lay beyond the device's range, and were clipped"));
  if (arguments.top > 0 && !result.outputs.empty())
    return PrintClasses(result.outputs.front(), arguments, *endpoint);
  std::vector<std::vector<std::string>> rows;
  std::ranges::transform(result.outputs, std::back_inserter(rows), Summarize);
  PrintTable(rows);
  return absl::OkStatus();
}

}  // namespace seam
