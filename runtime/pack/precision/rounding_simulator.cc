#include "runtime/pack/precision/rounding_simulator.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <set>
#include <span>
#include <utility>

#include "runtime/base/status.h"
#include "runtime/graph/ir/builder.h"
#include "runtime/graph/ir/producers.h"
#include "runtime/graph/partition/schedule.h"
#include "runtime/graph/passes/working_graph.h"
#include "runtime/graph/shapes/multiply_adds.h"
#include "runtime/pack/calibrate/calibration.h"
#include "runtime/pack/quantize/channel_probe.h"
#include "runtime/pack/quantize/narrow_ranges.h"
#include "runtime/pack/quantize/prepare.h"
#include "runtime/tensor/integer_steps.h"

namespace seam {
namespace {

constexpr char kStepsInput[] = "seam_rounding_steps";
constexpr float kStepsOfFloat = 0x1p24F;
constexpr double kSmallestPeak = 1e-20;

using Peaks = std::map<std::string, double>;  // By tensor.

// What a converter would know of a device step's graph. It is empty for half floats.
struct CalibratedGraph {
  std::vector<RoundedLayer> rounded;
  Peaks peaks;       // Of each float tensor that depends on the inputs.
  Peaks int8_peaks;  // Where each of those saturates in int8.
};

absl::StatusOr<Peaks> MeasureNarrowedPeaks(WorkingGraph working,
                                           std::span<const std::string> values,
                                           std::span<const NamedValues> calls) {
  const std::set<std::string> none;
  SegmentEditor editor(working, none);
  SEAM_RETURN_IF_ERROR(NarrowRanges(editor, calls, none));
  editor.Finish();
  return MeasurePeaks(working, values, calls);
}

absl::StatusOr<Peaks> MeasurePercentiles(const WorkingGraph& working,
                                         std::span<const std::string> values,
                                         std::span<const NamedValues> calls, double share) {
  SEAM_ASSIGN_OR_RETURN(const auto histograms, MeasureHistograms(working, values, calls));
  Peaks peaks;
  for (size_t i = 0; i < values.size(); ++i) peaks[values[i]] = histograms[i].Percentile(share);
  return peaks;
}

absl::StatusOr<CalibratedGraph> Calibrate(WorkingGraph& working, std::span<const NamedValues> calls,
                                          const Converter& converter,
                                          const ConverterSettings& settings) {
  CalibratedGraph calibrated;
  SEAM_ASSIGN_OR_RETURN(calibrated.rounded, PrepareForRounding(working, calls, {}));
  std::vector<std::string> values;
  const Analysis analysis = working.Analyze();
  for (const auto& [name, type] : analysis.inferred) {
    if (type.from_data && type.dtype == DType::kFloat32) values.push_back(name);
  }
  SEAM_ASSIGN_OR_RETURN(calibrated.peaks, MeasurePeaks(working, values, calls));
  SEAM_ASSIGN_OR_RETURN(
      calibrated.int8_peaks,
      converter.TakesRangesFromClips(settings)
          ? MeasureNarrowedPeaks(working, values, calls)
          : MeasurePercentiles(working, values, calls, converter.PercentileOfRanges()));
  return calibrated;
}

// Rewrites one device step's graph.
class RoundingWriter {
 public:
  RoundingWriter(WorkingGraph working, CalibratedGraph calibrated, Precision precision)
      : working_(std::move(working)),
        analysis_(working_.Analyze()),
        producers_(working_.graph()),
        precision_(precision),
        peaks_(std::move(calibrated.peaks)),
        int8_peaks_(std::move(calibrated.int8_peaks)),
        builder_("seam_rounding", working_.opset()) {
    for (RoundedLayer& layer : calibrated.rounded)
      rounded_[layer.node] = std::move(layer.constants);
    for (const Node& node : working_.graph().node()) {
      if (!IsOp(node, {"Mul"})) continue;
      const Node* gate = producers_.Find(node.input(1), "HardSigmoid Sigmoid");
      if (gate != nullptr && gate->input(0) == node.input(0)) gates_.insert(node.input(1));
    }
  }

