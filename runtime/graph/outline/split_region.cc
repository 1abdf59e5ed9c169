#include "runtime/graph/outline/split_region.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "runtime/graph/ir/host_step.h"
#include "runtime/graph/outline/cache_rewrites.h"
#include "runtime/graph/outline/node_roles.h"
#include "runtime/graph/padding/attention_mask.h"
#include "runtime/graph/padding/mask_reading.h"
#include "runtime/graph/passes/passes.h"
#include "runtime/graph/shapes/size_builder.h"
#include "runtime/io/onnx_tensor.h"

namespace seam {
namespace {

constexpr absl::string_view kBroadcastingOps =
    "Add And Div Equal Greater GreaterOrEqual Less LessOrEqual Max Min Mul Or Pow Sub Where Xor";

// The caller runs at sizes that no axis names, so it is told only those that are constant.
manifest::ValueInfo DeclareForCaller(const InferredType& inferred) {
  manifest::ValueInfo info;
  info.set_type(std::string(NameOf(inferred.dtype)));
  PartialShape shape;
  for (const Extent& extent : inferred.extents())
    shape.push_back(extent.size.constant() ? std::optional(extent) : std::nullopt);
  WriteShape(shape, info);
  return info;
}

class RegionSplitter {
 public:
  RegionSplitter(WorkingGraph& region, const SplitOptions& options)
      : region_(region),
        options_(options),
        analysis_(region.Analyze()),
        roles_(region, analysis_, options.row_axis, options.exact_inputs),
        masks_(region.graph(), region.opset(), analysis_),
        caller_(options.callee + "/caller", region.opset()),
        core_(options.callee + "/core", region.opset()),
        caller_sizes_(caller_, [](const std::string& /*axis*/) {}),
        core_sizes_(core_, [this](const std::string& axis) { ImportAxis(axis); }) {
    for (const auto& input : region.graph().input())
      caller_sizes_.Offer(input.name(), analysis_.Of(input.name()));
    for (const auto& constant : region.graph().initializer())
      constants_[constant.name()] = &constant;
  }

  std::optional<SplitRegion> Run() && {
    std::set<std::string> caller_needs;
    for (const auto& output : region_.graph().output()) caller_needs.insert(output.name());
    const auto is_callers = [&](const Node& node) {
      return !roles_.IsInCore(node) || AxisOfAppending(ViewOf(node), region_);
    };
    NodesFor(caller_needs, is_callers);
    for (const Node& node : region_.graph().node()) {
      for (const std::string& output : node.output()) {
        if (!is_callers(node) && !output.empty() && caller_needs.contains(output) &&
            !IsSize(output))
          core_outputs_.push_back(output);
      }
    }
    if (core_outputs_.empty()) return std::nullopt;
    WriteCore();
    if (!CanCross()) return std::nullopt;

    caller_needs.insert(taken_from_caller_.begin(), taken_from_caller_.end());
    for (const Node* node : NodesFor(caller_needs, is_callers)) AddToCaller(*node);
    AddSizesAndConstants(caller_needs, caller_, caller_sizes_);
    AddCall();
    ReadShapesOnHost();
    return SplitRegion{MakeCoreModel(), std::move(caller_.fragment())};
  }

 private:
  NodeView ViewOf(const Node& node) const { return {node, region_.opset(), analysis_}; }

  // Each side works these out for itself, from the shapes that it has.
  bool IsSize(const std::string& name) const { return analysis_.Of(name).HasKnownSizes(); }

  // The nodes that give the needed values, as far as `belongs` allows. What they read is needed
  // too.
  std::vector<const Node*> NodesFor(std::set<std::string>& needed,
                                    absl::FunctionRef<bool(const Node&)> belongs) const {
    const auto is_needed = [&](const std::string& name) {
      return !name.empty() && needed.contains(name) && !IsSize(name);
    };
    std::vector<const Node*> nodes;
    for (const Node& node : std::views::reverse(region_.graph().node())) {
      if (std::ranges::none_of(node.output(), is_needed) || !belongs(node)) continue;
      nodes.push_back(&node);
      for (const std::string& name : ReadsOf(node)) needed.insert(name);
    }
    std::ranges::reverse(nodes);
    return nodes;
  }

  void AddSizesAndConstants(const std::set<std::string>& needed, Builder& builder,
                            SizeBuilder& sizes) const {
    std::set<std::string> given;
    for (const Node& node : builder.fragment().nodes)
      given.insert(node.output().begin(), node.output().end());
    for (const std::string& name : needed) {
      if (constants_.contains(name)) {
        builder.fragment().constants.push_back(*constants_.at(name));
      } else if (given.contains(name) || !IsSize(name)) {
        continue;
      } else if (analysis_.Of(name).IsConstant()) {
        builder.Op(
            "Identity",
            {builder.Constant(TensorFromProto(Present(analysis_.Of(name).AsConstant())).value())});
        builder.NameResult(name);
      } else {
        sizes.Define(name, analysis_.Of(name));
      }
    }
  }

