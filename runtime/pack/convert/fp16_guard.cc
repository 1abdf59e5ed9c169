#include "runtime/pack/convert/fp16_guard.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "proto/manifest.pb.h"
#include "runtime/base/status.h"
#include "runtime/bundle/checked_manifest.h"
#include "runtime/bundle/dim_expr.h"
#include "runtime/graph/ir/graph.h"
#include "runtime/graph/ir/model_file.h"
#include "runtime/graph/shapes/analysis.h"
#include "runtime/graph/shapes/inferred_type.h"
#include "runtime/graph/shapes/node_view.h"
#include "runtime/io/onnx_tensor.h"
#include "runtime/kernels/convert.h"
#include "runtime/tensor/dtype.h"
#include "runtime/tensor/layout.h"
#include "runtime/tensor/tensor.h"
#include "runtime/tensor/value.h"

namespace seam {

namespace {

constexpr double kFp16Limit = 65504.0 / 4;
constexpr double kFp16SmallestNormal = 6.1e-5;
constexpr double kUnbounded = std::numeric_limits<double>::infinity();

// These square their input on the way to a result that may be small.
constexpr char kNorms[] = "InstanceNormalization LayerNormalization LpNormalization LRN ReduceL2";
constexpr char kSums[] = "CumSum ReduceL1 ReduceLogSum ReduceSum";

struct Magnitudes {
  double peak = 0;
  double squares = 0;
};

// Of the finite elements of a float tensor.
Magnitudes MagnitudesOf(const Tensor& tensor) {
  Magnitudes found;
  if (!IsFloat(tensor.dtype())) return found;
  for (const double number : ToNumbers(tensor)) {
    if (!std::isfinite(number)) continue;
    found.peak = std::max(found.peak, std::abs(number));
    found.squares += number * number;
  }
  return found;
}

class RangeGuard {
 public:
  RangeGuard(const Bundle& bundle, const Calibration* calibration, Device& cpu)
      : bundle_(bundle), calibration_(calibration), cpu_(cpu) {
    NoteLargestBuckets(bundle.manifest());
    for (const manifest::Manifest& callee : bundle.manifest().callees()) NoteLargestBuckets(callee);
  }

  absl::StatusOr<std::set<std::string>> Run() && {
    SEAM_ASSIGN_OR_RETURN(manifest_, CheckedManifest::Check(bundle_.manifest()));
    std::vector<const checked::Step*> steps;
    for (const CheckedProgram& program : manifest_->programs())
      ForEachStep(program.body, [&](const checked::Step& step) { steps.push_back(&step); });
    // A loop hands values backwards, so go round until nothing more is found.
    size_t before = 0;
    do {
      before = wide_.size();
      for (const checked::Step* step : steps) SEAM_RETURN_IF_ERROR(Visit(*step));
    } while (wide_.size() > before && calibration_ == nullptr);
    return std::move(nodes_);
  }

 private:
  void NoteLargestBuckets(const manifest::Manifest& manifest) {
    for (const manifest::Axis& axis : manifest.axes()) {
      if (!axis.buckets().empty()) largest_[axis.name()] = *axis.buckets().rbegin();
    }
  }

  bool IsWide(const std::string& value) const { return wide_.contains(value); }
  double BoundOf(const std::string& value) const {
    return bounds_.contains(value) ? bounds_.at(value) : kUnbounded;
  }

  // Marks a value that has the elements of others as wide if one of those is.
  void PassOn(SlotId slot) {
    const std::vector<ValueSpec>& slots = manifest_->slots();
    for (const SlotId read : manifest_->ProvenanceOf(slot).reads) {
      if (IsWide(slots[read].name)) wide_.insert(slots[slot].name);
    }
  }

