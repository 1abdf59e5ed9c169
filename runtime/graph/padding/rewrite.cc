#include "runtime/graph/padding/rewrite.h"

#include <algorithm>
#include <utility>

#include "runtime/base/check.h"
#include "runtime/graph/ir/host_step.h"
#include "runtime/graph/padding/graph_writer.h"
#include "runtime/graph/padding/softmax_masks.h"
#include "runtime/graph/padding/true_size.h"
#include "runtime/graph/partition/placement.h"
#include "runtime/graph/passes/passes.h"
#include "runtime/graph/shapes/control_flow_rules.h"

namespace seam {
namespace {

// The masks are written with operators that older opsets lack.
constexpr int kFirstMaskOpset = 11;

bool CanFill(DType dtype) {
  return dtype == DType::kFloat32 || dtype == DType::kFloat64 || dtype == DType::kFloat16 ||
         dtype == DType::kInt64 || dtype == DType::kInt32;
}

const PaddingRule* FindPaddingRule(const NodeView& node) {
  for (const auto group : {ReductionMasks(), WindowMasks(), IndexMasks(), RecurrentMasks()}) {
    for (const PaddingRule& rule : group) {
      if (ListHas(rule.ops, node.op()) && (!rule.fills || CanFill(node.In(0).dtype))) return &rule;
    }
  }
  return nullptr;
}

}  // namespace

// One rewrite, for one choice of axes.
class PaddingRewriter::Pass {
 public:
  Pass(const PaddingRewriter& rewriter, const PaddedAxes& axes)
      : rewriter_(rewriter),
        working_(rewriter.working_),
        analysis_(rewriter.analysis_),
        context_{.working = working_,
                 .analysis = analysis_,
                 .axes = axes,
                 .bounds = Present(rewriter.bounds_),
                 .largest_sizes = rewriter.largest_sizes_,
                 .carriers = carriers_,
                 .zeros = zeros_,
                 .demands = result_.demands},
        true_size_(context_, carriers_),
        softmax_(rewriter.finder_,
                 rewriter.unassuming_bounds_ ? &*rewriter.unassuming_bounds_ : nullptr) {}

  MaskedModel Run() && {
    NoteZerosOfInputs();
    writer_.EnterGraph();
    for (const Node& node : working_.graph().node()) Visit(node);
    result_.nodes = writer_.LeaveGraph();
    result_.declared_shapes = std::move(true_size_.declared_shapes());
    for (const auto& output : working_.graph().output()) GiveTrueOutput(output.name());
    result_.constants = std::move(writer_.constants());
    result_.added_nodes = writer_.added_nodes();
    for (const std::string& node : softmax_.cpu_nodes())
      result_.cpu_nodes.try_emplace(node, "it reads an attention mask that the device cannot hold");
    if (result_.demands.relies_on_input_bounds) result_.input_bounds = rewriter_.input_bounds_;
    return std::move(result_);
  }

 private:
  Masker MaskerFor(const std::string& name) {
    return {context_, absl::StrCat(name, "/mask", masker_count_++)};
  }

  void NoteZerosOfInputs() {
    // With accepted padding an input has one pad value for all its axes, which need not be zero.
    if (!rewriter_.options_.accepted_padding.empty()) return;
    Masker masker = MaskerFor("");
    for (const auto& input : working_.graph().input())
      masker.NoteZeros(input.name(), masker.PaddedPositions(masker.ValueOf(input.name()).shape));
  }

  std::vector<const Hazard*> HazardsOf(const Node& node) const {
    const auto found = rewriter_.hazards_.find(node.name());
    if (found == rewriter_.hazards_.end()) return {};
    std::vector<const Hazard*> hazards = found->second;
    std::erase_if(hazards,
                  [&](const Hazard* hazard) { return !context_.axes.all.contains(hazard->axis); });
    return hazards;
  }

