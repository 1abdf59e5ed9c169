// What atc's ONNX parser takes, from Huawei's parser map and published plugins. That promises no
// kernel for a given chip, so this is a first guess and the converter has the last word.
#include "drivers/ascend/targets.h"

#include <utility>

#include "drivers/ascend/converter.h"
#include "runtime/pack/conditions.h"

namespace seam {
namespace {

// Left out although they parse: If, the sequence and random operators, and those whose output size
// depends on data, which gears cannot have; IsNaN and IsInf, since a 310 saturates and never sees
// either; Einsum, GridSample, Tan and Trilu, which ONNX Runtime's provider withholds too.
constexpr OpSupport kAscendOperators[] = {
    {"Add And Cast Concat Div Equal Expand Flatten Gather GatherElements GatherND Greater "
     "GreaterOrEqual Identity Less "
     "LessOrEqual Max Min Mul Neg Not Or Reshape ScatterElements ScatterND Split Squeeze Sub Sum "
     "Tile Transpose Unsqueeze Where Xor"},
    {"ConstantOfShape Range Shape Size"},
    {"Abs Acos Acosh ArgMax ArgMin Asin Asinh Atan Atanh Ceil Celu Clip Cos Cosh DepthToSpace Elu "
     "Erf Exp Floor Gemm "
     "GlobalAveragePool GlobalMaxPool HardSigmoid HardSwish Hardmax LeakyRelu Log LogSoftmax "
     "LpNormalization LRN MatMul Mean Pow PRelu "
     "Reciprocal Relu Round Selu Sigmoid Sign Sin Sinh Softmax Softplus Softsign SpaceToDepth Sqrt "
     "Tanh ThresholdedRelu TopK",
     Unit::kAccelerator, OnFloats, "on floats"},
    {"CumSum Pad ReduceMax ReduceMin ReduceProd ReduceSum Slice", Unit::kAccelerator,
     HasFixedParameters, "with fixed parameters"},
    {"AveragePool BatchNormalization Conv ConvTranspose InstanceNormalization LayerNormalization "
     "MaxPool ReduceLogSum "
     "ReduceL1 ReduceL2 ReduceLogSumExp ReduceMean ReduceSumSquare Resize",
     Unit::kAccelerator,
     [](const NodeView& n) { return OnFloats(n) && HasFixedParameters(n) && HasOneOutput(n); },
     "on floats, with fixed parameters and one output"},
    {"GRU LSTM", Unit::kAccelerator,
     [](const NodeView& n) {
       return n.In(1).IsConstant() && n.In(2).IsConstant() && !n.Has(4) && !n.Has(7);
     },
     "with constant weights, and without lengths or peepholes"},
};

Target AscendTarget(std::string name, ShapeSupport shapes, std::vector<std::string> chips) {
  return {.name = std::move(name),
          .device = "ascend",
          .precision = Precision::kFloat16,
          .converter = MakeAtcConverter(std::move(chips)),
          .shapes = shapes,
          .operators = {std::begin(kAscendOperators), std::end(kAscendOperators)},
          .types = {DType::kFloat32, DType::kFloat16, DType::kInt64, DType::kInt32, DType::kUint8,
                    DType::kBool},
          .min_opset = 11,
          .max_opset = 17,  // The manual allows 18, but the plugins for two reductions stop here.
          .ir_version = 8,
          .guards_fp16 = true};
}

}  // namespace

std::vector<Target> AscendTargets() {
  return {AscendTarget("ascend-310b", ShapeSupport::kGears,
                       {"Ascend310B1", "Ascend310B2", "Ascend310B3", "Ascend310B4"}),
          AscendTarget("ascend-310p", ShapeSupport::kRanges,
                       {"Ascend310P1", "Ascend310P3", "Ascend310P5", "Ascend310P7"}),
          AscendTarget("ascend-910b", ShapeSupport::kRanges,
                       {"Ascend910B1", "Ascend910B2", "Ascend910B2C", "Ascend910B3", "Ascend910B4",
                        "Ascend910B4-1"})};
}

std::string TargetOfSoc(const std::string& soc) {
  // Any other chip's files are served as a 310B's are.
  return soc.starts_with("Ascend310P")  ? "ascend-310p"
         : soc.starts_with("Ascend910") ? "ascend-910b"
                                        : "ascend-310b";
}

}  // namespace seam
