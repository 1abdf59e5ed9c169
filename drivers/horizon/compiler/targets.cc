// From the vendor's operator lists. A node outside the BPU's limits falls to the vendor's CPU
// kernel, which has limits of its own. The converter accepts some nodes that the board has no
// kernel for, so those limits matter most.
#include "drivers/horizon/compiler/targets.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <iterator>
#include <optional>
#include <span>
#include <vector>

#include "drivers/horizon/compiler/converter.h"
#include "runtime/base/check.h"
#include "runtime/graph/ir/graph.h"
#include "runtime/graph/target/conditions.h"

namespace seam {
namespace {

constexpr Unit kBpu = Unit::kAccelerator;
constexpr Unit kArm = Unit::kVendorCpu;

bool IsImage(const NodeView& n) { return OnFloats(n) && n.Rank() == 4; }
bool HasExplicitPads(const NodeView& n) { return n.String("auto_pad", "NOTSET") == "NOTSET"; }
bool HasFixedWeights(const NodeView& n) {
  return OnFloats(n) && HasFixedParameters(n) && HasOneOutput(n);
}
bool IsPlainWindow(const NodeView& n) { return HasFixedWeights(n) && HasExplicitPads(n); }

bool HasSymmetricPads(const NodeView& n) {
  const std::vector<int64_t> pads = n.Ints("pads");
  return std::ranges::equal(std::span(pads).first(pads.size() / 2),
                            std::span(pads).last(pads.size() / 2));
}

bool KernelAtMost(const NodeView& n, int64_t limit) {
  return n.StaticSize(1, 2) <= limit && n.StaticSize(1, 3) <= limit;
}
int64_t KernelVolume(const NodeView& n) {
  return n.StaticSize(1, 1) * n.StaticSize(1, 2) * n.StaticSize(1, 3);
}

bool X3Conv(const NodeView& n) {
  return IsImage(n) && IsPlainWindow(n) && KernelAtMost(n, 7) && n.StaticSize(1, 1) <= 2048 &&
         KernelVolume(n) <= 32768 &&
         std::ranges::all_of(n.Ints("dilations"),
                             [](uint64_t dilation) { return std::has_single_bit(dilation); });
}

bool X5Conv(const NodeView& n) {
  return IsImage(n) && IsPlainWindow(n) && KernelAtMost(n, 31) && n.StaticSize(1, 1) <= 8192 &&
         KernelVolume(n) <= 32767 &&
         AllAtMost(n, "dilations", AllAtMost(n, "strides", 1) ? 16 : 1) &&
         AllAtMost(n, "strides", 256) && AllAtMost(n, "pads", 256);
}

// The vendor's CPU kernel is never told of an output_shape.
bool ArmDeconv(const NodeView& n) {
  return IsImage(n) && IsPlainWindow(n) && HasSymmetricPads(n) && n.Ints("output_shape").empty();
}

bool BpuDeconv(const NodeView& n) {
  return ArmDeconv(n) && KernelAtMost(n, 14) && AllAtMost(n, "dilations", 1) &&
         n.Ints("strides") == std::vector<int64_t>{2, 2};
}

bool ArmWindow(const NodeView& n) { return IsImage(n) && IsPlainWindow(n) && HasSymmetricPads(n); }
bool Pool(const NodeView& n) {
  return IsImage(n) && IsPlainWindow(n) && AllAtMost(n, "dilations", 1);
}

// The BPU divides by the whole window, even where that reaches into padding or past the end.
bool AveragesWholeWindows(const NodeView& n) {
  if (!Pool(n) || (n.Int("count_include_pad", 0) == 0 && !AllAtMost(n, "pads", 0))) return false;
  if (n.Int("ceil_mode", 0) == 0) return true;
  const std::vector<int64_t> pads = n.Ints("pads", {0, 0, 0, 0});
  for (const int axis : {0, 1}) {
    const int64_t size = n.StaticSize(0, axis + 2);
    const int64_t room = size + pads[axis] + pads[axis + 2] - n.Ints("kernel_shape")[axis];
    if (size < 0 || room % n.Ints("strides", {1, 1})[axis] != 0) return false;
  }
  return true;
}

// An X5's BPU pads channels too, but the node has no kernel if its neighbours leave it on the CPU.
bool PadsHeightAndWidth(const NodeView& n) {
  const auto a = n.PadAmounts();
  return IsImage(n) && HasFixedParameters(n) && a && std::ranges::min(*a) >= 0 &&
         (*a)[0] + (*a)[1] + (*a)[4] + (*a)[5] == 0;
}

bool NeverShrinks(const NodeView& resize) {
  const std::vector<double> scales = resize.ConstantNumbers(2).value_or(std::vector<double>());
  if (!scales.empty()) return std::ranges::min(scales) >= 1;
  return std::ranges::all_of(std::array{2, 3}, [&](int axis) {
    const DimExpr growth = resize.Out().extents()[axis].size - resize.In(0).extents()[axis].size;
    // Sizes that vary are taken to grow, as they do where a decoder meets a skip connection.
    return growth.constant().value_or(0) >= 0;
  });
}

// hb_mapper clips a cubic Resize's overshoot, takes another default for a linear one's coordinates
// than ONNX does, and is far off where a linear one shrinks.
bool ResizesHeightAndWidth(const NodeView& n) {
  if (!IsImage(n) || !HasFixedParameters(n) ||
      !std::ranges::equal(std::span(n.In(0).extents()).first(2),
                          std::span(n.Out().extents()).first(2))) {
    return false;
  }
  const std::string coordinates = n.String("coordinate_transformation_mode", "");
  const std::string mode = n.String("mode", "nearest");
  if (coordinates == "tf_crop_and_resize") return false;
  return mode == "nearest" || (mode == "linear" && !coordinates.empty() && NeverShrinks(n));
}

bool ReducesHeightAndWidth(const NodeView& n) {
  return IsImage(n) && n.ReducedAxes() == std::vector<int64_t>{2, 3};
}
bool ReducesOneAxis(const NodeView& n) {
  return OnFloats(n) && n.ReducedAxes().value_or(std::vector<int64_t>()).size() == 1;
}
bool ArmReduce(const NodeView& n) {
  return ReducesOneAxis(n) ||
         (OnFloats(n) && n.ReducedAxes() && std::ssize(Present(n.ReducedAxes())) == n.Rank());
}
bool ArmBroadcast(const NodeView& n) { return n.Out().rank() <= 5; }

// hb_mapper drops a clip without a word, so its like are not trusted either.
bool ForwardOnly(const NodeView& n) {
  if (FindAttribute(n.node(), "clip") != nullptr ||
      FindAttribute(n.node(), "activations") != nullptr || n.Int("input_forget", 0) != 0) {
    return false;
  }
  return OnFloats(n) && n.String("direction", "forward") == "forward" && n.In(1).IsConstant() &&
         n.In(2).IsConstant() && !n.Has(4) && !n.Has(7);
}

// hb_mapper unrolls these for the BPU. It crashes on a GRU that lacks its second output, and on
// one of several rows without a bias. It fails on an initial cell state of several rows.
bool UnrollableGru(const NodeView& n) {
  return ForwardOnly(n) && n.HasOutput(1) && (n.Has(3) || n.StaticSize(0, 1) == 1);
}
bool UnrollableLstm(const NodeView& n) {
  return ForwardOnly(n) && (!n.Has(6) || n.StaticSize(0, 1) == 1);
}

// The BPU's lookup tables have fixed constants, whatever the node says: HardSigmoid's are
// PyTorch's, and Selu's are ONNX's defaults.
bool IsNear(float value, double wanted) { return std::abs(value - wanted) < 1e-4; }
bool BpuHardSigmoid(const NodeView& n) {
  return OnFloats(n) && IsNear(n.Float("alpha", 0.2F), 1.0 / 6) &&
         IsNear(n.Float("beta", 0.5F), 0.5);
}
bool BpuSelu(const NodeView& n) {
  constexpr float kAlpha = 1.67326F;
  constexpr float kGamma = 1.0507F;
  return OnFloats(n) && IsNear(n.Float("alpha", kAlpha), kAlpha) &&
         IsNear(n.Float("gamma", kGamma), kGamma);
}

// For an X5, hb_mapper clips the input of both to the range of the result, which costs more the
// steeper the slope. A PRelu's slope below -1 gives nonsense.
bool X5LeakyRelu(const NodeView& n) {
  return OnFloats(n) && std::abs(n.Float("alpha", 0.01F)) <= 0.25;
}
bool X5PRelu(const NodeView& n) {
  const std::optional<std::vector<double>> slopes = n.ConstantNumbers(1);
  return OnFloats(n) && slopes &&
         std::ranges::all_of(*slopes, [](double slope) { return slope > -1; });
}

// No negative index has been seen to work.
bool GathersFromTheFront(const NodeView& n) {
  const std::vector<int64_t> indices = n.ConstantInts(1).value_or(std::vector<int64_t>());
  return std::ranges::all_of(indices, [](int64_t index) { return index >= 0; });
}

bool WhereWithFullCondition(const NodeView& n) {
  return n.In(0).shape == n.Out().shape &&
         (n.Out().dtype == DType::kFloat32 || n.Out().dtype == DType::kInt64);
}

constexpr OpSupport kX3Operators[] = {
    {"Conv", kBpu, X3Conv},
    {"AveragePool", kBpu,
     [](const NodeView& n) { return AveragesWholeWindows(n) && AllAtMost(n, "kernel_shape", 7); }},
    {"Add Mul Sum", kBpu, [](const NodeView& n) { return OnFloats(n) && ArmBroadcast(n); }},
    {"Cos Sigmoid Sin Softplus Sqrt Tanh", kBpu, OnFloats},
    {"Gemm MatMul", kBpu, [](const NodeView& n) { return OnFloats(n) && !n.In(1).from_data; }},
    {"Conv", kArm, ArmWindow, "in 2-D, with a kernel up to 7 or with symmetric pads"},
    {"LeakyRelu PRelu", kBpu, HasFixedWeights, "on floats, with fixed slopes"},
    // An X5 would put these on its BPU, in code that the vendor's simulator aborts on.
    {"Gather", kArm, GathersFromTheFront},
    {"GatherElements", kArm, OnFloats, "on floats"},
};

constexpr OpSupport kX5Operators[] = {
    {"Conv", kBpu, X5Conv},
    {"AveragePool", kBpu, AveragesWholeWindows},
    {"Abs Acos Acosh Add Asin Asinh Atan Atanh Ceil Cos Cosh Div Elu Erf Floor Gemm Log MatMul "
     "Max Mul Round Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Sub Sum Tan Tanh",
     kBpu, OnFloats},
    {"LeakyRelu", kBpu, X5LeakyRelu, "on floats, with a slope up to 0.25"},
    {"PRelu", kBpu, X5PRelu, "on floats, with fixed slopes above -1"},
    {"ReduceMax ReduceMean ReduceSum", kBpu, ReducesOneAxis},
    // hb_mapper takes a 3-D Conv for the BPU, and then fails on it or computes something else.
    {"Conv", kArm,
     [](const NodeView& n) { return n.Rank() <= 4 && IsPlainWindow(n) && HasSymmetricPads(n); },
     "in 1-D or 2-D, with a 2-D kernel up to 31 or with symmetric pads"},
    {"Mod", kArm},
    {"ArgMin", kArm, OnFloats, "on floats"},
};

// After each chip's own lines.
constexpr OpSupport kCommonOperators[] = {
    {"Pad", kBpu, PadsHeightAndWidth,
     "on floats of rank 4, adding a fixed amount to height and width"},
    {"ConvTranspose", kBpu, BpuDeconv},
    {"ConvTranspose", kArm, ArmDeconv,
     "in 2-D, with fixed weights and symmetric pads, and without output_shape"},
    {"MaxPool", kBpu, Pool, "in 2-D, without dilation or indices"},
    {"AveragePool", kArm, AveragesWholeWindows,
     "in 2-D, without dilation, and dividing by the whole window"},
    {"GlobalAveragePool GlobalMaxPool", kBpu, IsImage, "in 2-D"},
    {"Resize", kBpu, ResizesHeightAndWidth,
     "on height and width, by fixed amounts; nearest, or linear to no smaller a size with its "
     "coordinate_transformation_mode written out"},
    {"ReduceMean", kBpu, ReducesHeightAndWidth},
    {"Exp Reciprocal Relu", kBpu, OnFloats, "on floats"},
    {"HardSigmoid", kBpu, BpuHardSigmoid, "on floats, with an alpha of 1/6 and a beta of 1/2"},
    {"Selu", kBpu, BpuSelu, "on floats, with the usual constants"},
    {"BatchNormalization Clip Pow", kBpu, HasFixedWeights, "on floats, with fixed parameters"},
    {"Concat Flatten Identity Reshape Squeeze Unsqueeze Cast Not And Or", kArm},
    {"Gather", kArm,
     [](const NodeView& n) { return n.In(0).IsConstant() && GathersFromTheFront(n); },
     "from a constant table, without constant indices that count from the end"},
    {"ScatterElements", kArm,
     [](const NodeView& n) { return OnFloats(n) && n.In(1).dtype == DType::kInt32; },
     "on floats, with int32 indices"},
    {"Expand Slice Tile", kArm, HasFixedParameters, "with fixed parameters"},
    {"Add Div Equal Greater Less Max Min Mul Sub Sum", kArm, ArmBroadcast, "up to rank 5"},
    {"Pow", kArm, [](const NodeView& n) { return OnFloats(n) && ArmBroadcast(n); },
     "on floats, up to rank 5"},
    {"Transpose", kArm,
     [](const NodeView& n) { return OnFloats(n) || n.In(0).dtype == DType::kInt32; },
     "on float32 and int32"},
    {"Abs Acos Acosh ArgMax Asin Asinh Atan Atanh Ceil Cos Cosh DepthToSpace Elu Erf Floor "
     "GatherND Gemm Log LogSoftmax LRN "
     "MatMul Neg Round ScatterND Sigmoid Sign Sin Sinh Softmax Softplus "
     "Softsign SpaceToDepth Split Sqrt Tan Tanh",
     kArm, OnFloats, "on floats"},
    {"InstanceNormalization", kArm, HasFixedWeights, "on floats, with fixed parameters"},
    {"ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum "
     "ReduceSumSquare",
     kArm, ArmReduce, "on floats, along one axis or all"},
    {"GRU", kArm, UnrollableGru,
     "forwards, with the usual activations, constant weights and both outputs, without "
     "lengths, and with a bias or one row"},
    {"LSTM", kArm, UnrollableLstm,
     "forwards, with the usual activations and constant weights, without lengths, and with an "
     "initial cell state only for "
     "one row"},
    {"Where", kArm, WhereWithFullCondition,
     "on float32 or int64, with a condition of the result's shape"},
};

Target HorizonTarget(const HorizonChip& chip) {
  const bool nash = chip.family == BpuFamily::kNash;
  Target target{.name = std::string(chip.target),
                .device = "horizon",
                .precision = Precision::kInt8,
                .converter = MakeHorizonConverter(chip),
                .types = {DType::kFloat32, DType::kInt64, DType::kInt32, DType::kBool},
                .min_opset = 11,
                .max_opset = nash ? 19 : 11,
                .ir_version = nash ? 9 : 7,
                .max_inputs = 32,
                .max_outputs = 32,
                .plain_inputs = true,
                .folds_shapes = true,
                .trims_segments = true,
                .wider_precisions = {NodePrecision::kInt16, NodePrecision::kFloat32}};
  if (chip.family == BpuFamily::kBernoulli) {
    std::ranges::copy(kX3Operators, std::back_inserter(target.operators));
    target.wider_precisions = {NodePrecision::kFloat32};
    // The first figure is from hb_mapper's estimates with and without masks, and the second is an
    // assumption. See "Masks" in docs/performance.md.
    target.mask_costs = {.seconds_per_element = 8e-9, .cpu_seconds_per_operation = 5e-10};
  } else {
    // Little of Nash's list is public, so it starts from the X5's.
    std::ranges::copy(kX5Operators, std::back_inserter(target.operators));
  }
  std::ranges::copy(kCommonOperators, std::back_inserter(target.operators));
  return target;
}

}  // namespace

std::vector<Target> HorizonTargets() {
  std::vector<Target> targets;
  std::ranges::transform(kHorizonChips, std::back_inserter(targets), HorizonTarget);
  return targets;
}

}  // namespace seam
