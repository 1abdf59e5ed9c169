#include "runtime/cases/cases.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "runtime/base/text.h"
#include "runtime/base/text_proto.h"
#include "runtime/bundle/image_inputs.h"
#include "runtime/bundle/value_names.h"
#include "runtime/cases/value_files.h"
#include "runtime/io/npy.h"
#include "runtime/io/npz.h"
#include "runtime/io/onnx_tensor.h"

namespace seam {
namespace {

constexpr char kLabelFile[] = "reference.txtpb";
constexpr uint32_t kReferenceFormatVersion = 1;

absl::StatusOr<reference::Label> ReadLabel(const Path& path) {
  reference::Label label;
  if (!Exists(path)) return label;
  SEAM_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  SEAM_RETURN_IF_ERROR(
      Annotate(ParseVersionedText(text, kReferenceFormatVersion, label), path.string()));
  SEAM_RETURN_IF_ERROR(Annotate(CheckLabel(label), path.string()));
  return label;
}

Path FolderOfStep(const Path& folder, int64_t step) { return folder / absl::StrCat("step_", step); }

const ValueSpec* SpecByName(const std::string& name, const std::vector<ValueSpec>& specs) {
  const auto found = std::ranges::find_if(specs, [&](const ValueSpec& spec) {
    return name == spec.name || name == FileNameOf(spec.name);
  });
  return found == specs.end() ? nullptr : &*found;
}

// The N of PREFIX_N.
std::optional<size_t> PositionIn(const std::string& name, absl::string_view prefix) {
  absl::string_view rest = name;
  size_t position = 0;
  if (!absl::ConsumePrefix(&rest, absl::StrCat(prefix, "_")) || !absl::SimpleAtoi(rest, &position))
    return std::nullopt;
  return position;
}

// Keras names tensors input_1, output_1 and so on, so such a file may mean a name or a position.
// Files that count from 0 mean positions, if they are ONNX's or the model does not count so.
const ValueSpec* SpecOfFile(const Path& file, const std::vector<ValueSpec>& specs,
                            absl::string_view prefix) {
  const Path first = Path(file).replace_filename(absl::StrCat(prefix, "_0")) += file.extension();
  const bool numbered =
      Exists(first) && (file.extension() == ".pb" || SpecByName(first.stem(), specs) == nullptr);
  const ValueSpec* named = SpecByName(file.stem(), specs);
  const std::optional<size_t> position = PositionIn(file.stem(), prefix);
  if (!position || (named != nullptr && !numbered)) return named;
  return *position < specs.size() ? &specs[*position] : nullptr;
}

// Its files, and those in the subfolders that people keep inputs and outputs in.
std::vector<Path> FilesOfCase(const Path& folder) {
  std::vector<Path> files;
  for (const char* part : {"", "input", "inputs", "output", "outputs", "expected"}) {
    std::ranges::copy_if(EntriesOf(folder / part), std::back_inserter(files), IsValueFile);
  }
  return files;
}

bool IsCaseFolder(const Path& path, const Interface& interface) {
  // One with only its references is a broken case, to be reported and not passed over.
  if (Exists(path / "inputs.npz") || Exists(path / "expected.npz") || Exists(path / "output_0.pb"))
    return true;
  if (interface.has_state() && IsFolder(FolderOfStep(path, 0))) return true;
  const std::vector<Path> files = FilesOfCase(path);
  const auto is_input = [&](const Path& file) {
    return SpecOfFile(file, interface.inputs, "input") != nullptr;
  };
  // More numbered inputs than the model has are a flat folder of samples.
  const auto is_surplus = [&](const Path& file) {
    return PositionIn(file.stem(), "input") && !is_input(file) && file.extension() != ".pb";
  };
  return std::ranges::none_of(files, is_surplus) && std::ranges::any_of(files, is_input);
}

void AddFilesBelow(const Path& path, int depth, std::vector<Path>& files) {
  constexpr int kMaxDepth = 4;  // A link may lead in a circle.
  if (!IsFolder(path) || depth == kMaxDepth) {
    files.push_back(path);
    return;
  }
  for (const Path& entry : EntriesOf(path)) AddFilesBelow(entry, depth + 1, files);
}

// How surely a file is a sample, from 0 for not at all. Only the surest kind in a folder is taken.
int RankAsSample(const Path& file, const Path& root) {
  const FileKind kind = KindOfFile(file);
  const Path folders = file.lexically_relative(root).parent_path();
  const bool is_annotation = std::ranges::any_of(folders, [](const Path& folder) {
    return IsOneOf(absl::AsciiStrToLower(folder.string()), {"annotations", "labels", "masks"});
  });
  if (kind == FileKind::kUnknown || is_annotation) return 0;
  if (kind == FileKind::kText) return folders.empty() ? 2 : 1;
  return folders.empty() || kind == FileKind::kPicture ? 4 : 3;
}

void SortOutSamples(const std::vector<Path>& files, FoundCases& found) {
  int best = 1;
  for (const Path& file : files) best = std::max(best, RankAsSample(file, found.root));
  for (const Path& file : files) {
    std::vector<Path>& list =
        RankAsSample(file, found.root) == best ? found.paths : found.passed_over;
    list.push_back(file);
  }
}

// np.savez names arrays that were given without keywords arr_0, arr_1 and so on.
absl::StatusOr<NamedValues> ReadArrays(const Path& path, const std::vector<ValueSpec>& specs) {
  SEAM_ASSIGN_OR_RETURN(NamedValues arrays, ReadNpz(path));
  for (NamedValue& array : arrays) {
    const size_t position = PositionIn(array.name, "arr").value_or(specs.size());
    if (const ValueSpec* spec = SpecByName(array.name, specs)) {
      array.name = spec->name;
    } else if (position < specs.size()) {
      array.name = specs[position].name;
    }
  }
  return arrays;
}

absl::Status ReadLooseFiles(const Path& folder, const Interface& interface, Case& found) {
  std::vector<Geometry> pictures;
  for (const Path& file : FilesOfCase(folder)) {
    const ValueSpec* input = SpecOfFile(file, interface.inputs, "input");
    const ValueSpec* known =
        input != nullptr ? input : SpecOfFile(file, interface.outputs, "output");
    const ValueSpec spec =
        known != nullptr ? *known : ValueSpec{.name = file.stem(), .any_rank = true};
    SEAM_ASSIGN_OR_RETURN(Value value, ReadValueFile(file, spec, &pictures));
    NamedValues& values = input != nullptr ? found.inputs : found.references;
    values.push_back({spec.name, std::move(value)});
  }
  AddGeometry(pictures, interface, found.inputs);
  return absl::OkStatus();
}

absl::Status ReadCaseFiles(const Path& path, const Interface& interface, Case& found) {
  if (IsFolder(path) && !Exists(path / "inputs.npz") && !Exists(path / "expected.npz"))
    return ReadLooseFiles(path, interface, found);
  if (IsFolder(path) || path.extension() == ".npz") {
    SEAM_ASSIGN_OR_RETURN(
        found.inputs, ReadArrays(IsFolder(path) ? path / "inputs.npz" : path, interface.inputs));
    if (!Exists(path / "expected.npz")) return absl::OkStatus();
    SEAM_ASSIGN_OR_RETURN(found.references, ReadArrays(path / "expected.npz", interface.outputs));
    return absl::OkStatus();
  }
  std::vector<ValueSpec> needed = interface.inputs;
  std::erase_if(needed, [&](const ValueSpec& input) {
    return input.default_value || interface.IsSuppliedInSequences(input.name);
  });
  if (needed.size() != 1)
    return InvalidArgument(path.string(), " holds one tensor, but the model takes ",
                           QuotedNames(interface.inputs));
  std::vector<Geometry> pictures;
  SEAM_ASSIGN_OR_RETURN(Value value, ReadValueFile(path, needed.front(), &pictures));
  found.inputs.push_back({needed.front().name, std::move(value)});
  AddGeometry(pictures, interface, found.inputs);
  return absl::OkStatus();
}

// Each step's values get its number as their outermost trip.
absl::Status ReadSteps(const Path& folder, const Interface& interface, Case& found) {
  int64_t step = 0;
  for (; IsFolder(FolderOfStep(folder, step)); ++step) {
    Case one;
    SEAM_RETURN_IF_ERROR(ReadCaseFiles(FolderOfStep(folder, step), interface, one));
    const auto add = [&](NamedValues& from, NamedValues& to) {
      for (auto& [name, value] : from) {
        const absl::string_view plain = WithoutTrips(name);
        to.push_back({NameOnTrip(plain, {&step, 1}) + name.substr(plain.size()), std::move(value)});
      }
    };
    add(one.inputs, found.inputs);
    add(one.references, found.references);
  }
  const auto is_step = [](const Path& entry) {
    return PositionIn(entry.filename(), "step").has_value();
  };
  if (std::ranges::count_if(EntriesOf(folder), is_step) == step) return absl::OkStatus();
  return InvalidArgument(FolderOfStep(folder, step).string(), " is missing");
}

}  // namespace

absl::Status CheckLabel(const reference::Label& label) {
  if (reference::Label::Origin_IsValid(label.origin())) return absl::OkStatus();
  return InvalidArgument("the origin ", static_cast<int>(label.origin()),
                         " is none of ORIGINAL, SNAPSHOT and COMPILED");
}

std::string FileNameOf(absl::string_view tensor) {
  return absl::StrReplaceAll(tensor, {{"/", "_"}, {":", "_"}});
}

std::string FoundCases::NameOf(const Path& found) const {
  if (found == root) return LastPart(found);
  return FileNameOf(found.lexically_relative(root).string());
}

std::string FoundCases::DescribePassedOver() const {
  if (passed_over.empty()) return "";
  std::map<std::string, int> counts;
  for (const Path& file : passed_over)
    ++counts[file.has_extension() ? file.extension().string() : "no extension"];
  return absl::StrCat("Passed over ", passed_over.size(), " files in ", root.string(),
                      " that are not samples (",
                      absl::StrJoin(counts, ", ", absl::PairFormatter(": ")), ")");
}

absl::StatusOr<FoundCases> FindCases(const Path& path, const Interface& interface) {
  FoundCases found{.root = path};
  if (IsFolder(path) ? IsCaseFolder(path, interface) : IsValueFile(path)) {
    found.paths = {path};
    return found;
  }
  SEAM_ASSIGN_OR_RETURN(const std::vector<Path> entries, ListFolder(path));
  std::vector<Path> files;
  for (const Path& entry : entries) {
    if (IsCaseFolder(entry, interface)) {
      found.paths.push_back(entry);
    } else {
      AddFilesBelow(entry, /*depth=*/0, files);
    }
  }
  if (found.paths.empty()) {
    SortOutSamples(files, found);
  } else {
    found.passed_over = std::move(files);
  }
  if (!found.paths.empty()) return found;
  return InvalidArgument(
      path.string(),
      " holds no case: expected folders with inputs.npz, or with a file named after each input");
}

absl::StatusOr<Case> ReadCase(const Path& path, const Interface& interface) {
  Case found;
  SEAM_ASSIGN_OR_RETURN(found.label, ReadLabel(path / kLabelFile));
  const bool has_steps = interface.has_state() && IsFolder(FolderOfStep(path, 0));
  SEAM_RETURN_IF_ERROR(has_steps ? ReadSteps(path, interface, found)
                                 : ReadCaseFiles(path, interface, found));
  for (auto& [name, value] : found.inputs) {
    const ValueSpec* spec = interface.FindInput(name);
    if (spec == nullptr) spec = interface.FindInput(WithoutTrips(name));
    if (spec == nullptr) continue;
    SEAM_ASSIGN_OR_RETURN(value, Annotate(InTypeOf(value, *spec), path.string()));
  }
  return found;
}

absl::Status WriteCase(const Path& folder, Case written) {
  std::erase_if(written.references, [](const NamedValue& named) {
    const auto* tensor = std::get_if<Tensor>(&named.value);
    return tensor == nullptr;
  });
  written.label.set_format_version(kReferenceFormatVersion);
  std::string label;
  google::protobuf::TextFormat::PrintToString(written.label, &label);
  SEAM_RETURN_IF_ERROR(WriteFile(folder / kLabelFile, label));
  SEAM_RETURN_IF_ERROR(WriteNpz(folder / "inputs.npz", written.inputs));
  return WriteNpz(folder / "expected.npz", written.references);
}

bool IsRecordedFile(const Path& file) {
  return IsOneOf(file.filename().string(), {kLabelFile, "inputs.npz", "expected.npz"});
}

bool IsRecordedCase(const Path& folder) { return Exists(folder / kLabelFile); }

}  // namespace seam