  std::string Write(std::vector<RoundingSimulator::Site>& sites) {
    for (const Node& node : working_.graph().node()) {
      if (!IsSite(node)) {
        builder_.fragment().nodes.push_back(WithChosenConstants(node));
        continue;
      }
      const std::string index = builder_.Scalar(DType::kInt64, static_cast<double>(sites.size()));
      AddWithRounding(node, builder_.Op("Gather", {kStepsInput, index}));
      const bool is_gated = node.input_size() == 2 && gates_.contains(node.input(1));
      sites.push_back({node.name(), node.op_type(), is_gated});
    }
    onnx::ModelProto model = working_.model;
    Graph& graph = *model.mutable_graph();
    graph.clear_node();
    AppendFragment(std::move(builder_.fragment()), graph);
    *graph.add_input() = InferredType{.dtype = DType::kFloat32}.ToOnnx(kStepsInput);
    return model.SerializeAsString();
  }

 private:
  bool IsActivation(const std::string& name) const {
    return !name.empty() && !gates_.contains(name) && analysis_.Of(name).from_data &&
           analysis_.Of(name).dtype == DType::kFloat32;
  }

  bool IsSite(const Node& node) const {
    const bool adds_bias = std::ranges::any_of(
        node.input(), [&](const std::string& name) { return chosen_.contains(name); });
    return !adds_bias && !OnlyMovesData(node) && !gates_.contains(node.output(0)) &&
           !IsOp(node, {"Clip", "MaxPool", "Relu", "Shape", "Size"}) &&
           std::ranges::any_of(node.input(),
                               [&](const std::string& name) { return IsActivation(name); });
  }

  // The axis along which each index has a scale of its own, if there is one.
  static std::optional<int> AxisOfScales(const NodeView& node, int input) {
    if (node.op() == "Conv") return 0;
    if (node.op() == "ConvTranspose") return 1;
    if (node.op() == "Gemm") return node.Int("transB", 0) == 0 ? 1 : 0;
    return node.op() == "MatMul" ? std::optional(node.Rank(input) - 1) : std::nullopt;
  }

  std::string PeakOf(const NodeView& node, int input) {
    if (node.In(input).from_data) return Peak(peaks_, node.Input(input));
    const std::string magnitudes = builder_.Op("Abs", {node.Input(input)});
    const std::optional<int> kept = AxisOfScales(node, input);
    std::vector<int64_t> axes(std::max(node.Rank(input), 0));
    std::iota(axes.begin(), axes.end(), 0);
    if (kept) std::erase(axes, *kept);
    const std::string peak = axes.empty() ? builder_.Op("ReduceMax", {magnitudes})
                                          : builder_.WithAxes("ReduceMax", magnitudes, axes);
    return builder_.Op("Max", {peak, Number(kSmallestPeak)});
  }

  std::string Number(double value) { return builder_.Scalar(DType::kFloat32, value); }

  std::string Peak(const Peaks& peaks, const std::string& value) {
    return Number(std::max(peaks.at(value), kSmallestPeak));
  }

  std::string IsRounding(const std::string& steps) {
    return builder_.Op("Less", {steps, Number(kStepsOfFloat)});
  }

  std::string RoundedToHalf(const std::string& x, const std::string& steps) {
    const std::string half = builder_.Cast(builder_.Cast(x, DType::kFloat16), DType::kFloat32);
    return builder_.Op("Where", {IsRounding(steps), half, x});
  }

  std::string Rounded(const NodeView& node, int input, const std::string& steps) {
    const std::string x = node.Input(input);
    if (precision_ == Precision::kFloat16) return RoundedToHalf(x, steps);
    if (node.In(input).from_data) return RoundedActivation(x, steps);
    // Weights have 8 bits even where activations have 16.
    const std::string count =
        builder_.Op("Where", {IsRounding(steps), Number(kStepsOfInt8), steps});
    return RoundedToSteps(x, builder_.Op("Div", {PeakOf(node, input), count}));
  }

  std::string RoundedToSteps(const std::string& x, const std::string& scale) {
    return builder_.Op("Mul", {builder_.Op("Round", {builder_.Op("Div", {x, scale})}), scale});
  }

