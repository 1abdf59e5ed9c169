#include "drivers/horizon/outcome.h"

#include <algorithm>
#include <span>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "proto/horizon_bin.pb.h"
#include "re2/re2.h"
#include "runtime/pack/graph/graph.h"

namespace seam {
namespace {

struct LogPattern {
  const char* expression;  // Its group is a node's name, or a list of operators.
  const char* reason;
};

// Only the fatal ones. Much else that looks like an error precedes a fallback or a retry.
constexpr LogPattern kFatalPatterns[] = {
    {R"(The node name is (\S+) and the node type is)", "the converter refuses this use of it"},
    {R"(Name: (\S+) OpType:)", "the converter does not know it"},
    {R"(Not support layer name=(\S+))", "the converter does not support it"},
    {R"(nodes:\['([^']+)')", "the converter does not know its domain"},
    {R"((?i)not find an? implementation for the node (?:of )?([\w./]+))",
     "the converter cannot calibrate it"},
    {R"(HorizonRT not support these cpu operators: ?([\w ]+))",
     "the vendor's runtime has no kernel for it"},
    {R"((\w+) (?:only support 4 dim input|Not support this attribute))",
     "the converter refuses this use of it"},
};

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
  return ListHas("Conv ConvTranspose", node.op_type()) &&
         !std::ranges::equal(std::span(pads).first(rank), std::span(pads).last(rank));
}

}  // namespace

void ReadSuccessLog(const std::string& log, conversion::Result& result) {
  const RE2 placement(R"(^\S+\s+(BPU|CPU)\s+(?:id\(\d+\)|--)\s+(\w+))");

  for (const absl::string_view view : absl::StrSplit(log, '\n')) {
    const std::string line(view);
    std::string word;
    std::string op;

    if (RE2::PartialMatch(line, placement, &word, &op)) {
      word == "BPU" ? result.set_accelerated_nodes(result.accelerated_nodes() + 1)
                    : result.add_vendor_cpu_ops(op);
    }
  }
}

void ReadFailureLog(const std::string& log, const onnx::GraphProto& graph,
                    conversion::Result& result) {
  if (absl::StrContains(log, "no node can execute on BPU")) {
    result.set_rejection("the converter would put none of its segment on the BPU");
    for (const Node& node : graph.node()) result.add_rejected_nodes(node.name());
    return;
  }
  for (const auto& [expression, reason] : kFatalPatterns) {
    std::string blamed;
    if (!RE2::PartialMatch(log, expression, &blamed)) continue;
    for (const Node& node : graph.node()) {
      if (node.name() == blamed || ListHas(blamed, node.op_type()))
        result.add_rejected_nodes(node.name());
    }
    result.set_rejection(reason);
    if (!result.rejected_nodes().empty()) return;
  }
  result.set_rejection("the converter fails on it");
}

absl::StatusOr<std::set<std::string>> PermutedInputs(const std::string& bin) {
  ASSIGN_OR_RETURN(const horizon::Bin parsed, ParseBin(bin));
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
  ASSIGN_OR_RETURN(const horizon::Bin bin, ParseBin(result.file()));
  ASSIGN_OR_RETURN(const std::set<std::string> permuted, PermutedInputs(result.file()));
  for (const Node& node : graph.node()) {
    if (std::ranges::none_of(node.input(),
                             [&](const std::string& input) { return permuted.contains(input); }))
      continue;
    result.add_rejected_nodes(node.name());
    result.set_rejection("the converter would permute its input");
  }
  for (const auto& node : bin.graphs(0).node()) {
    if (!LacksCpuKernel(node, bin.graphs(0))) continue;
    if (std::ranges::count(graph.node(), node.name(), &Node::name) > 0)
      result.add_rejected_nodes(node.name());
    result.set_rejection("the converter leaves it to a CPU kernel that the board lacks");
  }
  // A large average pool is split into stages for an X3, and its input then gets its result's
  // scale.
  const RE2 first_stage(R"((\S+)_split_id_0\s+BPU\s+\S+\s+HzQuantizedAveragePool)");
  re2::StringPiece log(result.log());
  for (std::string pool; RE2::FindAndConsume(&log, first_stage, &pool);) {
    if (std::ranges::count(graph.node(), pool, &Node::name) > 0) result.add_rejected_nodes(pool);
    result.set_rejection("the converter would clip its input to the range of its result");
  }
  if (!result.rejection().empty()) result.clear_file();
  return absl::OkStatus();
}

}  // namespace seam
