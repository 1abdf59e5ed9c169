#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "proto/reference.pb.h"
#include "proto/seam.pb.h"
#include "runtime/base/files.h"
#include "runtime/base/status.h"
#include "runtime/bundle/value_names.h"
#include "runtime/bundle/value_spec.h"
#include "runtime/cases/cases.h"
#include "runtime/graph/ir/graph.h"
#include "runtime/graph/options/declare_image.h"
#include "runtime/pack/pack.h"
#include "runtime/tensor/value.h"
#include "service/cli/commands/commands.h"
#include "service/cli/commands/endpoint.h"
#include "service/cli/commands/output.h"
#include "service/core/engine.h"

namespace seam {

namespace {

// "cat.jpg" makes "cat", unless "cat.png" would too.
absl::StatusOr<std::vector<std::string>> NamesOfCases(const FoundCases& samples) {
  std::map<Path, int> stems;
  for (const Path& sample : samples.paths) ++stems[Path(samples.NameOf(sample)).stem()];
  std::vector<std::string> names;
  std::set<std::string> taken;
  for (const Path& sample : samples.paths) {
    const Path whole = samples.NameOf(sample);
    names.push_back(IsFolder(sample) || stems[whole.stem()] > 1 ? whole : whole.stem());
    if (!taken.insert(names.back()).second)
      return InvalidArgument("two samples would make the case '", names.back(), "'; rename ",
                             sample.string());
  }
  return names;
}

bool IsProven(const manifest::PaddedAxis& padded) {
  return padded.basis() == manifest::PaddedAxis::STRUCTURE ||
         padded.basis() == manifest::PaddedAxis::MASKS;
}

bool IsPaddingProven(const manifest::Manifest& manifest) {
  return std::ranges::all_of(manifest.batching().padded_axes(), IsProven) &&
         std::ranges::all_of(manifest.callees(), IsPaddingProven);
}

void DropUnprovenPadding(manifest::Manifest& manifest, std::set<std::string>& unproven) {
  EraseIf(*manifest.mutable_batching()->mutable_padded_axes(),
          [&](const manifest::PaddedAxis& padded) {
            if (!IsProven(padded)) unproven.insert(padded.axis());
            return !IsProven(padded);
          });
  for (manifest::Manifest& callee : *manifest.mutable_callees())
    DropUnprovenPadding(callee, unproven);
}

// Whether a run gives the answers of the model that the bundle was packed from.
bool AnswersAsTheOriginal(const v1::DescribeResponse::Model& model) {
  return model.device() == "cpu" && IsPaddingProven(model.manifest());
}

// Unless a device is named, a bundle that has its graphs runs them in float, without the padding
// that would change its answers.
absl::StatusOr<std::unique_ptr<Endpoint>> OpenToRecord(const RecordArguments& arguments) {
  if (!arguments.server.empty() || !arguments.engine.device.empty() ||
      !Bundle::IsBundle(arguments.model))
    return Endpoint::Open(arguments);
  SEAM_ASSIGN_OR_RETURN(Bundle bundle, Bundle::Open(arguments.model));
  std::set<std::string> unproven;
  DropUnprovenPadding(bundle.manifest(), unproven);
  bool has_graphs = true;
  ForEachStep(bundle.manifest(), [&](manifest::Step& step) {
    if (!step.has_device()) return;
    if (step.device().onnx().empty()) has_graphs = false;
    EraseIf(*step.mutable_device()->mutable_padded_axes(),
            [&](const std::string& axis) { return unproven.contains(axis); });
  });
  if (!has_graphs) return Endpoint::Open(arguments);
  EngineOptions on_cpu = arguments.engine;
  on_cpu.device = "cpu";
  return Endpoint::Open(ModelName(arguments.model), bundle, on_cpu);
}

absl::Status CheckRecordable(const Path& folder) {
  if (!Exists(folder)) return absl::OkStatus();
  SEAM_ASSIGN_OR_RETURN(const std::vector<Path> entries, ListFolder(folder));
  if (std::ranges::all_of(entries, IsRecordedCase)) return absl::OkStatus();
  return absl::AlreadyExistsError(absl::StrCat(
      folder.string(), " holds something other than recorded cases, so it is left alone"));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Endpoint>> OpenOriginal(const std::vector<Path>& models,
                                                       const Path& samples,
                                                       const ImageOptions& image,
                                                       const EngineOptions& engine) {
  SEAM_ASSIGN_OR_RETURN(
      const Packed packed,
      PackFiles({.models = models, .target = "cpu"},
                {.samples = samples, .expose_all = true, .image = image}, /*convert=*/false));
  return Endpoint::Open(ModelName(models.front()), packed.bundle, engine);
}

absl::Status RecordCommand(const RecordArguments& arguments) {
  SEAM_RETURN_IF_ERROR(CheckRecordable(arguments.output));
  const bool original = arguments.server.empty() && Path(arguments.model).extension() == ".onnx";
  if (!original && arguments.image.format)
    return InvalidArgument("--image is for an ONNX file; a bundle has its own");
  SEAM_ASSIGN_OR_RETURN(const auto endpoint,
                        original ? OpenOriginal({arguments.model}, arguments.samples,
                                                arguments.image, arguments.engine)
                                 : OpenToRecord(arguments));
  SEAM_ASSIGN_OR_RETURN(const v1::DescribeResponse::Model model, endpoint->Describe());
  SEAM_ASSIGN_OR_RETURN(const FoundCases found,
                        FindCases(arguments.samples, endpoint->interface()));
  const std::vector<Path>& samples = found.paths;
  SEAM_ASSIGN_OR_RETURN(const std::vector<std::string> names, NamesOfCases(found));
  reference::Label label;
  label.set_origin(arguments.server.empty() && AnswersAsTheOriginal(model)
                       ? reference::Label::ORIGINAL
                       : reference::Label::SNAPSHOT);
  label.set_source(original ? model.runtime()
                            : absl::StrCat("'", model.name(), "' on ", model.runtime()));

  size_t tensors = 0;
  SEAM_RETURN_IF_ERROR(ReplaceAtomically(arguments.output, [&](const Path& folder) -> absl::Status {
    for (size_t i = 0; i < samples.size(); ++i) {
      const Path& path = samples[i];
      PrintProgress(absl::StrCat("recording ", path.string()));
      SEAM_ASSIGN_OR_RETURN(Case sample, ReadCase(path, endpoint->interface()));
      SEAM_ASSIGN_OR_RETURN(sample.references,
                            Annotate(endpoint->Record(sample.inputs), path.string()));
      std::erase_if(sample.references, [&](const NamedValue& value) {
        return arguments.outputs_only &&
               endpoint->interface().FindOutput(WithoutTrips(value.name)) == nullptr;
      });
      tensors += sample.references.size();
      sample.label = label;
      SEAM_RETURN_IF_ERROR(WriteCase(folder / names[i], std::move(sample)));
    }
    return CarryOverFiles(arguments.output, folder, IsRecordedFile).status();
  }));
  PrintLine(absl::StrCat("Wrote ", samples.size(), " cases with ", tensors, " references to ",
                         arguments.output.string(), ", from ", label.source(),
                         label.origin() == reference::Label::SNAPSHOT
                             ? ". They are a snapshot of that device, and not the truth"
                             : ""));
  if (!found.passed_over.empty()) PrintLine(found.DescribePassedOver());
  return absl::OkStatus();
}

}  // namespace seam