  std::string RoundedActivation(const std::string& x, const std::string& steps) {
    const std::string is_int8 = builder_.Op("Less", {steps, Number(kStepsOfInt16)});
    const std::string peak = builder_.Op("Where", {is_int8, Peak(int8_peaks_, x), Peak(peaks_, x)});
    const std::string limit = builder_.Op("Where", {is_int8, peak, Number(INFINITY)});
    const std::string clipped = builder_.Op("Clip", {x, builder_.Op("Neg", {limit}), limit});
    return RoundedToSteps(clipped, builder_.Op("Div", {peak, steps}));
  }

  // A MatMul's bias is read by a later node, so the choices are kept for all nodes.
  void ChooseRoundedConstants(const std::string& node, const std::string& steps) {
    for (onnx::TensorProto& constant : rounded_[node]) {
      const std::string exact = constant.name();
      constant.set_name("seam_rounded_" + exact);
      chosen_[exact] = builder_.Op("Where", {IsRounding(steps), constant.name(), exact});
      builder_.fragment().constants.push_back(std::move(constant));
    }
  }

  Node WithChosenConstants(Node node) const {
    for (std::string& input : *node.mutable_input()) {
      if (chosen_.contains(input)) input = chosen_.at(input);
    }
    return node;
  }

  void AddWithRounding(const Node& original, const std::string& steps) {
    ChooseRoundedConstants(original.name(), steps);
    Node node = WithChosenConstants(original);
    const NodeView view(original, working_.opset(), analysis_);
    for (int input = 0; input < view.inputs(); ++input) {
      const bool is_weight =
          input == 1 && view.In(1).dtype == DType::kFloat32 && SumsProducts(view.op());
      if (IsActivation(view.Input(input)) || (is_weight && !chosen_.contains(view.Input(input))))
        node.set_input(input, Rounded(view, input, steps));
    }
    const std::string& result = original.output(0);
    const std::string exact = "seam_exact_" + result;
    if (IsActivation(result)) node.set_output(0, exact);
    builder_.fragment().nodes.push_back(std::move(node));
    if (!IsActivation(result)) return;
    if (precision_ == Precision::kFloat16) {
      RoundedToHalf(exact, steps);
    } else {
      RoundedResult(view, exact, steps);
    }
    builder_.NameResult(result);
  }

  // An integer result takes its reader's width, and so has 16 bits at most. With inputs of 16 bits,
  // the device also shifts a convolution's sums so far that one step of the result is no finer than
  // one step of the input times the largest weight. It truncates them twice, which makes the
  // error that of steps twice as large.
  void RoundedResult(const NodeView& node, const std::string& exact, const std::string& steps) {
    std::string peak = Peak(peaks_, node.node().output(0));
    if (node.op() == "Conv") {
      const std::string weight =
          builder_.Op("ReduceMax", {PeakOf(node, 1)}, {IntAttribute("keepdims", 0)});
      const std::string input =
          builder_.Op("ReduceMax", {PeakOf(node, 0)}, {IntAttribute("keepdims", 0)});
      peak = builder_.Op("Max", {peak, builder_.Op("Mul", {input, weight})});
      peak = builder_.Op("Mul", {peak, Number(2)});
    }
    const std::string scale = builder_.Op("Div", {peak, Number(kStepsOfInt16)});
    const std::string rounded = RoundedToSteps(exact, scale);
    builder_.Op("Where", {IsRounding(steps), rounded, exact});
  }

  WorkingGraph working_;
  const Analysis analysis_;
  const Producers producers_;
  const Precision precision_;
  const Peaks peaks_;
  const Peaks int8_peaks_;
  Builder builder_;
  std::set<std::string> gates_;  // A converter computes x * gate(x) as one function.
  std::map<std::string, std::vector<onnx::TensorProto>> rounded_;  // By node.
  std::map<std::string, std::string> chosen_;  // What stands for each constant that has those.
};

// A step's calls by the names of its graph's inputs.
std::vector<NamedValues> NamedCalls(const std::vector<std::vector<Tensor>>& calls,
                                    const Graph& graph) {
  std::vector<NamedValues> named;
  for (const std::vector<Tensor>& call : calls) {
    NamedValues& inputs = named.emplace_back();
    for (int i = 0; i < graph.input_size(); ++i) inputs.push_back({graph.input(i).name(), call[i]});
  }
  return named;
}

// A CPU that supplies the last input of the graphs that RoundingWriter wrote.
class SupplyingDevice : public Device {
 public:
  SupplyingDevice(Device& cpu, Tensor steps) : cpu_(cpu), steps_(std::move(steps)) {}