  void Visit(const Node& node) {
    Masker masker = MaskerFor(node.name());
    const size_t known_causes = result_.demands.one_length.size();
    const bool has_steps_inside = IsControlFlow(node, working_.opset()) &&
                                  !RunsWhole(node, working_, analysis_, rewriter_.options_);
    if (has_steps_inside) {
      VisitControlFlow(node, masker);
    } else {
      VisitOperator(NodeView(node, working_.opset(), analysis_), masker);
    }
    writer_.Add(std::move(masker.builder().fragment()), node.name());
    const auto is_made_up = [&](const std::string& name) {
      return made_up_padding_.contains(name);
    };
    const bool reads_elements = !IsOp(node, {"Shape", "Size"});
    if (!HazardsOf(node).empty() ||
        (reads_elements && std::ranges::any_of(node.input(), is_made_up)))
      made_up_padding_.insert(node.output().begin(), node.output().end());
    if (result_.demands.one_length.size() > known_causes) NoteCause(node);
  }

  void NoteCause(const Node& node) {
    const std::vector<const Hazard*> hazards = HazardsOf(node);
    for (const std::string& axis : result_.demands.one_length) {
      const auto hazard = std::ranges::find(hazards, axis, &Hazard::axis);
      result_.one_length_causes.try_emplace(
          axis, absl::StrCat(node.op_type(), " '", working_.OriginalNode(node.name()), "' ",
                             hazard != hazards.end() ? (*hazard)->why : "needs the true size of",
                             " ", axis));
    }
  }

  void VisitOperator(const NodeView& view, Masker& masker) {
    const Node& node = view.node();
    const std::vector<const Hazard*> hazards = HazardsOf(node);
    const auto has = [&](Hazard::Kind kind) {
      return std::ranges::count(hazards, kind, &Hazard::kind) > 0;
    };
    const bool needs_mask =
        has(Hazard::Kind::kMixes) || has(Hazard::Kind::kFragile) || LooksUpMadeUpIndices(view);
    const bool needs_sizes = has(Hazard::Kind::kSizeAsData);
    const bool needs_true_size = has(Hazard::Kind::kLeaks) || has(Hazard::Kind::kFixes) ||
                                 (needs_mask && needs_sizes) || CannotBePadded(node, masker);
    if (!needs_true_size && Mask(view, needs_mask, masker)) {
      for (const std::string& output : node.output()) Declare(output);
    } else if (needs_true_size || needs_mask) {
      true_size_.Run(node, masker);
      NoteRunAtTrueSize(node, hazards);
    } else if (needs_sizes) {
      std::vector<std::string> inputs(node.input().begin(), node.input().end());
      for (const Hazard* hazard : hazards)
        inputs[hazard->input] = true_size_.TrueForm(node.input(hazard->input), masker);
      masker.Emit(view, inputs);
    } else {
      writer_.Keep(node);
      zeros_.Follow(view,
                    [&](const std::string& name) { return masker.IsFinite(masker.ValueOf(name)); });
    }
  }

  // False if the node needs no mask, or has no rule that gives it one.
  bool Mask(const NodeView& view, bool needs_mask, Masker& masker) {
    const Node& node = view.node();
    if (working_.opset() < kFirstMaskOpset) return false;
    if (softmax_.RewriteGuard(view, masker)) {
      zeros_.Set(node.output(0), zeros_.Of(node.input(2)));
      result_.rewrites.push_back(
          working_.Describe(node, "this guard against NaN is now part of the softmax before it"));
      return true;
    }
    const std::optional<AttentionMask> mask = softmax_.MaskToRewrite(node, *working_.target);
    if (mask) {
      result_.rewrites.push_back(
          working_.Describe(node, absl::StrCat("its mask constant ", mask->constant,
                                               " is replaced by one that the device can hold")));
    }
    if (mask ||
        (needs_mask && IsOp(node, {"LogSoftmax", "Softmax"}) && CanFill(view.In(0).dtype))) {
      softmax_.Rewrite(view, mask, masker);
      return true;
    }
    const PaddingRule* rule = needs_mask ? FindPaddingRule(view) : nullptr;
    return rule != nullptr && rule->apply(view, masker);
  }