  absl::Status Visit(const checked::Step& step) {
    // Loops, branches and the steps for padding only hand values on.
    for (SlotId slot = 0; slot < manifest_->slots().size(); ++slot) {
      if (!manifest_->ProvenanceOf(slot).computed) PassOn(slot);
    }
    if (const auto* moves = std::get_if<checked::MoveStep>(&step.kind)) {
      for (const checked::MoveStep::Move& move : moves->moves) PassOn(move.output);
    }
    if (const auto* cpu = std::get_if<checked::CpuStep>(&step.kind))
      return VisitGraph(step, cpu->graph_file);
    const auto* device = std::get_if<checked::DeviceStep>(&step.kind);
    if (device == nullptr || !device->graph_file) return absl::OkStatus();
    return VisitGraph(step, *device->graph_file);
  }

  absl::Status VisitGraph(const checked::Step& step, const std::string& file) {
    SEAM_ASSIGN_OR_RETURN(const auto bytes, bundle_.Read(file));
    onnx::ModelProto model;
    model.ParseFromString(*bytes);
    ReadConstants(model.graph());
    const bool measured = calibration_ != nullptr && calibration_->calls.contains(step.name);
    if (measured) SEAM_RETURN_IF_ERROR(Measure(model, calibration_->calls.at(step.name)));
    if (!measured) Infer(model);
    if (std::holds_alternative<checked::DeviceStep>(step.kind)) Select(model.graph());
    return absl::OkStatus();
  }

  // An epsilon that fp16 would lose leaves its range too.
  void ReadConstants(const Graph& graph) {
    for (const onnx::TensorProto& constant : graph.initializer()) {
      if (bounds_.contains(constant.name())) continue;
      const absl::StatusOr<Tensor> tensor = TensorFromProto(constant);
      if (!tensor.ok() || !IsFloat(tensor->dtype())) continue;
      const double peak = bounds_[constant.name()] = MagnitudesOf(*tensor).peak;
      if (peak > kFp16Limit) wide_.insert(constant.name());
      if (peak > 0 && peak < kFp16SmallestNormal) tiny_.insert(constant.name());
    }
  }

  absl::Status Measure(onnx::ModelProto model, const std::vector<std::vector<Tensor>>& calls) {
    Graph& graph = *model.mutable_graph();
    graph.clear_output();
    for (const Node& node : graph.node()) {
      for (const std::string& output : node.output()) {
        if (!output.empty()) graph.add_output()->set_name(output);
      }
    }
    SEAM_ASSIGN_OR_RETURN(const auto segment, LoadOnCpu(cpu_, model));
    for (const std::vector<Tensor>& call : calls) {
      NamedValues values;
      for (int i = 0; i < graph.input_size(); ++i)
        values.push_back({graph.input(i).name(), call[i]});
      SEAM_ASSIGN_OR_RETURN(const NamedValues computed, RunByName(*segment, values));
      values.insert(values.end(), computed.begin(), computed.end());
      for (const auto& [name, value] : values) {
        const Magnitudes found = MagnitudesOf(std::get<Tensor>(value));
        if (found.peak > kFp16Limit) wide_.insert(name);
        if (found.squares <= kFp16Limit) safe_to_square_.try_emplace(name, true);
        if (found.squares > kFp16Limit) safe_to_square_[name] = false;
      }
    }
    return absl::OkStatus();
  }

  void Infer(const onnx::ModelProto& model) {
    const Analysis analysis = Analysis::OfModel(model, {.cpu = &cpu_});
    for (const Node& node : model.graph().node()) {
      const NodeView view(node, OpsetOf(model), analysis);
      const double bound = BoundOfResult(view);
      const bool squares = IsOp(node, {"Mul"}) && node.input(0) == node.input(1);
      const bool grows = squares || ListHas(kSums, node.op_type()) ||
                         IsOp(node, {"Exp", "Pow", "ReduceL2", "ReduceProd", "ReduceSumSquare"});
      const bool inherits =
          std::ranges::any_of(node.input(),
                              [&](const std::string& input) { return IsWide(input); }) &&
          !Narrows(node);
      for (const std::string& output : node.output()) {
        bounds_[output] = bound;
        if ((grows || inherits) && bound > kFp16Limit && IsFloat(analysis.Of(output).dtype))
          wide_.insert(output);
      }
    }
  }

