#include "drivers/ascend/compiler/targets.h"

#include <utility>

#include "drivers/ascend/compiler/converter.h"
#include "drivers/ascend/compiler/operators.h"

namespace seam {
namespace {

Target AscendTarget(std::string name, ShapeSupport shapes, std::vector<std::string> chips) {
  return {.name = std::move(name),
          .device = "ascend",
          .precision = Precision::kFloat16,
          .converter = MakeAtcConverter(std::move(chips), shapes),
          .shapes = shapes,
          .operators = {AscendOperators().begin(), AscendOperators().end()},
          .attributes = AscendAttributes(),
          .types = {DType::kFloat32, DType::kFloat16, DType::kInt64, DType::kInt32, DType::kUint8,
                    DType::kBool},
          .min_opset = 11,
          .max_opset = 17,  // The manual allows 18, but the plugins for two reductions stop here.
          .ir_version = 8,
          .wider_precisions = {NodePrecision::kFloat32},
          .guards_fp16 = true};
}

}  // namespace

std::vector<Target> AscendTargets() {
  return {AscendTarget("ascend-310b", ShapeSupport::kSeveral,
                       {"Ascend310B1", "Ascend310B2", "Ascend310B3", "Ascend310B4"}),
          AscendTarget("ascend-310p", ShapeSupport::kRanges,
                       {"Ascend310P1", "Ascend310P3", "Ascend310P5", "Ascend310P7"}),
          AscendTarget("ascend-910b", ShapeSupport::kRanges,
                       {"Ascend910B1", "Ascend910B2", "Ascend910B2C", "Ascend910B3", "Ascend910B4",
                        "Ascend910B4-1"})};
}

}  // namespace seam
