#include "runtime/graph/shapes/control_flow_rules.h"

#include <algorithm>
#include <utility>

#include "runtime/base/check.h"

namespace seam {
namespace {

const Graph& BodyOf(const NodeView& node, absl::string_view attribute) {
  return FindAttribute(node.node(), attribute)->g();
}

// What remains known of a value that crosses a body's edge.
InferredType TypeAndShape(RuleContext& c, const InferredType& inferred) {
  for (const DimExpr& size : inferred.sizes.value_or(std::vector<DimExpr>()))
    c.Leaks(size, "passes on as data the size of");
  return {.dtype = inferred.dtype,
          .sequence = inferred.sequence,
          .optional = inferred.optional,
          .shape = inferred.shape};
}

// Forgets what `inferred` knows that does not hold of `other` too. True if there was something.
bool Widen(RuleContext& c, InferredType& inferred, const InferredType& other,
           std::vector<bool>& forgotten) {
  constexpr absl::string_view kWhy = "may change the size of";
  bool changed = other.optional && !std::exchange(inferred.optional, true);
  if (inferred.rank() != other.rank()) {
    c.LeaksAll(inferred, kWhy);
    c.LeaksAll(other, kWhy);
    return std::exchange(inferred.shape, std::nullopt).has_value() || changed;
  }
  forgotten.resize(std::max(inferred.rank(), 0));
  for (int axis = 0; axis < inferred.rank(); ++axis) {
    Extent& extent = inferred.extents()[axis];
    if (extent == other.extents()[axis]) continue;
    c.Leaks(extent.size, kWhy);
    c.Leaks(other.extents()[axis].size, kWhy);
    if (forgotten[axis]) continue;
    extent = c.Unknown();
    forgotten[axis] = changed = true;
  }
  return changed;
}

// Analyses the body until the carried values, `count` from `first_input` on, hold on every trip.
// Sets the node's carried outputs, and returns the body's outputs.
std::vector<InferredType> AnalyzeTrips(RuleContext& c, BodyAnalyzer analyze,
                                       std::vector<InferredType> inputs, size_t first_input,
                                       size_t first_output, size_t count) {
  const Graph& body = BodyOf(c, "body");
  for (size_t i = first_input; i < first_input + count; ++i) {
    inputs[i].optional |= body.input(static_cast<int>(i)).type().has_optional_type();
  }
  std::vector<std::vector<bool>> forgotten(count);
  std::vector<InferredType> outputs;
  for (bool changed = true; std::exchange(changed, false);) {
    outputs = analyze(body, inputs);
    for (size_t i = 0; i < count; ++i) {
      changed |= Widen(c, inputs[first_input + i], TypeAndShape(c, outputs.at(first_output + i)),
                       forgotten[i]);
    }
  }
  for (size_t i = 0; i < count; ++i) {
    InferredType& result = c.outputs().at(i) = inputs[first_input + i];
    result.optional = outputs[first_output + i].optional;
    // Outside, these are the sizes after the last trip and not those before some trip.
    for (int axis = 0; axis < result.rank(); ++axis) {
      if (forgotten[i][axis]) result.extents()[axis] = c.Unknown();
    }
  }
  return outputs;
}

// Without trips, a scanned output's variable sizes are zero.
InferredType Stacked(RuleContext& c, const InferredType& item, const Extent& trips, int64_t axis,
                     bool may_be_empty) {
  InferredType stacked = TypeAndShape(c, item);
  if (!stacked.shape) return stacked;
  for (Extent& extent : *stacked.shape) {
    if (extent.size.constant() || (!may_be_empty && c.FollowsFromInputs(extent.size))) continue;
    c.Leaks(extent.size, "may give an empty output in place of");
    extent = c.Unknown();
  }
  const int64_t position =
      std::clamp<int64_t>(NodeView::FromFront(axis, stacked.rank() + 1), 0, stacked.rank());
  stacked.shape->insert(stacked.shape->begin() + position, trips);
  return stacked;
}

// Whether nothing but the trip count ends the loop, and that is a size.
bool RunsAllTrips(const NodeView& c, const Graph& body, const InferredType& next_condition) {
  const std::vector<DimExpr> yes = {1};
  return (!c.Has(1) || c.In(1).sizes == yes) &&
         (next_condition.sizes == yes || next_condition.origin == body.input(1).name()) &&
         c.In(0).sizes && Present(c.In(0).sizes).size() == 1;
}

void LoopRule(RuleContext& c, BodyAnalyzer analyze) {
  const Graph& body = BodyOf(c, "body");
  for (const int input : {0, 1}) c.LeaksAll(c.In(input), "takes its trip count from");
  std::vector<InferredType> inputs;
  for (const DType dtype : {DType::kInt64, DType::kBool}) {
    const int rank =
        body.input(static_cast<int>(inputs.size())).type().tensor_type().shape().dim_size();
    inputs.push_back({.dtype = dtype, .shape = Extents(rank)});
  }
  for (int input = 2; input < c.inputs(); ++input) inputs.push_back(TypeAndShape(c, c.In(input)));
  const size_t carried = inputs.size() - 2;
  const std::vector<InferredType> outputs = AnalyzeTrips(c, analyze, inputs, 2, 1, carried);
  c.LeaksAll(outputs.at(0), "takes its trip count from");

  const bool counted = RunsAllTrips(c, body, outputs[0]);
  const DimExpr trips = counted ? Max(Present(c.In(0).sizes).front(), 0) : c.Unknown();
  for (size_t i = carried; i < c.outputs().size(); ++i) {
    c.outputs()[i] =
        Stacked(c, outputs.at(i + 1), trips, 0, /*may_be_empty=*/trips.GetBounds().min < 1);
  }
}

void ScanRule(RuleContext& c, BodyAnalyzer analyze) {
  const int64_t sliced = c.Int("num_scan_inputs", 0);
  const int64_t carried = c.inputs() - sliced;
  const std::vector<int64_t> input_axes = c.Ints("scan_input_axes", std::vector<int64_t>(sliced));
  std::vector<InferredType> inputs;
  std::optional<Extent> length;
  for (int input = 0; input < c.inputs(); ++input) {
    InferredType& inferred = inputs.emplace_back(TypeAndShape(c, c.In(input)));
    if (input < carried || !inferred.shape) continue;
    const int64_t axis = NodeView::FromFront(input_axes.at(input - carried), inferred.rank());
    c.Mixes(inferred.shape->at(axis));
    length = c.Same(length.value_or(inferred.extents()[axis]), inferred.extents()[axis]);
    inferred.shape->erase(inferred.shape->begin() + axis);
  }
  const std::vector<InferredType> outputs = AnalyzeTrips(c, analyze, inputs, 0, 0, carried);
  const std::vector<int64_t> output_axes =
      c.Ints("scan_output_axes", std::vector<int64_t>(outputs.size()));
  if (!length) length = c.Unknown();
  for (size_t i = carried; i < c.outputs().size(); ++i) {
    c.outputs()[i] =
        Stacked(c, outputs.at(i), *length, output_axes.at(i - carried), /*may_be_empty=*/false);
  }
}

void IfRule(RuleContext& c, BodyAnalyzer analyze) {
  if (const Graph* branch = CertainBranch(c)) {
    c.outputs() = analyze(*branch, {});
    return;
  }
  c.LeaksAll(c.In(0), "branches on");
  const std::vector<InferredType> then = analyze(BodyOf(c, "then_branch"), {});
  const std::vector<InferredType> otherwise = analyze(BodyOf(c, "else_branch"), {});
  for (size_t i = 0; i < c.outputs().size(); ++i) {
    std::vector<bool> forgotten;
    c.outputs()[i] = TypeAndShape(c, then.at(i));
    Widen(c, c.outputs()[i], TypeAndShape(c, otherwise.at(i)), forgotten);
  }
}

}  // namespace

bool IsControlFlow(const Node& node, int opset) {
  return IsOp(node, {"Loop", "If"}) || (IsOp(node, {"Scan"}) && opset >= 9);
}

void ApplyControlFlowRule(RuleContext& c, BodyAnalyzer analyze) {
  if (c.op() == "Loop") {
    LoopRule(c, analyze);
  } else if (c.op() == "Scan") {
    ScanRule(c, analyze);
  } else {
    IfRule(c, analyze);
  }
}

std::optional<DimExpr> CertainTrips(const NodeView& loop, const Analysis& analysis) {
  if (!IsControlFlow(loop.node(), loop.opset()) || loop.op() == "If") return std::nullopt;
  const Graph& body = BodyOf(loop, "body");
  if (loop.op() == "Loop") {
    if (!RunsAllTrips(loop, body, analysis.Of(body.output(0).name()))) return std::nullopt;
    return Max(Present(loop.In(0).sizes).front(), 0);
  }
  const InferredType& sliced = loop.In(loop.inputs() - 1);
  if (sliced.rank() < 1) return std::nullopt;
  return sliced.extents()
      .at(NodeView::FromFront(loop.Ints("scan_input_axes", {0}).back(), sliced.rank()))
      .size;
}

const Graph* CertainBranch(const NodeView& choice) {
  const auto condition = choice.ConstantInts(0);
  if (!IsOp(choice.node(), {"If"}) || !condition || condition->size() != 1) return nullptr;
  return &BodyOf(choice, condition->front() != 0 ? "then_branch" : "else_branch");
}

}  // namespace seam