  void WriteCore() {
    std::set<std::string> needed(core_outputs_.begin(), core_outputs_.end());
    const auto is_cores = [&](const Node& node) { return !roles_.IsOfHead(node.output(0)); };
    for (const Node* original : NodesFor(needed, is_cores)) {
      Node node = *original;
      for (const std::string& name : ReadsOf(*original)) {
        if (roles_.IsOfHead(name) && !IsSize(name)) {
          ReplaceReads(node, name, ImportFromHead(name, *original));
        } else if (analysis_.inputs.contains(name)) {
          taken_from_caller_.insert(name);
          AddCoreInput(name, analysis_.Of(name));
        }
      }
      core_.fragment().nodes.push_back(std::move(node));
    }
    AddSizesAndConstants(needed, core_, core_sizes_);
    AxisSet axes;
    for (const auto& [name, inferred] : core_inputs_) axes.merge(inferred.ShapeAxes());
    for (const std::string& axis : axes) {
      if (IsKnown(DimExpr::Axis(axis))) ImportAxis(axis);
    }
  }

  void AddCoreInput(const std::string& name, const InferredType& inferred) {
    if (std::ranges::count(core_inputs_, name, &CoreInput::name) > 0) return;
    core_inputs_.push_back({name, inferred});
    core_sizes_.Offer(name, inferred);
  }

  // Sees to it that some input of the core has the axis by itself.
  void ImportAxis(const std::string& axis) {
    const auto has_axis = [&](const InferredType& inferred) {
      return inferred.shape &&
             std::ranges::count(*inferred.shape, DimExpr::Axis(axis), &Extent::size) > 0;
    };
    if (std::ranges::any_of(core_inputs_, has_axis, &CoreInput::type)) return;
    const std::string& name = std::ranges::find_if(region_.graph().input(), [&](const auto& input) {
                                return has_axis(analysis_.Of(input.name()));
                              })->name();
    AddCoreInput(name, analysis_.Of(name));
  }

  // The shape that gives a value the rows of a node that broadcasts it, if it lacks them.
  std::optional<Extents> ShapeWithRows(const InferredType& value, const Node& reader) const {
    const InferredType& result = ViewOf(reader).Out();
    if (options_.row_axis.empty() || !IsStandardDomain(reader.domain()) ||
        !ListHas(kBroadcastingOps, reader.op_type()) || !value.shape || !result.shape ||
        value.ShapeAxes().contains(options_.row_axis))
      return std::nullopt;
    const auto rows =
        std::ranges::find(result.extents(), DimExpr::Axis(options_.row_axis), &Extent::size);
    if (rows == result.extents().end()) return std::nullopt;
    Extents shape = value.extents();
    shape.insert(shape.begin(), result.rank() - value.rank(), Extent());
    Extent& extent = shape[rows - result.extents().begin()];
    if (extent.size != 1) return std::nullopt;
    extent = *rows;
    return shape;
  }

  // Returns the name under which the core's node reads a value of the head.
  std::string ImportFromHead(const std::string& name, const Node& reader) {
    taken_from_caller_.insert(name);
    InferredType type = analysis_.Of(name);
    const std::optional<Extents> with_rows = ShapeWithRows(type, reader);
    if (with_rows) type.shape = with_rows;
    std::string& imported = imported_[absl::StrCat(name, " ", type.ToOnnx("").ShortDebugString())];
    if (!imported.empty()) return imported;
    std::string given = name;
    if (with_rows) {
      std::vector<DimExpr> repeats;
      const DimExpr rows = DimExpr::Axis(options_.row_axis);
      for (const Extent& extent : *with_rows) repeats.push_back(extent.size == rows ? rows : 1);
      given = caller_.Op("Expand", {name, caller_sizes_.Vector(repeats)});
    }
    const std::optional<double> constant = masks_.ConstantIn(name);
    if (constant && *constant <= kAbsorbingConstant) {
      imported = ImportMask(given, type, *constant, masks_.IsHard(name));
    } else {
      AddCoreInput(given, type);
      imported = given;
    }
    return imported;
  }

  // No device's port holds a mask's constant, so only where it stands crosses the cut.
  std::string ImportMask(const std::string& mask, const InferredType& type, double constant,
                         bool is_hard) {
    const std::string limit = caller_.Scalar(DType::kFloat32, kAbsorbingConstant / 2);
    const std::string is_masked = caller_.Op("Less", {mask, limit});
    AddCoreInput(is_masked, {.dtype = DType::kBool, .shape = type.shape});
    std::string otherwise = core_.Scalar(DType::kFloat32, 0);
    if (!is_hard) {
      otherwise = caller_.Op("Where", {is_masked, caller_.Scalar(DType::kFloat32, 0), mask});
      AddCoreInput(otherwise, type);
    }
    return core_.Op("Where", {is_masked, core_.Scalar(DType::kFloat32, constant), otherwise});
  }

