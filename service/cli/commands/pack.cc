#include "runtime/pack/pack.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "drivers/registry/registry.h"
#include "runtime/base/machine.h"
#include "runtime/bundle/labels.h"
#include "runtime/graph/generate/generate.h"
#include "runtime/graph/ir/model_file.h"
#include "runtime/pack/append_post.h"
#include "runtime/pack/merge_exports.h"
#include "service/cli/commands/commands.h"
#include "service/cli/commands/output.h"
#include "service/cli/commands/plan_view.h"

namespace seam {
namespace {

absl::StatusOr<Packed> WrapFiles(const PackArguments& arguments, const PackOptions& options,
                                 const Driver& driver) {
  if (driver.device != options.target->device)
    return InvalidArgument(arguments.models.front().string(), " is not a file for ",
                           arguments.target, driver.advice);
  if (arguments.generates || !options.states.empty())
    return InvalidArgument("--generate and --state need the ONNX model, not its converted file");
  SEAM_ASSIGN_OR_RETURN(const auto device,
                        Annotate(OpenDevice(driver.device, {}),
                                 "wrapping reads the file's shapes, so run it on the board"));
  SEAM_ASSIGN_OR_RETURN(Packed packed,
                        Wrap(arguments.models, arguments.wrapping, options.target->name, *device));
  SEAM_RETURN_IF_ERROR(DeclareImage(options.image, packed.bundle.manifest()));
  return packed;
}

bool IsConfig(const Path& path) {
  return path.extension() == ".yaml" || path.extension() == ".yml";
}

absl::Status RefuseBareWeights(const Path& path) {
  for (const Driver& driver : AllDrivers()) {
    if (std::ranges::count(driver.weight_extensions, path.extension().string()) > 0)
      return InvalidArgument(path.string(), " holds only weights", driver.advice);
  }
  return absl::OkStatus();
}

// The command line offers every driver's options, and a converter gets only its own driver's.
absl::StatusOr<ConvertOptions> OptionsForDriver(ConvertOptions conversion, const Target& target) {
  const std::vector<DriverOption>& own = DriverOf(target).options;
  std::map<std::string, std::string>& given = conversion.settings.driver_options;
  for (const Driver& driver : AllDrivers()) {
    for (const DriverOption& option : driver.options) {
      if (!given.contains(option.name) ||
          std::ranges::count(own, option.name, &DriverOption::name) > 0)
        continue;
      // Without what a file describes, the bundle would be another model.
      if (option.is_text_file)
        return InvalidArgument("--", option.name, " is for ", driver.device, " targets");
      given.erase(option.name);
    }
  }
  return conversion;
}

bool ReadsImageOf(const onnx::ModelProto& post, const onnx::ModelProto& model) {
  return std::ranges::any_of(model.graph().input(), [&](const onnx::ValueInfoProto& input) {
    return input.type().tensor_type().shape().dim_size() == 4 &&
           std::ranges::count(post.graph().input(), input.name(), &onnx::ValueInfoProto::name) > 0;
  });
}

absl::StatusOr<Packed> PackModel(onnx::ModelProto model, const PackArguments& arguments,
                                 const PackOptions& options,
                                 const std::optional<onnx::ModelProto>& post, bool convert,
                                 Device& cpu) {
  const std::string file = arguments.models.front().string();
  if (!convert || options.target->is_cpu())
    return Annotate(Pack(std::move(model), options, cpu), file);
  SEAM_ASSIGN_OR_RETURN(ConvertOptions conversion,
                        OptionsForDriver(arguments.conversion, *options.target));
  if (post && ReadsImageOf(*post, model)) conversion.allows_nv12 = false;
  return Annotate(PackAndConvert(model, options, conversion, cpu), file);
}

absl::StatusOr<Packed> PackGenerator(const PackArguments& arguments, PackOptions options,
                                     bool convert, Device& cpu) {
  const Path& folder = arguments.models.front();
  if (arguments.models.size() > 1) return InvalidArgument("--generate takes one folder");
  SEAM_ASSIGN_OR_RETURN(Generator generator,
                        Annotate(BuildGenerator(folder, options), folder.string()));
  SEAM_ASSIGN_OR_RETURN(Packed packed, PackModel(std::move(generator.model), arguments, options,
                                                 std::nullopt, convert, cpu));
  if (!generator.unapplied_settings.empty()) {
    packed.plan.add_warnings(
        absl::StrCat("These settings of generation_config.json are not applied: ",
                     absl::StrJoin(generator.unapplied_settings, ", ")));
  }
  return packed;
}

absl::StatusOr<Packed> PackOnnx(const PackArguments& arguments, const PackOptions& options,
                                const std::optional<onnx::ModelProto>& post, bool convert,
                                Device& cpu) {
  if (!arguments.wrapping.empty())
    return InvalidArgument(
        "--rows, --pad-axis and --pad-value are for a vendor's converted files; of an ONNX file "
        "Seam works that out");
  if (arguments.generates) return PackGenerator(arguments, options, convert, cpu);
  std::vector<onnx::ModelProto> exports;
  for (const Path& path : arguments.models) {
    if (IsFolder(path))
      return InvalidArgument(path.string(), " is a folder; name an ONNX file, or add --generate");
    SEAM_RETURN_IF_ERROR(RefuseBareWeights(path));
    SEAM_ASSIGN_OR_RETURN(exports.emplace_back(), ReadOnnxModel(path));
  }
  SEAM_ASSIGN_OR_RETURN(onnx::ModelProto model, MergeExports(std::move(exports), cpu));
  return PackModel(std::move(model), arguments, options, post, convert, cpu);
}

absl::Status AddLabels(const Path& file, manifest::Manifest& manifest) {
  SEAM_ASSIGN_OR_RETURN(const std::vector<std::string> labels, ReadLabels(file));
  SEAM_ASSIGN_OR_RETURN(const Interface interface, Interface::ParseOuter(manifest));
  if (interface.outputs.empty()) return InvalidArgument("the model has no output to label");
  const ValueSpec& output = interface.outputs.front();
  const Shape shape = output.StaticShape();
  if (std::ranges::count(shape, std::ssize(labels)) == 0 && (shape.empty() || shape.back() >= 0)) {
    return InvalidArgument(file.string(), " has ", labels.size(), " lines, but '", output.name,
                           "' is ", output.ToString());
  }
  return SetLabels(output.name, labels, manifest);
}

// A wrong normalisation gives plausible wrong answers, so the plan shows the one that holds.
std::string DescribePreprocessing(const std::string& input, const manifest::Image& image) {
  std::vector<float> deviations;
  for (const float scale : image.scale()) deviations.push_back(1 / scale);
  const std::string start =
      absl::StrCat("'", input, "' takes images as ",
                   absl::AsciiStrToLower(manifest::Image::Format_Name(image.format())), " at ",
                   image.width(), "x", image.height(), " (",
                   absl::AsciiStrToLower(manifest::Image::Fit_Name(image.fit())), ")");
  if (image.mean().empty() && deviations.empty())
    return start +
           ", with pixels left at 0 to 255. If the model wants other values, give --mean and --std";
  return absl::StrCat(start, ", as (pixel - ",
                      image.mean().empty() ? "0" : absl::StrJoin(image.mean(), ","), ") / ",
                      deviations.empty() ? "1" : absl::StrJoin(deviations, ","));
}

absl::Status ShowPlan(const PackArguments& arguments, const report::Plan& plan) {
  if (!arguments.svg.empty()) SEAM_RETURN_IF_ERROR(DrawPlan(plan, arguments.svg));
  if (arguments.json) return PrintJson(plan);
  PrintPlan(plan, arguments.lists_all);
  return absl::OkStatus();
}

// The flags go before the file.
absl::StatusOr<Packed> PackByConfig(PackArguments arguments, PackOptions options, bool convert) {
  const Path file = arguments.models.front();
  const Driver& driver = *std::ranges::find_if(
      AllDrivers(), [](const Driver& one) { return one.read_config != nullptr; });
  SEAM_ASSIGN_OR_RETURN(const TemporaryFolder samples, MakeScratchFolder());
  SEAM_ASSIGN_OR_RETURN(VendorConfig config,
                        Annotate(driver.read_config(file, samples.path()), file.string()));
  if (IsConfig(config.model)) return InvalidArgument(file.string(), " names no ONNX file");
  arguments.models.front() = config.model;
  if (arguments.target.empty()) arguments.target = config.target;
  if (options.samples.empty()) options.samples = config.options.samples;
  if (!options.image.format) options.image = config.options.image;
  options.fixed.merge(config.options.fixed);
  arguments.conversion.settings.precisions.merge(config.settings.precisions);
  arguments.conversion.settings.tool_options.merge(config.settings.tool_options);
  if (!config.takes_nv12) arguments.conversion.allows_nv12 = false;
  SEAM_ASSIGN_OR_RETURN(Packed packed, PackFiles(arguments, std::move(options), convert));
  if (!config.dropped_keys.empty()) {
    packed.plan.add_warnings(
        absl::StrCat("These keys of ", file.filename().string(),
                     " are not carried over: ", absl::StrJoin(config.dropped_keys, ", ")));
  }
  return packed;
}

absl::Status DeclareOutputKinds(const PackOptions& options, manifest::Manifest& manifest) {
  SEAM_ASSIGN_OR_RETURN(const Interface inner, Interface::Parse(manifest));
  SEAM_ASSIGN_OR_RETURN(const Interface outer, Interface::ParseOuter(manifest));
  for (const auto& [name, kind] : options.output_kinds) {
    if (std::ranges::count(inner.outputs, name, &ValueSpec::name) +
            std::ranges::count(outer.outputs, name, &ValueSpec::name) ==
        0)
      return InvalidArgument("--output-kind ", name, ": the model gives ",
                             QuotedNames(outer.outputs));
    (*manifest.mutable_output_kinds())[name] = kind;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Packed> PackFiles(const PackArguments& arguments, PackOptions options,
                                 bool convert) {
  if (IsConfig(arguments.models.front()))
    return PackByConfig(arguments, std::move(options), convert);
  if (arguments.target.empty()) return InvalidArgument("--target is required");
  SEAM_ASSIGN_OR_RETURN(const Target* known, FindTarget(arguments.target));
  Target target = *known;
  if (!known->is_cpu()) {
    for (const std::string& op : arguments.tried)
      target.operators.insert(target.operators.begin(), {.ops = op, .any_attributes = true});
  }
  options.target = &target;
  SEAM_ASSIGN_OR_RETURN(const auto cpu,
                        OpenDevice("cpu", {.cpu_threads_per_call = AvailableCores()}));
  std::optional<onnx::ModelProto> post;
  if (!arguments.post.empty()) {
    SEAM_ASSIGN_OR_RETURN(post, ReadOnnxModel(arguments.post));
  }
  const Driver* driver = DriverOfFile(ConvertedFile::Parse(arguments.models.front()).path);
  SEAM_ASSIGN_OR_RETURN(Packed packed, driver != nullptr
                                           ? WrapFiles(arguments, options, *driver)
                                           : PackOnnx(arguments, options, post, convert, *cpu));
  if (post)
    SEAM_RETURN_IF_ERROR(
        Annotate(AppendPost(*std::move(post), *cpu, packed), arguments.post.string()));
  SEAM_RETURN_IF_ERROR(DeclareOutputKinds(options, packed.bundle.manifest()));
  if (!arguments.labels.empty())
    SEAM_RETURN_IF_ERROR(AddLabels(arguments.labels, packed.bundle.manifest()));
  for (const manifest::ValueInfo& input : packed.bundle.manifest().inputs()) {
    if (input.has_image())
      packed.plan.add_inputs(DescribePreprocessing(input.name(), input.image()));
  }
  return packed;
}

absl::Status PlanCommand(const PackArguments& arguments) {
  PackOptions options = arguments.options;
  options.check = false;
  options.tolerate_missing_buckets = true;
  SEAM_ASSIGN_OR_RETURN(const Packed packed, PackFiles(arguments, options, /*convert=*/false));
  return ShowPlan(arguments, packed.plan);
}

absl::Status PackCommand(const PackArguments& arguments) {
  SEAM_RETURN_IF_ERROR(Bundle::CheckReplaceable(arguments.output));
  PackOptions options = arguments.options;
  options.progress = PrintProgress;
  SEAM_ASSIGN_OR_RETURN(const Packed packed, PackFiles(arguments, options, !arguments.no_convert));
  SEAM_RETURN_IF_ERROR(packed.bundle.Write(arguments.output));
  options.progress(absl::StrCat("wrote ", arguments.output.string()));
  return ShowPlan(arguments, packed.plan);
}

}  // namespace seam