  // Indices that follow from the shapes are in range in the padding too, unless a true size or a
  // mask has had a part in them.
  bool LooksUpMadeUpIndices(const NodeView& view) {
    return IsOp(view.node(), {"Gather", "GatherElements"}) && view.In(0).shape &&
           view.StaticSize(0, view.Axis(0)) > 0 && !view.In(1).from_data && view.In(1).shape &&
           made_up_padding_.contains(view.node().input(1)) &&
           !MaskerFor("").PaddedPositions(view.In(1).extents()).empty();
  }

  // Padding has no place in a size that only a run can tell, and no step lies inside a node that
  // ONNX Runtime runs with its bodies.
  bool CannotBePadded(const Node& node, const Masker& masker) const {
    const bool has_bodies = !Subgraphs(node).empty();
    const auto is_beyond_padding = [&](const std::string& name) {
      if (has_bodies && true_size_.HoldsPaddedSize(name, masker)) return true;
      const Extents shape = analysis_.Of(name).shape.value_or(Extents());
      return std::ranges::any_of(shape, [&](const Extent& extent) {
        return masker.IsPadded(extent.size) && (has_bodies || !IsKnown(extent.size));
      });
    };
    const auto arises_here = [&](const std::string& name) {
      return analysis_.options.declared_shapes.contains(name);
    };
    return std::ranges::any_of(ReadsOf(node), is_beyond_padding) ||
           std::ranges::any_of(node.output(), is_beyond_padding) ||
           std::ranges::any_of(node.output(), arises_here);
  }

  void NoteRunAtTrueSize(const Node& node, const std::vector<const Hazard*>& hazards) {
    if (working_.target->is_cpu()) return;
    result_.cpu_nodes[node.name()] =
        hazards.empty() ? "its shape is known only at run time"
                        : absl::StrCat("it ", hazards.front()->why, " ", hazards.front()->axis,
                                       ", so it runs at the true size");
  }

  // The shape rules cannot always tell that a replacement has its original's shape.
  void Declare(const std::string& name) {
    const InferredType& inferred = analysis_.Of(name);
    if (inferred.shape) true_size_.declared_shapes()[name] = KnownPart(*inferred.shape);
  }

  // The shape of a control flow node's result, as far as its body can give it padded.
  PartialShape ShapeFromBody(const std::string& output) const {
    PartialShape shape = KnownPart(analysis_.Of(output).shape.value_or(Extents()));
    for (int position = 0; position < std::ssize(shape); ++position) {
      if (true_size_.AxisArisingAt(output, position)) shape[position].reset();
    }
    return shape;
  }

  PartialShape ShapeOf(const onnx::ValueInfoProto& body_input) const {
    return KnownPart(analysis_.Of(body_input.name()).shape.value_or(Extents()));
  }

