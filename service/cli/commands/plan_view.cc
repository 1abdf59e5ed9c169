#include "service/cli/commands/plan_view.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "runtime/base/process.h"
#include "service/cli/commands/output.h"

namespace seam {
namespace {

using PlanSteps = google::protobuf::RepeatedPtrField<report::Plan::Step>;

// "Conv x37, Relu x17, ...", commonest first.
std::string CountOps(const google::protobuf::RepeatedPtrField<std::string>& ops, size_t most) {
  std::map<std::string, int> counts;
  for (const std::string& op : ops) ++counts[op];
  std::vector<std::pair<std::string, int>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater(), &std::pair<std::string, int>::second);
  std::vector<std::string> parts;
  parts.reserve(sorted.size());
  for (const auto& [op, count] : sorted)
    parts.push_back(count == 1 ? op : absl::StrCat(op, " x", count));
  if (parts.size() > most) {
    parts.resize(most);
    parts.back() = absl::StrCat("and ", sorted.size() - most + 1, " more kinds");
  }
  return absl::StrJoin(parts, ", ");
}

void AddPlanRows(const PlanSteps& steps, const std::string& indent,
                 std::vector<std::vector<std::string>>& rows) {
  for (const report::Plan::Step& step : steps) {
    rows.push_back({absl::StrCat(indent, absl::StrJoin(step.notes(), " "),
                                 step.notes().empty() ? "" : ": ", step.name()),
                    CountOps(step.ops(), 8)});
    AddPlanRows(step.steps(), indent + "  ", rows);
  }
}

// Layers with one operator and reason share an entry.
void PrintLayers(absl::string_view title,
                 const google::protobuf::RepeatedPtrField<report::Plan::Layer>& layers) {
  constexpr size_t kWidth = 100;
  if (!layers.empty()) PrintLine(title);
  std::map<std::string, std::vector<std::string>> groups;
  for (const report::Plan::Layer& layer : layers)
    groups[layer.op().empty() ? layer.reason() : absl::StrCat(layer.op(), ": ", layer.reason())]
        .push_back(layer.name());
  for (const auto& [heading, names] : groups) {
    PrintLine("  " + heading);
    std::string line;
    for (const std::string& name : names) {
      if (!line.empty() && line.size() + name.size() > kWidth) PrintLine(std::exchange(line, ""));
      absl::StrAppend(&line, line.empty() ? "    " : "  ", name);
    }
    PrintLine(line);
  }
}

std::string Percent(double share) {
  // Only all and nothing are shown as such.
  if (share > 0 && share < 0.001) return "under 0.1%";
  if (share > 0.999 && share < 1) return "over 99.9%";
  return absl::StrFormat("%.1f%%", 100 * share);
}

void PrintShares(const report::Plan& plan) {
  if (plan.target() == "cpu") {
    PrintLine("Plan for cpu");
    return;
  }
  const std::string share =
      plan.has_device_share() ? absl::StrCat("the accelerator computes ",
                                             Percent(plan.device_share()), " of the multiply-adds")
                              : "the accelerator's share of the multiply-adds is unknown";
  PrintLine(absl::StrCat("Plan for ", plan.target(), ": ", share, " (", plan.share_basis(), ")"));
  if (!plan.vendor_cpu_ops().empty()) {
    const std::string own =
        plan.has_vendor_cpu_share() ? Percent(plan.vendor_cpu_share()) + " of them, and " : "";
    PrintLine(absl::StrCat("The vendor's CPU kernels compute ", own,
                           "these layers: ", CountOps(plan.vendor_cpu_ops(), 6)));
  }
  if (plan.has_samples_on_device()) {
    PrintLine(absl::StrCat(Percent(plan.samples_on_device()),
                           " of the samples run every device step on the device"));
  }
  for (const std::string& note : plan.notes()) PrintLine(note);
}

void PrintCauses(const report::Plan& plan, int most) {
  if (!plan.causes().empty()) PrintLine("\nWhy layers run on the CPU");
  const auto layers = [](uint32_t count) {
    return absl::StrCat(count, count == 1 ? " layer" : " layers");
  };
  report::Plan::Cause rest;
  for (int i = 0; i < plan.causes_size(); ++i) {
    const report::Plan::Cause& cause = plan.causes(i);
    if (i >= most) {
      rest.set_layers(rest.layers() + cause.layers());
      rest.set_share(rest.share() + cause.share());
      continue;
    }
    std::vector<std::string> costs;
    if (cause.share() > 0) costs.push_back(Percent(cause.share()) + " of the multiply-adds");
    if (cause.layers() > 0) costs.push_back(layers(cause.layers()));
    PrintLine(absl::StrCat("  ", cause.what(), " (", absl::StrJoin(costs, ", "), ")"));
    if (!cause.remedy().empty()) PrintLine("    Remedy: " + cause.remedy());
  }
  if (plan.causes_size() <= most) return;
  PrintLine(absl::StrCat("  and ", plan.causes_size() - most, " more causes (",
                         rest.share() > 0 ? Percent(rest.share()) + ", " : "",
                         layers(rest.layers()), ")"));
}

void CountKinds(const PlanSteps& steps, google::protobuf::RepeatedPtrField<std::string>& kinds) {
  for (const report::Plan::Step& step : steps) {
    *kinds.Add() = step.kind();
    CountKinds(step.steps(), kinds);
  }
}

void PrintSteps(const report::Plan& plan, bool lists_all) {
  constexpr size_t kMostRows = 10;
  std::vector<std::vector<std::string>> rows;
  AddPlanRows(plan.steps(), "", rows);
  PrintLine("\nSteps");
  if (lists_all || rows.size() <= kMostRows) {
    PrintTable(rows);
    return;
  }
  google::protobuf::RepeatedPtrField<std::string> kinds;
  CountKinds(plan.steps(), kinds);
  PrintLine(absl::StrCat("  ", CountOps(kinds, kMostRows), "; --all lists them"));
}

void PrintRewrites(const report::Plan& plan) {
  google::protobuf::RepeatedPtrField<std::string> ops;
  for (const report::Plan::Layer& layer : plan.rewrites()) *ops.Add() = layer.op();
  if (!ops.empty())
    PrintLine(absl::StrCat("\nRewritten\n  ", CountOps(ops, 6), "; --all says how"));
}

std::string DotLabel(absl::string_view text) {
  return absl::StrCat(
      "\"",
      absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}, {"\n", "\\n"}}),
      "\"");
}

