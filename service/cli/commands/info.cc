#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "drivers/registry/registry.h"
#include "proto/seam.pb.h"
#include "service/cli/commands/commands.h"
#include "service/cli/commands/output.h"
#include "service/cli/commands/plan_view.h"
#include "service/core/describe.h"
#include "service/grpc/client/client.h"

namespace seam {
namespace {

using Rows = std::vector<std::vector<std::string>>;

std::string OriginalNames(const google::protobuf::RepeatedPtrField<manifest::ValueInfo>& values) {
  return absl::StrJoin(values, ", ", [](std::string* out, const manifest::ValueInfo& value) {
    out->append(value.original_name().empty() ? value.name() : value.original_name());
  });
}

const google::protobuf::RepeatedPtrField<manifest::ValueInfo>& StepOutputs(
    const manifest::Step& step) {
  if (step.has_loop()) return step.loop().outputs();
  if (step.has_scan()) return step.scan().outputs();
  if (step.has_if_()) return step.if_().outputs();
  if (step.has_call()) return step.call().outputs();
  return step.has_device() ? step.device().outputs() : step.cpu().outputs();
}

std::string Remark(const ValueSpec& spec, const Interface& interface) {
  if (interface.IsSuppliedInSequences(spec.name)) return "the server supplies it in a sequence";
  if (interface.IsStateOutput(spec.name)) return "the server keeps it in a sequence";
  if (spec.is_fixed) return "fixed when it was packed, so it may be left out";
  if (spec.range) return absl::StrCat("from ", spec.range->min, " to ", spec.range->max);
  if (spec.image) return "or an image: " + spec.image->ShortDebugString();
  return "";
}

void AddStepRows(const google::protobuf::RepeatedPtrField<manifest::Step>& steps,
                 const std::string& indent, Rows& rows) {
  for (const manifest::Step& step : steps) {
    const manifest::Segment& segment = step.has_device() ? step.device() : step.cpu();
    std::string kind = step.GetDescriptor()->FindFieldByNumber(step.kind_case()) == nullptr
                           ? "?"
                           : step.GetDescriptor()->FindFieldByNumber(step.kind_case())->name();
    if (step.has_call()) absl::StrAppend(&kind, " of ", step.call().callee());
    if (step.has_device())
      absl::StrAppend(&kind, ", ", segment.variants_size(),
                      segment.variants_size() == 1 ? " shape" : " shapes");
    if (step.has_device() && !segment.variants().empty() &&
        segment.variants().rbegin()->accelerated_nodes() > 0) {
      const manifest::Variant& largest = *segment.variants().rbegin();
      absl::StrAppend(&kind, ", ", largest.accelerated_nodes(), " nodes accelerated, ",
                      largest.vendor_cpu_ops_size(), " on the vendor's CPU");
    }
    const std::string outputs = OriginalNames(StepOutputs(step));
    rows.push_back({indent + step.name(), kind, outputs.empty() ? "" : "-> " + outputs});
    for (const manifest::Variant& variant : segment.variants()) {
      const std::string cost =
          DescribeVariant(variant.estimated_microseconds(), variant.vendor_cpu_ops());
      if (!cost.empty())
        rows.push_back(
            {"", "  " + absl::StrJoin(SizesOf(variant), " ", absl::PairFormatter("=")), cost});
    }
    for (const manifest::Body* body :
         {&step.loop().body(), &step.scan().body(), &step.if_().then(), &step.if_().else_()}) {
      AddStepRows(body->steps(), indent + "  ", rows);
    }
  }
}

void PrintBatching(const manifest::Manifest& manifest) {
  PrintLine(manifest.name().empty() ? "\nBatching" : "\nBatching of " + manifest.name());
  for (const manifest::Axis& axis : manifest.axes()) {
    PrintLine(absl::StrCat(
        "  ", axis.name(), ": ",
        axis.buckets().empty() ? "any size" : "buckets " + absl::StrJoin(axis.buckets(), ", ")));
  }
  const manifest::Batching& batching = manifest.batching();
  for (const std::string& reason : batching.reasons()) PrintLine("  " + reason);
  if (!batching.reasons().empty()) return;
  PrintLine(batching.row_axis().empty()
                ? "  no merging"
                : absl::StrCat("  merges along ", batching.row_axis(), ": declared, not proven"));
  for (const manifest::PaddedAxis& padded : batching.padded_axes())
    PrintLine(absl::StrCat("  pads ", padded.axis(), ": declared, not proven"));
}

absl::Status PrintModel(const v1::DescribeResponse::Model& model) {
  const manifest::Manifest& manifest = model.manifest();
  SEAM_ASSIGN_OR_RETURN(const Interface interface, Interface::ParseOuter(manifest));
  PrintLine(absl::StrCat("'", model.name(), "' for ", manifest.target(),
                         model.device().empty() ? "" : ", served on " + model.device()));
  if (manifest.target() != "cpu")
    PrintLine(manifest.toolchain().empty() ? "Not converted by Seam"
                                           : "Converted by " + manifest.toolchain());
  if (!manifest.unchecked().empty()) PrintLine("Unchecked: " + manifest.unchecked());
  for (const auto* specs : {&interface.inputs, &interface.outputs}) {
    PrintLine(specs == &interface.inputs ? "\nInputs" : "\nOutputs");
    Rows rows;
    for (const ValueSpec& spec : *specs)
      rows.push_back({spec.name, spec.ToString(), Remark(spec, interface)});
    PrintTable(rows);
  }
  if (manifest.callees().empty()) PrintBatching(manifest);
  for (const manifest::Manifest& callee : manifest.callees()) PrintBatching(callee);
  PrintLine("\nSteps");
  Rows steps;
  AddStepRows(manifest.steps(), "", steps);
  for (const manifest::Manifest& callee : manifest.callees()) {
    steps.push_back({callee.name() + ":", "", ""});
    AddStepRows(callee.steps(), "  ", steps);
  }
  AddStepRows(manifest.post().steps(), "", steps);
  PrintTable(steps);
  return absl::OkStatus();
}

void PrintOverview(const v1::DescribeResponse& description) {
  Rows devices;
  for (const auto& device : description.devices()) {
    devices.push_back({device.name(), device.description()});
    if (!device.pack_flags().empty()) devices.push_back({"", "pack with " + device.pack_flags()});
  }
  PrintLine(description.machine());
  PrintLine("\nDevices");
  PrintTable(devices);
  Rows models;
  for (const auto& model : description.models())
    models.push_back({model.name(), "on " + model.device()});
  if (!models.empty()) PrintLine("\nModels");
  PrintTable(models);
}

absl::Status PrintOperators(const std::string& name) {
  SEAM_ASSIGN_OR_RETURN(const Target* target, FindTarget(name));
  if (target->is_cpu()) PrintLine("Every operator that ONNX Runtime has");
  std::map<std::string, std::string> limits;
  for (const OpSupport& line : target->operators) {
    // An operator's last line is its most lenient.
    for (const absl::string_view op : absl::StrSplit(line.ops, ' '))
      limits[std::string(op)] = std::string(line.limit);
  }
  Rows rows;
  for (const auto& [op, limit] : limits) rows.push_back({op, limit});
  PrintTable(rows, "");
  return absl::OkStatus();
}

absl::StatusOr<v1::DescribeResponse> DescribeRemotely(const InfoArguments& arguments) {
  SEAM_ASSIGN_OR_RETURN(
      const Client client,
      Client::Connect(arguments.server, arguments.credentials, arguments.timeout));
  return client.Describe(arguments.model);
}

absl::StatusOr<v1::DescribeResponse> DescribeLocally(const InfoArguments& arguments) {
  v1::DescribeResponse description;
  description.set_machine(DescribeMachine());
  if (arguments.model.empty()) {
    for (const Driver& driver : AllDrivers()) {
      const auto device = OpenDevice(driver.device, {});
      *description.add_devices() = DescribeDevice(
          device.ok() ? (*device)->info()
                      : DeviceInfo{driver.device,
                                   absl::StrCat("not available: ", device.status().message())});
    }
    return description;
  }
  SEAM_ASSIGN_OR_RETURN(const auto engine, Engine::Create(arguments.engine));
  SEAM_ASSIGN_OR_RETURN(const Bundle bundle, engine->OpenBundle(arguments.model));
  v1::DescribeResponse::Model& model = *description.add_models();
  model.set_name(ModelName(arguments.model));
  *model.mutable_manifest() = bundle.manifest();
  return description;
}

}  // namespace

absl::Status InfoCommand(const InfoArguments& arguments) {
  if (!arguments.target.empty()) return PrintOperators(arguments.target);
  SEAM_ASSIGN_OR_RETURN(const v1::DescribeResponse description, arguments.server.empty()
                                                                    ? DescribeLocally(arguments)
                                                                    : DescribeRemotely(arguments));
  if (arguments.json) return PrintJson(description);
  if (!arguments.model.empty()) return PrintModel(description.models(0));
  PrintOverview(description);
  return absl::OkStatus();
}

}  // namespace seam