  // Values cross the edges of a body with their padding, wherever both sides agree on an extent.
  // Trip counts, conditions and the axes that a loop walks along are true ones.
  void VisitControlFlow(const Node& node, Masker& masker) {
    const NodeView view(node, working_.opset(), analysis_);
    const Graph& first_body = *Subgraphs(node).front();
    const int sliced = static_cast<int>(view.Int("num_scan_inputs", 0));
    const int controls = IsOp(node, {"Loop"}) ? 2 : 0;
    const int carried = IsOp(node, {"If"}) ? 0 : std::max(node.input_size() - controls - sliced, 0);
    const auto walked_axis = [&](const char* attribute, size_t index, int rank) {
      const std::vector<int64_t> axes = view.Ints(attribute);
      const int64_t axis = index < axes.size() ? NodeView::FromFront(axes[index], rank) : 0;
      return std::clamp<int64_t>(axis, 0, std::max(rank - 1, 0));
    };

    Node copy = node;
    for (int i = 0; i < node.input_size(); ++i) {
      PartialShape shape;
      if (i >= controls && i < first_body.input_size()) shape = ShapeOf(first_body.input(i));
      if (sliced > 0 && i >= carried && view.Rank(i) > 0)
        shape.emplace(shape.begin() + walked_axis("scan_input_axes", i - carried, view.Rank(i)));
      if (view.Has(i)) copy.set_input(i, true_size_.Conform(node.input(i), shape, masker));
    }
    writer_.Add(std::exchange(masker.builder().fragment(), {}), node.name());

    std::vector<PartialShape> result_shapes(IsOp(node, {"Loop"}) ? 1 : 0);
    std::vector<std::string> to_repad;
    for (int i = 0; i < node.output_size(); ++i) {
      const std::string& output = node.output(i);
      PartialShape shape = ShapeFromBody(output);
      bool needs_repad = analysis_.options.declared_shapes.contains(output);
      if (i < carried) {
        shape = ShapeOf(first_body.input(controls + i));
      } else if (!IsOp(node, {"If"}) && !shape.empty()) {
        const auto trips =
            shape.begin() + walked_axis("scan_output_axes", i - carried, view.Out(i).rank());
        needs_repad = needs_repad || (*trips && masker.IsPadded(Present((*trips)).size));
        shape.erase(trips);
      }
      result_shapes.push_back(std::move(shape));
      if (!needs_repad) continue;
      to_repad.push_back(output);
      copy.set_output(i, TrueSizeRunner::TrueName(output));
    }
    for (size_t i = 0; i < Subgraphs(node).size(); ++i)
      VisitBody(*Subgraphs(node)[i], result_shapes, node.name(), *Subgraphs(copy)[i]);
    writer_.Keep(std::move(copy));
    for (const std::string& name : to_repad) true_size_.Repad(name, masker);
  }

  void VisitBody(const Graph& body, const std::vector<PartialShape>& result_shapes,
                 const std::string& owner, Graph& rewritten) {
    writer_.EnterGraph();
    for (const Node& node : body.node()) Visit(node);
    const int results = std::min(body.output_size(), static_cast<int>(result_shapes.size()));
    for (int i = 0; i < results; ++i) {
      Masker masker = MaskerFor(owner);
      const std::string& name = body.output(i).name();
      std::string result = true_size_.Conform(name, result_shapes[i], masker);
      if (result == name) continue;
      // A body returns only values of its own.
      result = masker.builder().Op("Identity", {result});
      masker.builder().NameResult(result += "/result");
      writer_.Add(std::move(masker.builder().fragment()), owner);
      rewritten.mutable_output(i)->set_name(result);
      if (rewritten.output(i).type().has_tensor_type())
        rewritten.mutable_output(i)->mutable_type()->mutable_tensor_type()->clear_shape();
    }
    *rewritten.mutable_node() = writer_.LeaveGraph();
  }

  // The server crops a model's output along the inputs' axes, and can do no more.
  void GiveTrueOutput(const std::string& name) {
    Masker masker = MaskerFor(name);
    PartialShape shape = KnownPart(analysis_.Of(name).shape.value_or(Extents()));
    for (std::optional<Extent>& extent : shape) {
      if (extent && !std::ranges::includes(analysis_.input_axes, extent->size.Axes()))
        extent.reset();
    }
    const std::string result = true_size_.Conform(name, shape, masker);
    if (result == name) return;
    for (const std::string& axis : result_.demands.one_length) {
      result_.one_length_causes.try_emplace(
          axis, absl::StrCat("the output '", name, "' needs the true size of ", axis));
    }
    writer_.EnterGraph();
    for (Node& node : result_.nodes) writer_.Keep(std::move(node));
    masker.builder().Op("Identity", {result});
    const std::string last = masker.builder().fragment().nodes.back().name();
    writer_.Add(std::move(masker.builder().fragment()), "");
    result_.nodes = writer_.LeaveGraph();

    const std::string padded = name + "/padded";
    for (Node& node : result_.nodes) {
      ReplaceReads(node, name, padded);
      std::ranges::replace(*node.mutable_output(), name, padded);
      if (node.name() == last) node.set_output(0, name);
    }
    if (auto declared = result_.declared_shapes.extract(name); !declared.empty())
      result_.declared_shapes[padded] = std::move(declared.mapped());
  }

