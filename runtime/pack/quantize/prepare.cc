#include "runtime/pack/quantize/prepare.h"

#include <map>
#include <utility>

#include "runtime/base/status.h"
#include "runtime/graph/partition/schedule.h"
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

}  // namespace

absl::StatusOr<std::vector<RoundedLayer>> PrepareForRounding(WorkingGraph& working,
                                                             std::span<const NamedValues> samples,
                                                             const std::set<std::string>& fixed) {
  for (const auto rewrite : {RespellActivations, FoldIntoProducers}) {
    SegmentEditor editor(working, fixed);
    rewrite(editor);
    editor.Finish();
  }
  for (const auto rewrite : {FoldIntoReaders, EqualizeChannels}) {
    SegmentEditor editor(working, fixed);
    SEAM_RETURN_IF_ERROR(rewrite(editor, samples));
    editor.Finish();
  }
  SegmentEditor editor(working, fixed);
  SEAM_ASSIGN_OR_RETURN(std::vector<RoundedLayer> rounded, RoundWeights(editor, samples));
  editor.Finish();
  return rounded;
}

absl::Status PrepareJob(ConversionJob& job, Precisions& precisions, const Converter& converter,
                        Device& cpu) {
  std::set<std::string> in_float;
  for (const auto& [node, precision] : precisions) {
    if (precision == NodePrecision::kFloat32) in_float.insert(node);
  }
  WorkingGraph working{.model = std::move(job.graph), .analysis_options = {.cpu = &cpu}};
  SEAM_ASSIGN_OR_RETURN(std::vector<RoundedLayer> rounded,
                        PrepareForRounding(working, job.calibration, in_float));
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
