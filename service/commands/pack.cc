#include "runtime/pack/pack.h"

#include <iostream>
#include <utility>

#include "drivers/registry.h"
#include "runtime/pack/graph/model_file.h"
#include "service/commands/commands.h"
#include "service/commands/output.h"
#include "service/commands/plan_view.h"

namespace seam {
namespace {

absl::StatusOr<Packed> PackFile(const PackArguments& arguments, PackOptions options) {
  ASSIGN_OR_RETURN(options.target, FindTarget(arguments.target));
  ASSIGN_OR_RETURN(onnx::ModelProto model, ReadOnnxModel(arguments.model));
  ASSIGN_OR_RETURN(const auto cpu, OpenDevice("cpu", {.cpu_threads_per_call = AvailableCores()}));
  return Annotate(Pack(std::move(model), options, *cpu), arguments.model.string());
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
  ASSIGN_OR_RETURN(const Packed packed, PackFile(arguments, options));
  return ShowPlan(arguments, packed.plan);
}

absl::Status PackCommand(const PackArguments& arguments) {
  RETURN_IF_ERROR(Bundle::CheckReplaceable(arguments.output));
  PackOptions options = arguments.options;
  options.progress = [](absl::string_view stage) { std::cerr << "seam pack: " << stage << '\n'; };
  ASSIGN_OR_RETURN(const Packed packed, PackFile(arguments, options));
  if (arguments.target != "cpu" && !arguments.no_convert) {
    return absl::UnimplementedError(absl::StrCat("this Seam cannot drive the converter for ",
                                                 arguments.target, "; add --no-convert"));
  }
  RETURN_IF_ERROR(packed.bundle.Write(arguments.output));
  options.progress(absl::StrCat("wrote ", arguments.output.string()));
  return ShowPlan(arguments, packed.plan);
}

}  // namespace seam