  const DeviceInfo& info() const override { return cpu_.info(); }

  absl::StatusOr<std::unique_ptr<Segment>> Load(const SegmentSource& source) override {
    SEAM_ASSIGN_OR_RETURN(std::unique_ptr<Segment> segment, cpu_.Load(source));
    const std::vector<Port>& inputs = segment->signature().inputs;
    if (inputs.empty() || inputs.back().name != kStepsInput) return segment;
    return std::make_unique<Supplied>(std::move(segment), steps_);
  }

 private:
  class Supplied : public Segment {
   public:
    Supplied(std::unique_ptr<Segment> graph, Tensor steps)
        : graph_(std::move(graph)), steps_(std::move(steps)), signature_(graph_->signature()) {
      signature_.inputs.pop_back();
    }

    const Signature& signature() const override { return signature_; }

    absl::Status Run(std::span<const Value> inputs, std::span<Value> outputs) override {
      std::vector<Value> all(inputs.begin(), inputs.end());
      all.emplace_back(steps_);
      return graph_->Run(all, outputs);
    }

   private:
    const std::unique_ptr<Segment> graph_;
    const Tensor steps_;
    Signature signature_;
  };

  Device& cpu_;
  const Tensor steps_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RoundingSimulator>> RoundingSimulator::Create(
    Bundle bundle, const Target& target, const ConverterSettings& settings,
    std::span<const Path> samples, Device& cpu) {
  const Precision precision = target.precision;
  std::unique_ptr<RoundingSimulator> simulator(new RoundingSimulator);
  Calibration calibration;
  if (precision == Precision::kInt8) {
    SEAM_ASSIGN_OR_RETURN(calibration,
                          Calibration::Collect(bundle, samples, cpu, /*for_each_bucket=*/false));
  }
  std::vector<const manifest::Step*> steps;
  ForEachStep(bundle.manifest(), [&](manifest::Step& step) {
    if (step.has_device()) steps.push_back(&step);
  });
  for (const manifest::Step* step : steps) {
    SEAM_ASSIGN_OR_RETURN(const auto bytes, bundle.Read(step->device().onnx()));
    WorkingGraph working{.analysis_options = {.cpu = &cpu}};
    working.model.ParseFromString(*bytes);
    const std::vector<NamedValues> calls =
        NamedCalls(calibration.calls[step->name()], working.graph());
    CalibratedGraph calibrated;
    if (precision == Precision::kInt8) {
      if (calls.empty()) continue;  // It could not be converted either.
      SEAM_ASSIGN_OR_RETURN(calibrated, Calibrate(working, calls, *target.converter, settings));
    }
    RoundingWriter writer(std::move(working), std::move(calibrated), precision);
    bundle.AddFile(step->device().onnx(), writer.Write(simulator->sites_));
  }
  simulator->steps_ = Tensor::Allocate(DType::kFloat32, {std::ssize(simulator->sites_)});
  simulator->SetPrecisions({});
  simulator->device_ = std::make_unique<SupplyingDevice>(cpu, simulator->steps_);
  SEAM_ASSIGN_OR_RETURN(
      simulator->model_,
      Model::Load(bundle, {.cpu = simulator->device_.get(), .cpu_threads = &simulator->thread_}));
  return simulator;
}

void RoundingSimulator::SetPrecisions(const Precisions& precisions) {
  for (size_t i = 0; i < sites_.size(); ++i) {
    float& steps = steps_.elements<float>()[i];
    const auto wider = precisions.find(sites_[i].node);
    steps = kStepsOfInt8;
    if (wider != precisions.end())
      steps = wider->second == NodePrecision::kInt16 ? kStepsOfInt16 : kStepsOfFloat;
  }
}

Precisions RoundingSimulator::AllExact() const {
  Precisions precisions;
  for (const Site& site : sites_) precisions[site.node] = NodePrecision::kFloat32;
  return precisions;
}

}  // namespace seam