  bool CanCross() const {
    const auto can_enter = [](const CoreInput& input) {
      return input.type.IsTensor() && input.type.HasKnownShape() &&
             std::ranges::all_of(input.type.extents(), IsSumOfAxes, &Extent::size);
    };
    const auto can_leave = [&](const std::string& name) {
      return analysis_.Of(name).IsTensor() && analysis_.Of(name).shape;
    };
    return std::ranges::all_of(core_inputs_, can_enter) &&
           std::ranges::all_of(core_outputs_, can_leave);
  }

  void AddToCaller(const Node& node) {
    const std::optional<int> axis = AxisOfAppending(ViewOf(node), region_);
    if (!axis) {
      caller_.fragment().nodes.push_back(node);
      return;
    }
    manifest::Step step;
    step.mutable_append()->set_position(*axis);
    *step.mutable_append()->mutable_output() = DeclareForCaller(ViewOf(node).In(0));
    AddHostStep(caller_, step, {node.input(0), node.input(1)});
    caller_.NameResult(node.output(0));
  }

  void AddCall() {
    manifest::Step step;
    step.mutable_call()->set_callee(options_.callee);
    for (const std::string& output : core_outputs_)
      *step.mutable_call()->add_outputs() = DeclareForCaller(analysis_.Of(output));
    std::vector<std::string> inputs;
    inputs.reserve(core_inputs_.size());
    for (const CoreInput& input : core_inputs_) inputs.push_back(input.name);
    AddHostStep(caller_, step, inputs);
    caller_.fragment().nodes.back().mutable_output()->Assign(core_outputs_.begin(),
                                                             core_outputs_.end());
  }

  // A segment that read a cache for its shape would have to be given a dense copy.
  void ReadShapesOnHost() {
    std::deque<Node> nodes = std::exchange(caller_.fragment().nodes, {});
    for (Node& node : nodes) {
      if (!IsOp(node, {"Shape"}) || !node.attribute().empty() ||
          !analysis_.inputs.contains(node.input(0))) {
        caller_.fragment().nodes.push_back(std::move(node));
        continue;
      }
      manifest::Step step;
      const Extents shape = {DimExpr(analysis_.Of(node.input(0)).rank())};
      *step.mutable_shape_of()->mutable_output() =
          DeclareForCaller({.dtype = DType::kInt64, .shape = shape});
      AddHostStep(caller_, step, {node.input(0)});
      caller_.NameResult(node.output(0));
    }
  }

  WorkingGraph MakeCoreModel() {
    WorkingGraph core = EmptyLike(region_);
    core.rewrites = region_.rewrites;
    core.only_row_axis = options_.row_axis;
    Graph& graph = core.graph();
    for (const auto& [name, type] : core_inputs_) {
      *graph.add_input() = type.ToOnnx(name);
      for (const std::string& axis : type.ShapeAxes()) {
        if (region_.growing_axes.contains(axis)) core.growing_axes.insert(axis);
      }
      const bool is_passed_on = analysis_.inputs.contains(name) && !roles_.IsOfHead(name);
      if (options_.repeats && is_passed_on && type.dtype == DType::kFloat32 && type.rank() > 0)
        core.resident_inputs.insert(name);
    }
    for (const std::string& output : core_outputs_)
      *graph.add_output() = InferredType{.dtype = analysis_.Of(output).dtype}.ToOnnx(output);
    AppendFragment(std::move(core_.fragment()), graph);
    SortNodes(core);
    return core;
  }

  struct CoreInput {
    std::string name;
    InferredType type;
  };

  const WorkingGraph& region_;
  const SplitOptions& options_;
  const Analysis analysis_;
  const NodeRoles roles_;
  const MaskFinder masks_;
  std::map<std::string, const onnx::TensorProto*> constants_;
  Builder caller_;
  Builder core_;
  SizeBuilder caller_sizes_;
  SizeBuilder core_sizes_;
  std::vector<CoreInput> core_inputs_;
  std::vector<std::string> core_outputs_;
  std::set<std::string> taken_from_caller_;      // The region's values that the core needs.
  std::map<std::string, std::string> imported_;  // By the value and the shape that it is given.
};

}  // namespace

std::optional<SplitRegion> SplitOffCore(WorkingGraph& region, const SplitOptions& options) {
  return RegionSplitter(region, options).Run();
}

WorkingGraph EmptyLike(const WorkingGraph& working) {
  WorkingGraph empty{
      .target = working.target,
      .analysis_options = {.cpu = working.analysis_options.cpu,
                           .max_folded_elements = working.analysis_options.max_folded_elements},
      .original_values = working.original_values,
      .original_nodes = working.original_nodes,
      .replacements = working.replacements};
  empty.model.set_ir_version(working.model.ir_version());
  *empty.model.mutable_opset_import() = working.model.opset_import();
  *empty.model.mutable_functions() = working.model.functions();
  empty.graph().set_name(working.graph().name());
  return empty;
}

bool IsSumOfAxes(const DimExpr& size) {
  return std::ranges::all_of(size.terms(), [](const auto& term) {
    return term.first.size() == 1 && term.first.front()->kind == DimExpr::Kind::kAxis &&
           term.second == 1;
  });
}

}  // namespace seam
