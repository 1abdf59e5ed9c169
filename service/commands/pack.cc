#include "runtime/pack/pack.h"

#include <iostream>
#include <string>
#include <utility>

#include "drivers/registry.h"
#include "runtime/pack/graph/model_file.h"
#include "service/commands/commands.h"
#include "service/commands/output.h"
#include "service/commands/plan_view.h"

namespace seam {
namespace {

absl::StatusOr<Packed> PackFile(const PackArguments& arguments, PackOptions options, bool convert) {
  ASSIGN_OR_RETURN(const Target* known, FindTarget(arguments.target));
  Target target = *known;
  for (const std::string& op : arguments.tried) {
    if (!known->is_cpu()) target.operators.insert(target.operators.begin(), {.ops = op});
  }
  options.target = &target;
  const Path& path = arguments.models.front();
  if (const Driver* driver = DriverOfFile(ConvertedFile::Parse(path).path)) {
    if (driver->device != options.target->device)
      return InvalidArgument(path.string(), " is not a file for ", arguments.target);
    ASSIGN_OR_RETURN(const auto device,
                     Annotate(OpenDevice(driver->device, {}),
                              "wrapping reads the file's shapes, so run it on the board"));
    return Wrap(arguments.models, arguments.wrapping, options.target->name, *device);
  }
  if (arguments.models.size() > 1 || !arguments.wrapping.empty()) {
    return InvalidArgument(
        "several files, --rows, --pad-axis and --pad-value are for a vendor's converted files; of "
        "an ONNX file Seam works that out");
  }
  ASSIGN_OR_RETURN(onnx::ModelProto model, ReadOnnxModel(path));
  ASSIGN_OR_RETURN(const auto cpu, OpenDevice("cpu", {.cpu_threads_per_call = AvailableCores()}));
  return Annotate(convert && !options.target->is_cpu()
                      ? PackAndConvert(model, options, arguments.conversion, *cpu)
                      : Pack(std::move(model), options, *cpu),
                  path.string());
}

absl::Status ShowPlan(const PackArguments& arguments, const report::Plan& plan) {
  if (!arguments.svg.empty()) RETURN_IF_ERROR(DrawPlan(plan, arguments.svg));
  if (arguments.json) return PrintJson(plan);
  PrintPlan(plan);
  return absl::OkStatus();
}

}  // namespace

absl::Status PlanCommand(const PackArguments& arguments) {
  PackOptions options = arguments.options;
  options.check = false;
  options.tolerate_missing_buckets = true;
  ASSIGN_OR_RETURN(const Packed packed, PackFile(arguments, options, /*convert=*/false));
  return ShowPlan(arguments, packed.plan);
}

absl::Status PackCommand(const PackArguments& arguments) {
  RETURN_IF_ERROR(Bundle::CheckReplaceable(arguments.output));
  PackOptions options = arguments.options;
  options.progress = [](absl::string_view stage) {
    std::cerr << absl::StrCat("seam pack: ", stage, "\n");
  };
  ASSIGN_OR_RETURN(const Packed packed, PackFile(arguments, options, !arguments.no_convert));
  RETURN_IF_ERROR(packed.bundle.Write(arguments.output));
  options.progress(absl::StrCat("wrote ", arguments.output.string()));
  return ShowPlan(arguments, packed.plan);
}

}  // namespace seam
