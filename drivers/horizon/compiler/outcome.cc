#include "drivers/horizon/compiler/outcome.h"

#include <algorithm>
#include <map>
#include <span>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "drivers/horizon/common/horizon_bin.pb.h"
#include "drivers/horizon/common/log_patterns.h"
#include "re2/re2.h"
#include "runtime/converter/log_pattern.h"
#include "runtime/graph/ir/graph.h"

namespace seam {
namespace {

// In the log of a conversion that succeeded.
constexpr LogPattern kMiscompiled[] = {
    // For an X3, a large average pool is split into stages, and its input gets its result's scale.
    {R"((\S+)_split_id_0\s+BPU\s+\S+\s+HzQuantizedAveragePool)",
     "the converter would clip its input to the range of its result"},
    {R"(input0 of Node\(name:(\S+), type:GlobalAveragePool\) does not support data type: int16)",
     "among int16 nodes it compiles to code that the vendor's runtime aborts on"},
};

using TableRow = std::map<std::string, std::string>;  // By the header's words.

// hb_compile draws its tables with pipes. Gives the rows of those that have these columns.
std::vector<TableRow> RowsOfTables(absl::string_view log, const std::vector<std::string>& columns) {
  std::vector<TableRow> rows;
  std::vector<std::string> header;
  for (const absl::string_view line : absl::StrSplit(log, '\n')) {
    std::vector<std::string> cells = absl::StrSplit(line, '|');
    if (cells.size() == 1 && absl::StrContains(line, "+-")) continue;
    for (std::string& cell : cells) absl::StripAsciiWhitespace(&cell);
    const auto is_cell = [&](const std::string& word) {
      return absl::c_linear_search(cells, word);
    };
    if (std::ranges::all_of(columns, is_cell)) {
      header = std::move(cells);
    } else if (cells.size() == header.size()) {
      TableRow& row = rows.emplace_back();
      for (size_t i = 0; i < cells.size(); ++i) row[header[i]] = cells[i];
    } else {
      header.clear();
    }
  }
  return rows;
}

// A node that was fused into another has neither unit.
void CountNode(const std::string& name, const std::string& unit, const std::string& op,
               conversion::Result& result) {
  if (unit == "BPU") result.set_accelerated_nodes(result.accelerated_nodes() + 1);
  if (unit != "CPU") return;
  result.add_vendor_cpu_ops(op);
  result.add_vendor_cpu_nodes(name);
}

absl::StatusOr<horizon::Bin> ParseBin(const std::string& bytes) {
  horizon::Bin bin;
  if (bin.ParseFromString(bytes) && bin.graphs_size() == 1) return bin;
  return absl::DataLossError("the converter wrote a file that Seam cannot read");
}

// A Pad has its amounts as an input, and a Conv as an attribute.
std::vector<int64_t> PadsOf(const horizon::Bin::Node& node, const horizon::Bin::Graph& graph) {
  for (const horizon::Bin::Constant& constant : graph.constant()) {
    if (node.op_type() != "Pad" || node.input_size() < 2 || constant.name() != node.input(1))
      continue;
    std::vector<int64_t> amounts(constant.int64_data().begin(), constant.int64_data().end());
    amounts.insert(amounts.end(), constant.int32_data().begin(), constant.int32_data().end());
    return amounts;
  }
  const auto pads = std::ranges::find(node.attribute(), "pads", &horizon::Bin::Attribute::name);
  return pads == node.attribute().end() ? std::vector<int64_t>()
                                        : std::vector(pads->ints().begin(), pads->ints().end());
}

// The converter leaves these on the vendor's CPU without a word, and the board then refuses them.
bool LacksCpuKernel(const horizon::Bin::Node& node, const horizon::Bin::Graph& graph) {
  const std::vector<int64_t> pads = PadsOf(node, graph);
  const size_t rank = pads.size() / 2;
  if (node.op_type() == "Pad")
    return rank < 4 || pads[0] != 0 || pads[1] != 0 || pads[rank] != 0 || pads[rank + 1] != 0;
  return IsOneOf(node.op_type(), {"Conv", "ConvTranspose"}) &&
         !std::ranges::equal(std::span(pads).first(rank), std::span(pads).last(rank));
}

// The outputs of the Transposes to NHWC that the converter added.
std::set<std::string> TurnedToNhwc(const horizon::Bin::Graph& built, const Graph& original) {
  constexpr int64_t kToNhwc[] = {0, 2, 3, 1};
  std::set<std::string> values;
  for (const horizon::Bin::Node& node : built.node()) {
    const auto perm = std::ranges::find(node.attribute(), "perm", &horizon::Bin::Attribute::name);
    if (perm != node.attribute().end() && std::ranges::equal(perm->ints(), kToNhwc) &&
        std::ranges::count(original.node(), node.name(), &Node::name) == 0) {
      values.insert(node.output().begin(), node.output().end());
    }
  }
  return values;
}

// For an X3, a value that one reader needs as NHWC may reach a Reshape in that order too, or leave
// the segment in it. That is right only where it takes the place of the graph's own Transpose.
// Gives the Reshapes, and the readers of such an output.
std::vector<std::string> ReadersOfScrambled(const horizon::Bin::Graph& built,
                                            const Graph& original) {
  const std::set<std::string> turned = TurnedToNhwc(built, original);
  std::set<std::string> transposed;
  const auto is_scrambled_output = [&](const std::string& value) {
    return turned.contains(value) && !transposed.contains(value) &&
           std::ranges::count(original.output(), value, &onnx::ValueInfoProto::name) > 0;
  };
  std::vector<std::string> names;
  for (const Node& node : original.node()) {
    if (IsOp(node, {"Transpose"})) transposed.insert(node.output(0));
    if (std::ranges::any_of(node.input(), is_scrambled_output)) names.push_back(node.name());
    if (!IsOp(node, {"Flatten", "Reshape"}) || transposed.contains(node.input(0))) continue;
    const auto kept = std::ranges::find(built.node(), node.name(), &horizon::Bin::Node::name);
    if (kept != built.node().end() && turned.contains(kept->input(0))) names.push_back(node.name());
  }
  return names;
}

}  // namespace

void ReadSuccessLog(const std::string& log, conversion::Result& result) {
  const RE2 placement(R"(^(\S+)\s+(BPU|CPU)\s+(?:id\(\d+\)|--)\s+(\w+))");
  const RE2 estimate(R"(latency = ([\d.]+) us)");
  const RE2 narrowed(R"(the input datatype of node:(\S+) will be set back to int8)");
  for (const absl::string_view line : absl::StrSplit(log, '\n')) {
    std::string name;
    std::string unit;
    std::string op;
    if (RE2::PartialMatch(std::string(line), placement, &name, &unit, &op))
      CountNode(name, unit, op, result);
    if (double time = 0; RE2::PartialMatch(std::string(line), estimate, &time))
      result.set_estimated_microseconds(result.estimated_microseconds() + time);
    if (RE2::PartialMatch(std::string(line), narrowed, &name)) result.add_narrowed_nodes(name);
  }
  for (const TableRow& row : RowsOfTables(log, {"Node", "NodeType", "ON"}))
    CountNode(row.at("Node"), row.at("ON"), row.at("NodeType"), result);
  for (const TableRow& row : RowsOfTables(log, {"TensorName", "Quantized Cosine"})) {
    double cosine = 0;
    if (!absl::SimpleAtod(row.at("Quantized Cosine"), &cosine)) continue;
    if (!result.has_reported_cosine() || cosine < result.reported_cosine())
      result.set_reported_cosine(cosine);
  }
}

bool CalibratedOnStacks(absl::string_view log) {
  return absl::StrContains(log, "Calibration using batch 8") &&
         !absl::StrContains(log, "Reset batch_size=1");
}

std::string EstimateIn(const std::string& report) {
  std::string time;
  if (!RE2::PartialMatch(report, R"re("latency \(us\)":\s*"?([\d.]+))re", &time)) return "";
  return absl::StrCat("From hb_compile's report: latency = ", time, " us\n");
}

void ReadFailureLog(const std::string& log, const onnx::GraphProto& graph,
                    conversion::Result& result) {
  if (absl::StrContains(log, "no node can execute on BPU")) {
    result.set_rejection("the converter would put none of its segment on the BPU");
    for (const Node& node : graph.node()) result.add_rejected_nodes(node.name());
    return;
  }
  BlameNodes(log, kHorizonLogPatterns, graph, result);
}

bool FailedToRemoveNodes(absl::string_view log) {
  return absl::StrContains(log, "delete node failed");
}

bool KeepsShapesOfPorts(const std::string& bin, const ConversionJob& job) {
  const absl::StatusOr<horizon::Bin> parsed = ParseBin(bin);
  if (!parsed.ok()) return true;
  const auto keeps = [](const auto& ports, const auto& values) {
    return std::ranges::all_of(ports, [&](const horizon::Bin::Value& port) {
      const auto value = std::ranges::find(values, port.name(), &onnx::ValueInfoProto::name);
      if (value == values.end()) return true;
      std::vector<int64_t> built(port.type().dim().begin(), port.type().dim().end());
      std::vector<int64_t> wanted;
      for (const auto& dim : value->type().tensor_type().shape().dim())
        wanted.push_back(dim.dim_value());
      // Only the BPU's own rank has a layout that is documented.
      constexpr size_t kRankOfBpu = 4;
      if (built.size() != kRankOfBpu) return built == wanted;
      std::erase(built, 1);
      std::erase(wanted, 1);
      return built == wanted;
    });
  };
  const horizon::Bin::Graph& built = parsed->graphs(0);
  return (job.nv12 || keeps(built.input(), job.graph.graph().input())) &&
         keeps(built.output(), job.graph.graph().output());
}

absl::StatusOr<std::set<std::string>> PermutedInputs(const std::string& bin) {
  SEAM_ASSIGN_OR_RETURN(const horizon::Bin parsed, ParseBin(bin));
  std::set<std::string> inputs;
  for (const auto& notes : parsed.notes()) {
    const auto added = notes.entries().find("ADD_NODES_IN_BUILD");
    for (const auto& node : parsed.graphs(0).node()) {
      if (added != notes.entries().end() && node.op_type() == "Transpose" &&
          ListHas(added->second, node.name()))
        inputs.insert(node.input().begin(), node.input().end());
    }
  }
  return inputs;
}

absl::Status InspectBin(const onnx::GraphProto& graph, conversion::Result& result) {
  SEAM_ASSIGN_OR_RETURN(const horizon::Bin bin, ParseBin(result.file()));
  SEAM_ASSIGN_OR_RETURN(const std::set<std::string> permuted, PermutedInputs(result.file()));
  for (const Node& node : graph.node()) {
    if (std::ranges::none_of(node.input(),
                             [&](const std::string& input) { return permuted.contains(input); }))
      continue;
    result.add_rejected_nodes(node.name());
    result.set_rejection("the converter would permute its input");
  }
  // The log's table lacks the nodes that quantise, and has those that were removed afterwards.
  if (!bin.graphs(0).node().empty()) result.clear_vendor_cpu_ops();
  for (const auto& node : bin.graphs(0).node()) {
    if (node.op_type() != "BPU") result.add_vendor_cpu_ops(node.op_type());
    if (!LacksCpuKernel(node, bin.graphs(0))) continue;
    if (std::ranges::count(graph.node(), node.name(), &Node::name) > 0)
      result.add_rejected_nodes(node.name());
    result.set_rejection("the converter leaves it to a CPU kernel that the board lacks");
  }
  for (const std::string& node : ReadersOfScrambled(bin.graphs(0), graph)) {
    result.add_rejected_nodes(node);
    result.set_rejection("the converter would give it its input in another order");
  }
  for (const Finding& finding : FindPatterns(result.log(), kMiscompiled)) {
    for (const std::string& node : finding.subjects) {
      if (std::ranges::count(graph.node(), node, &Node::name) > 0) result.add_rejected_nodes(node);
    }
    result.set_rejection(finding.pattern->cause);
  }
  if (!result.rejection().empty()) result.clear_file();
  return absl::OkStatus();
}

}  // namespace seam