  const PaddingRewriter& rewriter_;
  const WorkingGraph& working_;
  const Analysis& analysis_;
  MaskedModel result_;
  std::map<std::string, std::string> carriers_;
  ZeroPadding zeros_;
  const Masker::Context context_;
  TrueSizeRunner true_size_;
  SoftmaxMasker softmax_;
  GraphWriter writer_;
  // The values whose padding is not what a request of the padded size would have there.
  std::set<std::string> made_up_padding_;
  int masker_count_ = 0;
};

PaddingRewriter::PaddingRewriter(const WorkingGraph& working, const Analysis& analysis,
                                 const PackOptions& options, AxisSizes largest_sizes)
    : working_(working),
      analysis_(analysis),
      options_(options),
      largest_sizes_(std::move(largest_sizes)),
      finder_(working.graph(), working.opset(), analysis) {
  for (const Hazard& hazard : analysis.hazards) {
    if (hazard.kind != Hazard::Kind::kPositional) hazards_[hazard.node].push_back(&hazard);
  }
  const Precision precision = working.target->precision;
  ValueBounds::Assumptions assumptions{.fills_with_own_extreme = precision == Precision::kInt8};
  if (precision != Precision::kFloat32 && !options.omitted.attention_masks)
    unassuming_bounds_.emplace(working.graph(), working.opset(), analysis, assumptions);

  // Nearly every request has finite numbers, and masks of 0 and 1. Any other is not padded.
  const std::set<std::string> masks = finder_.MaskInputs();
  for (const auto& input : working.graph().input()) {
    const InferredType& inferred = analysis.Of(input.name());
    const bool is_mask = masks.contains(input.name());
    const bool is_wide_float =
        inferred.dtype == DType::kFloat32 || inferred.dtype == DType::kFloat64;
    if (!inferred.IsTensor() || !(is_mask || is_wide_float)) continue;
    if (working.resident_inputs.contains(input.name())) {
      // To check it would be to read all of it on every trip. In int8 it is finite anyway.
      if (precision == Precision::kInt8) assumptions.inputs[input.name()] = Interval::Ordinary();
      continue;
    }
    assumptions.inputs[input.name()] = is_mask ? Interval::Between(0, 1) : Interval::Ordinary();
    manifest::InputBounds& bounds = input_bounds_.emplace_back();
    bounds.set_input(input.name());
    bounds.set_min(assumptions.inputs[input.name()].min);
    bounds.set_max(assumptions.inputs[input.name()].max);
  }
  assumptions.has_no_empty_axis = true;
  bounds_.emplace(working.graph(), working.opset(), analysis, std::move(assumptions));
}

MaskedModel PaddingRewriter::Rewrite(const PaddedAxes& axes) const {
  return Pass(*this, axes).Run();
}

void MaskedModel::ApplyTo(WorkingGraph& working) && {
  working.rewrites.insert(working.rewrites.end(), rewrites.begin(), rewrites.end());
  working.cpu_nodes = std::move(cpu_nodes);
  working.analysis_options.declared_shapes = std::move(declared_shapes);
  working.graph().mutable_node()->Swap(&nodes);
  for (onnx::TensorProto& constant : constants)
    *working.graph().add_initializer() = std::move(constant);
  if (added_nodes.empty()) return;
  for (const auto& [added, original] : added_nodes) {
    if (!original.empty()) working.original_nodes[added] = working.OriginalNode(original);
    working.padding_values.insert(added);  // A builder's node and its result have one name.
  }
  DropDead(working);
  RunPasses(kSimplifyingPasses, working);
}

}  // namespace seam