  // Whether the node brings a large value back, as a norm's root or a softmax's quotient does.
  bool Narrows(const Node& node) const {
    return IsOp(node, {"Log", "Reciprocal", "Sqrt"}) ||
           (IsOp(node, {"Div"}) && IsWide(node.input(1)));
  }

  // The largest magnitude that the graph allows the result.
  double BoundOfResult(const NodeView& view) const {
    const Node& node = view.node();
    if (node.input_size() == 0) return kUnbounded;
    const auto bound = [&](int input) {
      return view.Has(input) ? BoundOf(node.input(input)) : kUnbounded;
    };
    const auto count = [&](const InferredType& inferred) {
      const std::optional<Shape> shape = inferred.ShapeAt(largest_);
      return shape ? static_cast<double>(ElementCount(*shape)) : kUnbounded;
    };
    if (view.In(0).dtype == DType::kBool && IsOp(node, {"Cast"})) return 1;
    if (IsOp(node, {"Cos", "Erf", "HardSigmoid", "Sigmoid", "Sign", "Sin", "Softmax", "Softsign",
                    "Tanh"}))
      return 1;
    if (IsOp(node, {"Abs", "Expand", "Flatten", "Gather", "Identity", "MaxPool", "Neg", "ReduceMax",
                    "ReduceMean", "Relu", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze"}))
      return bound(0);
    if (IsOp(node, {"Clip"})) return std::max(bound(1), bound(2));
    if (IsOp(node, {"Add", "Sub"})) return bound(0) + bound(1);
    if (IsOp(node, {"Mul"}))
      return std::isinf(bound(0) + bound(1)) ? kUnbounded : bound(0) * bound(1);
    if (IsOp(node, {"Exp"})) return std::exp(bound(0));
    if (!std::isfinite(count(view.In(0)))) return kUnbounded;
    const double terms = count(view.In(0)) / (IsOp(node, {"CumSum"}) ? 1 : count(view.Out()));
    if (ListHas(kSums, node.op_type()) && terms > 0) return bound(0) * terms;
    return kUnbounded;
  }

  void Select(const Graph& graph) {
    for (const Node& node : graph.node()) {
      const auto is_wide = [&](const std::string& value) { return IsWide(value); };
      const auto is_tiny = [&](const std::string& value) { return tiny_.contains(value); };
      const bool adds_epsilon =
          IsOp(node, {"Add", "Clip", "Max"}) && std::ranges::any_of(node.input(), is_tiny);
      // Whoever divides by the result needs the epsilon too.
      if (adds_epsilon) tiny_.insert(node.output(0));
      const bool unsafe_norm = ListHas(kNorms, node.op_type()) && !safe_to_square_[node.input(0)];
      if (unsafe_norm || std::ranges::any_of(node.input(), is_wide) ||
          std::ranges::any_of(node.output(), is_wide) || std::ranges::any_of(node.input(), is_tiny))
        nodes_.insert(node.name());
    }
  }

  const Bundle& bundle_;
  std::shared_ptr<const CheckedManifest> manifest_;
  const Calibration* calibration_;
  Device& cpu_;
  AxisSizes largest_;
  // All by value. Names are the same in every step.
  std::set<std::string> wide_;
  std::set<std::string> tiny_;
  std::map<std::string, bool> safe_to_square_;
  std::map<std::string, double> bounds_;
  std::set<std::string> nodes_;
};

}  // namespace

absl::StatusOr<std::set<std::string>> NodesBeyondFp16(const Bundle& bundle,
                                                      const Calibration* calibration, Device& cpu) {
  return RangeGuard(bundle, calibration, cpu).Run();
}

}  // namespace seam
