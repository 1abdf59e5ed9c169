#include "runtime/graph/partition/segment_graph.h"

#include <algorithm>
#include <map>
#include <utility>

#include "runtime/base/check.h"
#include "runtime/graph/lower/cpu_spelling.h"
#include "runtime/graph/shapes/size_builder.h"

namespace seam {
namespace {

class SegmentWriter {
 public:
  SegmentWriter(const NodeGroup& stage, const std::string& name, Placement& placement)
      : stage_(stage),
        placement_(placement),
        working_(placement.working()),
        on_device_(stage.place == Place::kDevice),
        builder_(name, on_device_ ? SegmentOpset(placement.target(), working_.opset())
                                  : working_.opset()),
        sizes_(builder_, [this](const std::string& axis) { ImportAxis(axis); }) {
    graph().set_name(name);
  }

  SegmentGraph Write() && {
    // The inputs come first, since sizes are read off them.
    std::set<std::string> produced;
    for (const Placed* placed : stage_.nodes) {
      for (const std::string& name : ReadsOf(*placed->node)) {
        std::set<std::string> sources;
        placement_.AddSources(name, sources);
        for (const std::string& source : sources) {
          if (!produced.contains(source)) AddInput(source);
        }
      }
      produced.insert(placed->node->output().begin(), placed->node->output().end());
    }
    for (const Placed* placed : stage_.nodes) AddNode(*placed);
    for (const std::string& output : stage_.outputs)
      *graph().add_output() = InferredOf(output).ToOnnx(output);
    AppendFragment(std::move(builder_.fragment()), graph());
    WriteHeader();
    return std::move(result_);
  }

 private:
  Graph& graph() { return *result_.model.mutable_graph(); }
  const InferredType& InferredOf(const std::string& name) const {
    return placement_.analysis().Of(name);
  }

  void WriteHeader() {
    onnx::ModelProto& model = result_.model;
    model.set_producer_name("seam");
    if (on_device_) {
      model.set_ir_version(placement_.target().ir_version);
      model.add_opset_import()->set_version(builder_.opset());
    } else {
      model.set_ir_version(working_.model.ir_version());
      *model.mutable_opset_import() = working_.model.opset_import();
      *model.mutable_functions() = working_.model.functions();
    }
  }

  void MakeAvailable(const std::string& name, const std::string& inner_name) {
    inner_names_[name] = inner_name;
    result_.axes.merge(InferredOf(name).ShapeAxes());
    sizes_.Offer(inner_name, InferredOf(name));
  }

  // The executor converts a value to the form in which the segment declares it.
  void AddInput(const std::string& name) {
    if (inner_names_.contains(name)) return;
    const InferredType& inferred = InferredOf(name);
    InferredType declared = inferred;
    std::string inner = name;
    if (on_device_ && placement_.target().plain_inputs) {
      if (inferred.rank() == 0) {
        declared.shape = Extents(1);
        inner = builder_.WithAxes("Squeeze", inner, {{0}});
      }
      if (inferred.dtype == DType::kInt64) declared.dtype = DType::kInt32;
      if (inferred.dtype == DType::kBool) declared.dtype = DType::kFloat32;
      if (declared.dtype != inferred.dtype) inner = builder_.Cast(inner, inferred.dtype);
    }
    *graph().add_input() = declared.ToOnnx(name);
    result_.inputs.push_back(name);
    MakeAvailable(name, inner);
  }

  // Takes in one of the model's inputs, for its shape alone.
  void ImportAxis(const std::string& axis) {
    AddInput(std::ranges::find_if(working_.graph().input(), [&](const auto& input) {
               const Extents shape = InferredOf(input.name()).shape.value_or(Extents());
               return std::ranges::count(shape, DimExpr::Axis(axis), &Extent::size) > 0;
             })->name());
  }

  void Require(const std::string& name) {
    if (inner_names_.contains(name)) return;
    const InferredType& inferred = InferredOf(name);
    if (placement_.IsInitializer(name) || (placement_.IsRebuilt(name) && inferred.IsConstant())) {
      builder_.fragment().constants.emplace_back(Present(inferred.AsConstant())).set_name(name);
    } else if (placement_.IsRebuilt(name)) {
      sizes_.Define(name, inferred);
    } else if (const Placed* producer = placement_.ProducerOf(name)) {
      AddNode(*producer);
    }
    inner_names_[name] = name;
  }

  void AddNode(const Placed& placed) {
    const Node& original = *placed.node;
    const NodeView view(original, working_.opset(), placement_.analysis());
    const Fragment whole = on_device_ ? placed.lowered.fragment : SpellForCpu(view);
    const std::vector<std::string> reads = ReadsOf(original);
    std::ranges::copy(whole.constants, std::back_inserter(builder_.fragment().constants));
    for (Node node : whole.nodes) {
      for (const std::string& name : ReadsOf(node)) {
        if (std::ranges::count(reads, name) > 0) Require(name);
      }
      for (std::string& input : *node.mutable_input()) {
        if (const auto inner = inner_names_.find(input); inner != inner_names_.end())
          input = inner->second;
      }
      builder_.fragment().nodes.push_back(std::move(node));
    }
    for (const std::string& output : original.output()) MakeAvailable(output, output);
    result_.originals.push_back(&original);
  }

  const NodeGroup& stage_;
  Placement& placement_;
  const WorkingGraph& working_;
  const bool on_device_;
  Builder builder_;
  SizeBuilder sizes_;
  std::map<std::string, std::string> inner_names_;  // Of every value at hand.
  SegmentGraph result_;
};

}  // namespace

SegmentGraph BuildSegmentGraph(const NodeGroup& stage, const std::string& name,
                               Placement& placement) {
  return SegmentWriter(stage, name, placement).Write();
}

}  // namespace seam
