#include "runtime/pack/quantize/prepare.h"

#include <map>
#include <utility>

#include "runtime/base/status.h"
#include "runtime/converter/wide_values.h"
#include "runtime/graph/partition/schedule.h"
#include "runtime/pack/quantize/narrow_ranges.h"
#include "runtime/pack/quantize/offset_truncation.h"
#include "runtime/pack/quantize/restore_means.h"
#include "runtime/pack/quantize/rewrites.h"

namespace seam {
namespace {

void ReplaceConstants(std::vector<RoundedLayer> layers, Graph& graph) {
  std::map<std::string, onnx::TensorProto*> constants;
  for (onnx::TensorProto& constant : *graph.mutable_initializer())
    constants[constant.name()] = &constant;
  for (RoundedLayer& layer : layers) {
    for (onnx::TensorProto& constant : layer.constants) {
      onnx::TensorProto& exact = *constants.at(constant.name());
      exact = std::move(constant);
    }
  }
}

// A node that was added computes in its owner's precision.
Precisions PrecisionsOfNodes(const Graph& graph, const Precisions& given) {
  Precisions precisions;
  for (const Node& node : graph.node()) {
    const auto own = given.find(OwnerOf(node.name()));
    if (own == given.end()) continue;
    if (own->first == node.name() || !OnlyMovesData(node)) precisions[node.name()] = own->second;
  }
  return precisions;
}

std::set<std::string> NodesIn(const Precisions& precisions, NodePrecision wanted) {
  std::set<std::string> nodes;
  for (const auto& [node, precision] : precisions) {
    if (precision == wanted) nodes.insert(node);
  }
  return nodes;
}

absl::Status ChooseRanges(WorkingGraph& working, std::span<const NamedValues> samples,
                          const std::set<std::string>& wide, const std::set<std::string>& fixed) {
  SegmentEditor whole(working, fixed);
  SEAM_ASSIGN_OR_RETURN(const ConvolutionMeans means, MeasureMeans(whole, samples));
  SEAM_RETURN_IF_ERROR(NarrowRanges(whole, samples, wide));
  whole.Finish();
  SegmentEditor narrowed(working, fixed);
  SEAM_RETURN_IF_ERROR(RestoreMeans(narrowed, samples, wide, means));
  narrowed.Finish();
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<RoundedLayer>> PrepareForRounding(WorkingGraph& working,
                                                             std::span<const NamedValues> samples,
                                                             const Precisions& precisions) {
  const std::set<std::string> fixed = NodesIn(precisions, NodePrecision::kFloat32);
  for (const auto rewrite : {RespellActivations, FoldIntoProducers}) {
    SegmentEditor editor(working, fixed);
    rewrite(editor);
    editor.Finish();
  }
  SegmentEditor folding(working, fixed);
  SEAM_RETURN_IF_ERROR(FoldIntoReaders(folding, samples));
  folding.Finish();
  // A widened reader gains nothing from magnified channels, and larger weights coarsen an int16
  // sum.
  std::set<std::string> widened = NodesIn(precisions, NodePrecision::kInt16);
  widened.insert(fixed.begin(), fixed.end());
  SegmentEditor equalizing(working, widened);
  SEAM_RETURN_IF_ERROR(EqualizeChannels(equalizing, samples));
  equalizing.Finish();
  SegmentEditor editor(working, fixed);
  SEAM_ASSIGN_OR_RETURN(std::vector<RoundedLayer> rounded, RoundWeights(editor, samples));
  editor.Finish();
  return rounded;
}

absl::Status PrepareJob(ConversionJob& job, ConverterSettings& settings, const Converter& converter,
                        Device& cpu) {
  Precisions& precisions = settings.precisions;
  const std::set<std::string> in_float = NodesIn(precisions, NodePrecision::kFloat32);
  WorkingGraph working{.model = std::move(job.graph), .analysis_options = {.cpu = &cpu}};
  SEAM_ASSIGN_OR_RETURN(std::vector<RoundedLayer> rounded,
                        PrepareForRounding(working, job.calibration, precisions));
  std::erase_if(rounded, [&](const RoundedLayer& layer) { return in_float.contains(layer.node); });
  ReplaceConstants(std::move(rounded), working.graph());
  std::vector rewrites = {SplitProjections, MergeTransposes};
  if (converter.CutsChannelsFastest()) rewrites.push_back(CutHeadsFromChannels);
  for (const auto rewrite : rewrites) {
    SegmentEditor editor(working, in_float);
    rewrite(editor);
    editor.Finish();
  }
  precisions = PrecisionsOfNodes(working.graph(), precisions);
  const std::set<std::string> wide = WideValues(working.graph(), precisions);
  if (converter.TakesRangesFromClips(settings))
    SEAM_RETURN_IF_ERROR(ChooseRanges(working, job.calibration, wide, in_float));
  if (const double steps = converter.TruncationOfInt16(); steps != 0 && !wide.empty()) {
    SegmentEditor editor(working, in_float);
    SEAM_RETURN_IF_ERROR(OffsetTruncation(editor, job.calibration, wide, steps));
    editor.Finish();
  }
  job.graph = std::move(working.model);
  return absl::OkStatus();
}

void RestoreNodeNames(conversion::Result& result) {
  for (auto* nodes : {result.mutable_rejected_nodes(), result.mutable_suspect_nodes(),
                      result.mutable_narrowed_nodes(), result.mutable_vendor_cpu_nodes()}) {
    for (std::string& node : *nodes) node = OwnerOf(node);
  }
}

}  // namespace seam
