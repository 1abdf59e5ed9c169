#include "runtime/graph/ir/host_step.h"

namespace seam {
namespace {

constexpr char kHostStepDomain[] = "seam.host";

const char* OperatorOf(const manifest::Step& step) {
  if (step.has_supply()) return "Supply";
  if (step.has_call()) return "Call";
  if (step.has_append()) return "Append";
  if (step.has_shape_of()) return "ShapeOf";
  return step.has_unpad() ? "Unpad" : "Repad";
}

}  // namespace

std::string AddHostStep(Builder& builder, const manifest::Step& step,
                        const std::vector<std::string>& inputs) {
  std::string result =
      builder.Op(OperatorOf(step), inputs, {StringAttribute("step", step.SerializeAsString())});
  builder.fragment().nodes.back().set_domain(kHostStepDomain);
  return result;
}

bool IsHostStep(const Node& node) { return node.domain() == kHostStepDomain; }

std::optional<manifest::Step> ReadHostStep(const Node& node) {
  if (!IsHostStep(node)) return std::nullopt;
  manifest::Step step;
  step.ParseFromString(FindAttribute(node, "step")->s());
  return step;
}

std::vector<const manifest::ValueInfo*> OutputsOf(const manifest::Step& step) {
  if (step.has_supply()) return {&step.supply().output()};
  if (step.has_unpad()) return {&step.unpad().output()};
  if (step.has_repad()) return {&step.repad().output()};
  if (step.has_append()) return {&step.append().output()};
  if (step.has_shape_of()) return {&step.shape_of().output()};
  return {step.call().outputs().pointer_begin(), step.call().outputs().pointer_end()};
}

}  // namespace seam
