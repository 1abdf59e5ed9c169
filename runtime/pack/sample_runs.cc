#include "runtime/pack/sample_runs.h"

#include <memory>
#include <utility>

#include "runtime/base/status.h"
#include "runtime/cases/cases.h"
#include "runtime/graph/ir/model_file.h"
#include "runtime/graph/partition/work_probe.h"
#include "runtime/graph/passes/passes.h"
#include "runtime/kernels/convert.h"

namespace seam {

absl::StatusOr<std::vector<NamedValues>> SampleRunner::Run(const onnx::ModelProto& probe) {
  SEAM_ASSIGN_OR_RETURN(const std::unique_ptr<Segment> loaded,
                        LoadOnCpu(*working_.analysis_options.cpu, probe));
  std::vector<NamedValues> results;
  for (const Path& path : samples_) {
    SEAM_ASSIGN_OR_RETURN(Case sample, ReadCase(path, interface_));
    SEAM_RETURN_IF_ERROR(interface_.Admit(sample.inputs).status());
    SEAM_ASSIGN_OR_RETURN(
        results.emplace_back(),
        Annotate(RunByName(*loaded, sample.inputs), "the original model fails on ", path.string()));
  }
  return results;
}

absl::StatusOr<std::vector<int64_t>> SampleRunner::SizesAt(const TensorPosition& place) {
  WorkingGraph probe{.model = working_.model};
  Builder builder("seam.probe", working_.opset());
  probe.graph().clear_output();
  probe.graph().add_output()->set_name(builder.Op("Shape", {place.tensor}));
  *probe.graph().add_node() = builder.fragment().nodes.back();
  DropDead(probe);
  SEAM_ASSIGN_OR_RETURN(const std::vector<NamedValues> shapes, Run(probe.model));
  std::vector<int64_t> sizes;
  sizes.reserve(shapes.size());
  for (const NamedValues& shape : shapes)
    sizes.push_back(ToIntegers(std::get<Tensor>(shape.front().value)).at(place.position));
  return sizes;
}

absl::StatusOr<std::vector<MeasuredWork>> SampleRunner::MeasureWork() {
  std::map<std::string, std::string> outputs;
  const onnx::ModelProto probe = MakeWorkProbe(working_, working_.Analyze(), outputs);
  SEAM_ASSIGN_OR_RETURN(const std::vector<NamedValues> runs, Run(probe));
  std::vector<MeasuredWork> measured;
  for (const NamedValues& counts : runs) {
    MeasuredWork& work = measured.emplace_back();
    for (const auto& [node, output] : outputs)
      work[working_.OriginalNode(node)] +=
          ToNumbers(std::get<Tensor>(*FindValue(counts, output))).front();
  }
  return measured;
}

}  // namespace seam
