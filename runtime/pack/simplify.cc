#include "runtime/pack/simplify.h"

#include <utility>

#include "absl/strings/str_join.h"
#include "runtime/base/status.h"
#include "runtime/graph/batching/open_batch.h"
#include "runtime/graph/batching/states.h"
#include "runtime/graph/expand/expand.h"
#include "runtime/graph/passes/passes.h"

namespace seam {
namespace {

void ListTensors(const Graph& graph, std::vector<std::string>& tensors) {
  ForEachNode(graph, [&](const Node& node) {
    for (const Graph* body : Subgraphs(node)) {
      for (const auto& input : body->input()) tensors.push_back(input.name());
    }
    tensors.insert(tensors.end(), node.output().begin(), node.output().end());
  });
}

// The expansions are written with operators that older opsets lack.
bool CanExpand(const WorkingGraph& working) {
  constexpr int kFirstOpset = 11;
  return !working.target->is_cpu() && working.opset() >= kFirstOpset;
}

std::string MakeFloat(WorkingGraph& working) {
  std::vector<std::string> kinds;
  if (Dequantize(working)) kinds.emplace_back("quantised");
  if (WidenHalfFloats(working)) kinds.emplace_back("in 16-bit floats");
  if (kinds.empty()) return "";
  return absl::StrCat("The file is ", absl::StrJoin(kinds, " and "),
                      ". Seam makes a float32 model of it, which ", working.target->name,
                      " then computes in its own precision");
}

// What a late operator shows of an axis's least size may decide an earlier size, and that the next.
void LearnLeastSizes(WorkingGraph& working) {
  constexpr int kMaxRounds = 4;
  for (int round = 0; round < kMaxRounds; ++round) {
    Analysis analysis = working.Analyze();
    std::erase_if(analysis.least,
                  [&](const auto& entry) { return !analysis.input_axes.contains(entry.first); });
    if (analysis.least == working.analysis_options.least) return;
    working.analysis_options.least = analysis.least;
  }
}

bool Expand(WorkingGraph& working) {
  bool has_expansions = false;
  for (const auto pass : {ExpandOperators, ComputeSizesInIntegers, SimplifyIndexing}) {
    if (!pass(working)) continue;
    has_expansions = true;
    DropDead(working);
    LearnLeastSizes(working);
    RunPasses(kSimplifyingPasses, working);
  }
  return has_expansions;
}

void SimplifyAtItsAxes(const PackOptions& options, SimplifiedModel& simplified) {
  WorkingGraph& working = simplified.working;
  if (!options.oversize_on_cpu)
    working.analysis_options.limits = LargestSizes(simplified.axes.buckets());
  if (!options.target->is_cpu()) LearnLeastSizes(working);
  RunPasses(kSimplifyingPasses, working);
  if (CanExpand(working) && !options.omitted.expansions)
    simplified.has_expansions = Expand(working);
}

}  // namespace

absl::StatusOr<SimplifiedModel> Simplify(onnx::ModelProto model, const PackOptions& options,
                                         Device& cpu) {
  SimplifiedModel simplified{.working = {.model = std::move(model),
                                         .target = options.target,
                                         .analysis_options = {.cpu = &cpu}}};
  WorkingGraph& working = simplified.working;
  if (!options.target->is_cpu())
    working.analysis_options.max_folded_elements = kMaxFoldedForConverter;
  // Normalizing drops some tensors, and brings others out of functions.
  ListTensors(working.graph(), simplified.original_tensors);
  RunPasses(kNormalizingPasses, working);
  ListTensors(working.graph(), simplified.original_tensors);
  SEAM_ASSIGN_OR_RETURN(simplified.fixed_inputs, FixInputs(options.fixed, working));
  if (!options.target->is_cpu()) FixPictureSize(options, working.graph());
  simplified.opened_batch = OpenBatch(options.buckets, working);
  SEAM_ASSIGN_OR_RETURN(simplified.sequences, FindStates(working.graph(), options));
  CorrectMaskLength(simplified.sequences, working.graph());
  SEAM_ASSIGN_OR_RETURN(simplified.axes, Axes::Name(working, options));
  if (CanExpand(working) && !options.omitted.float_weights)
    simplified.made_float = MakeFloat(working);
  const bool differs =
      !options.fixed.empty() || simplified.opened_batch || !simplified.made_float.empty();
  if (options.check && differs)
    simplified.reference = std::make_shared<onnx::ModelProto>(working.model);
  SimplifyAtItsAxes(options, simplified);
  return simplified;
}

SimplifiedModel SimplifyPart(WorkingGraph part, const Buckets& buckets,
                             const PackOptions& options) {
  SimplifiedModel simplified{.working = std::move(part)};
  simplified.axes = Axes::OfPart(simplified.working, buckets);
  SimplifyAtItsAxes(options, simplified);
  return simplified;
}

AxisSizes LargestSizes(const Buckets& buckets) {
  AxisSizes sizes;
  for (const auto& [axis, of_axis] : buckets) sizes[axis] = of_axis.back();
  return sizes;
}

}  // namespace seam