const char* ColourOf(const report::Plan::Step& step) {
  if (step.kind() == "device") return "palegreen";
  return step.kind() == "cpu" ? "wheat" : "lightblue";
}

// `makers` maps each value in scope to the box that gives it.
void AddDotSteps(const PlanSteps& steps, std::map<std::string, std::string>& makers,
                 std::string& dot, std::string& edges) {
  for (const report::Plan::Step& step : steps) {
    if (!step.steps().empty())
      absl::StrAppend(&dot, "subgraph cluster_", step.name(), " { style=dashed\n");
    absl::StrAppend(&dot, step.name(), " [fillcolor=", ColourOf(step),
                    " label=", DotLabel(absl::StrCat(step.name(), "\n", CountOps(step.ops(), 4))),
                    "]\n");
    for (const std::string& input : step.inputs()) {
      if (!makers.contains(input)) {
        makers[input] = absl::StrCat("input_", makers.size());
        absl::StrAppend(&dot, makers[input],
                        " [shape=ellipse fillcolor=white label=", DotLabel(input), "]\n");
      }
      absl::StrAppend(
          &edges, makers[input], " -> ", step.name(),
          makers[input].starts_with("input_") ? "\n" : " [label=" + DotLabel(input) + "]\n");
    }
    AddDotSteps(step.steps(), makers, dot, edges);
    if (!step.steps().empty()) absl::StrAppend(&dot, "}\n");
    for (const std::string& output : step.outputs()) makers[output] = step.name();
  }
}

void PrintVariants(const report::Plan& plan) {
  if (plan.variants().empty()) return;
  PrintLine(absl::StrFormat("\nConverted files, which take %.1f MB of the device's memory",
                            plan.device_bytes() / 1e6));
  std::vector<std::vector<std::string>> rows;
  for (const report::Plan::Variant& variant : plan.variants())
    rows.push_back({variant.file(), variant.sizes(),
                    DescribeVariant(variant.estimated_microseconds(), variant.vendor_cpu_ops())});
  PrintTable(rows);
}

}  // namespace

std::string DescribeVariant(double microseconds,
                            const google::protobuf::RepeatedPtrField<std::string>& vendor_cpu_ops) {
  std::vector<std::string> parts;
  if (microseconds > 0)
    parts.push_back(absl::StrFormat("%.0f us by the compiler's estimate", microseconds));
  std::map<std::string, int> counts;
  for (const std::string& op : vendor_cpu_ops) ++counts[op];
  if (!counts.empty())
    parts.push_back("on the vendor's CPU: " +
                    absl::StrJoin(counts, ", ", absl::PairFormatter(" x")));
  return absl::StrJoin(parts, "; ");
}

void PrintPlan(const report::Plan& plan, bool lists_all) {
  constexpr int kMostCauses = 4;
  PrintShares(plan);
  PrintCauses(plan, lists_all ? plan.causes_size() : kMostCauses);
  PrintSteps(plan, lists_all);
  if (lists_all) {
    PrintLayers("\nOn the CPU", plan.fallbacks());
    PrintLayers("\nRewritten", plan.rewrites());
    PrintLayers("\nWidened", plan.widened());
  } else {
    PrintRewrites(plan);
  }
  PrintLine("\nBatching");
  for (const std::string& reason : plan.batching().reasons()) PrintLine("  " + reason);
  if (!plan.inputs().empty()) PrintLine("\nInputs");
  for (const std::string& line : plan.inputs()) PrintLine("  " + line);
  if (!plan.conversion().empty()) PrintLine("\nConversion");
  for (const std::string& line : plan.conversion()) PrintLine("  " + line);
  PrintVariants(plan);
  for (const std::string& warning : plan.warnings()) PrintLine("\n" + warning);
}

absl::Status DrawPlan(const report::Plan& plan, const Path& svg) {
  std::string dot =
      "digraph plan {\nnode [shape=box style=filled fontname=sans]\nedge [fontname=sans "
      "fontsize=10]\n";
  std::string edges;
  std::map<std::string, std::string> makers;
  AddDotSteps(plan.steps(), makers, dot, edges);
  SEAM_ASSIGN_OR_RETURN(const TemporaryFolder scratch, MakeScratchFolder());
  SEAM_RETURN_IF_ERROR(WriteFile(scratch.path() / "plan.dot", absl::StrCat(dot, edges, "}\n")));
  SEAM_ASSIGN_OR_RETURN(const int status,
                        Annotate(RunProgram({"dot", "-Tsvg", "-oplan.svg", "plan.dot"},
                                            scratch.path(), scratch.path() / "log"),
                                 "--svg needs Graphviz"));
  SEAM_ASSIGN_OR_RETURN(const std::string output,
                        ReadFile(scratch.path() / (status == 0 ? "plan.svg" : "log")));
  if (status != 0) return absl::InternalError("Graphviz failed: " + output);
  return ReplaceFile(svg, output);
}

}  // namespace seam
