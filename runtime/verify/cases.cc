#include "runtime/verify/cases.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "runtime/base/text_proto.h"
#include "runtime/tensor/npy.h"
#include "runtime/tensor/npz.h"
#include "runtime/tensor/onnx_tensor.h"

namespace seam {
namespace {

constexpr char kLabelFile[] = "reference.txtpb";
constexpr uint32_t kReferenceFormatVersion = 1;

absl::StatusOr<reference::Label> ReadLabel(const Path& path) {
  reference::Label label;
  if (!Exists(path)) return label;
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  RETURN_IF_ERROR(
      Annotate(ParseVersionedText(text, kReferenceFormatVersion, label), path.string()));
  return label;
}

bool IsCaseFolder(const Path& path) {
  return Exists(path / "inputs.npz") || Exists(path / "input_0.pb") || Exists(path / "output_0.pb");
}

bool IsInputFile(const Path& path) {
  return path.extension() == ".npz" || path.extension() == ".npy";
}

// PREFIX_0.pb, PREFIX_1.pb and so on, in the order of the model's own values.
absl::StatusOr<NamedValues> ReadNumberedFiles(const Path& folder, absl::string_view prefix,
                                              const std::vector<ValueSpec>& specs) {
  NamedValues values;
  for (size_t i = 0;; ++i) {
    const Path path = folder / absl::StrCat(prefix, "_", i, ".pb");
    if (!Exists(path)) return values;
    if (i == specs.size())
      return InvalidArgument(path.string(), ": the model has only ", i, " ", prefix, "s");
    ASSIGN_OR_RETURN(Value value, ReadValueFile(path, specs[i]));
    values.push_back({specs[i].name, std::move(value)});
  }
}

}  // namespace

absl::StatusOr<std::vector<Path>> FindCases(const Path& path) {
  if (IsCaseFolder(path) || (IsInputFile(path) && !IsFolder(path))) return std::vector{path};
  ASSIGN_OR_RETURN(const std::vector<Path> entries, ListFolder(path));
  std::vector<Path> cases;
  // A folder with only its references is a broken case, to be reported and not passed over.
  std::ranges::copy_if(entries, std::back_inserter(cases), [](const Path& entry) {
    return IsCaseFolder(entry) || Exists(entry / "expected.npz");
  });
  if (cases.empty()) std::ranges::copy_if(entries, std::back_inserter(cases), IsInputFile);
  if (cases.empty()) {
    return InvalidArgument(
        path.string(),
        " holds no case: expected folders with inputs.npz, or ONNX test_data_set_N folders");
  }
  return cases;
}

absl::StatusOr<Case> ReadCase(const Path& path, const Interface& interface) {
  Case found;
  ASSIGN_OR_RETURN(found.label, ReadLabel(path / kLabelFile));
  if (IsFolder(path) && (Exists(path / "inputs.npz") || Exists(path / "expected.npz"))) {
    ASSIGN_OR_RETURN(found.inputs, ReadNpz(path / "inputs.npz"));
    if (Exists(path / "expected.npz")) {
      ASSIGN_OR_RETURN(found.references, ReadNpz(path / "expected.npz"));
    }
  } else if (IsFolder(path)) {
    ASSIGN_OR_RETURN(found.inputs, ReadNumberedFiles(path, "input", interface.inputs));
    ASSIGN_OR_RETURN(found.references, ReadNumberedFiles(path, "output", interface.outputs));
  } else if (path.extension() == ".npz") {
    ASSIGN_OR_RETURN(found.inputs, ReadNpz(path));
  } else if (interface.inputs.size() == 1) {
    ASSIGN_OR_RETURN(Value value, ReadValueFile(path, interface.inputs.front()));
    found.inputs.push_back({interface.inputs.front().name, std::move(value)});
  } else {
    return InvalidArgument(path.string(), " holds one tensor, but the model takes ",
                           QuotedNames(interface.inputs));
  }
  return found;
}

absl::StatusOr<Value> ReadValueFile(const Path& path, const ValueSpec& spec) {
  if (path.extension() == ".npz") {
    ASSIGN_OR_RETURN(const NamedValues arrays, ReadNpz(path));
    if (const Value* named = FindValue(arrays, spec.name)) return *named;
    if (arrays.size() == 1) return arrays.front().value;
    return InvalidArgument(path.string(), " has ", arrays.size(), " arrays, and none is named '",
                           spec.name, "'");
  }
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  if (path.extension() == ".pb")
    return Annotate(ParseOnnxValue(bytes, spec.sequence, spec.optional), path.string());
  return Annotate(ParseNpy(bytes), path.string());
}

absl::StatusOr<Case> RecordCase(Model& model, NamedValues inputs, bool on_cpu) {
  ASSIGN_OR_RETURN(Response response,
                   model.SubmitAndWait({.inputs = inputs,
                                        .probe = std::make_shared<const Probe>(
                                            Probe{.everything = true, .on_cpu = on_cpu})}));
  Case recorded{.inputs = std::move(inputs)};
  for (Sighting& seen : response.watched) {
    const bool computed = FindValue(recorded.inputs, seen.name) == nullptr ||
                          FindValue(response.outputs, seen.name) != nullptr;
    if (seen.value && computed)
      recorded.references.push_back({std::move(seen.name), *std::move(seen.value)});
  }
  return recorded;
}

absl::Status WriteCase(const Path& folder, Case written) {
  std::erase_if(written.references, [](const NamedValue& named) {
    const auto* tensor = std::get_if<Tensor>(&named.value);
    return tensor == nullptr;
  });
  written.label.set_format_version(kReferenceFormatVersion);
  std::string label;
  google::protobuf::TextFormat::PrintToString(written.label, &label);
  RETURN_IF_ERROR(WriteFile(folder / kLabelFile, label));
  RETURN_IF_ERROR(WriteNpz(folder / "inputs.npz", written.inputs));
  return WriteNpz(folder / "expected.npz", written.references);
}

}  // namespace seam
