#include "runtime/graph/lower/lower.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "runtime/graph/lower/convert_opset.h"
#include "runtime/graph/lower/rewrites.h"
#include "runtime/graph/shapes/multiply_adds.h"

namespace seam {
namespace {

constexpr int kMaxRewriteDepth = 4;

absl::StatusOr<Lowered> LowerAtDepth(const Node& node, int opset, const Analysis& analysis,
                                     const Target& target, int depth);

// A scatter there would also cut the accelerator's work in two, which a Concat does not.
bool IsCostlyOnVendorCpu(const Lowered& lowered) {
  return lowered.multiplies_on_vendor_cpu() ||
         std::ranges::count(lowered.vendor_cpu_ops, "ScatterND") > 0;
}

// The fragment is of the target's opset.
absl::StatusOr<Lowered> Accept(Fragment fragment, int opset, const Analysis& outer,
                               const Target& target) {
  Lowered lowered;
  const Analysis analysis = Analysis::OfFragment(fragment, opset, outer);
  for (const Node& node : fragment.nodes) {
    const NodeView view(node, opset, analysis);
    SEAM_ASSIGN_OR_RETURN(const Unit unit, target.UnitFor(view));
    SEAM_RETURN_IF_ERROR(CheckAgainstSchema(view));
    lowered.accelerated |= unit == Unit::kAccelerator;
    if (unit == Unit::kVendorCpu && view.Out().from_data)
      lowered.vendor_cpu_ops.push_back(node.op_type());
  }
  lowered.fragment = std::move(fragment);
  return lowered;
}

// What a rewrite makes may need rewriting in turn.
absl::StatusOr<Lowered> LowerEach(Fragment fragment, int opset, const Analysis& outer,
                                  const Target& target, int depth) {
  Lowered whole;
  const Analysis analysis = Analysis::OfFragment(fragment, opset, outer);
  for (const Node& node : fragment.nodes) {
    SEAM_ASSIGN_OR_RETURN(Lowered part, LowerAtDepth(node, opset, analysis, target, depth));
    whole.accelerated |= part.accelerated;
    std::ranges::move(part.vendor_cpu_ops, std::back_inserter(whole.vendor_cpu_ops));
    std::ranges::move(part.fragment.nodes, std::back_inserter(whole.fragment.nodes));
    std::ranges::move(part.fragment.constants, std::back_inserter(whole.fragment.constants));
  }
  std::ranges::move(fragment.constants, std::back_inserter(whole.fragment.constants));
  return whole;
}

absl::StatusOr<Lowered> LowerAtDepth(const Node& node, int opset, const Analysis& analysis,
                                     const Target& target, int depth) {
  if (!IsStandardDomain(node.domain()))
    return absl::UnimplementedError(absl::StrCat("it is a custom operator of the domain ",
                                                 node.domain(),
                                                 ", and Seam has no definition of this use of it"));
  const NodeView view(node, opset, analysis);
  const int segment_opset = SegmentOpset(target, opset);
  absl::StatusOr<Fragment> respelled = ConvertOpset(view, segment_opset);
  absl::StatusOr<Lowered> direct =
      respelled.ok() ? Accept(*std::move(respelled), segment_opset, analysis, target)
                     : respelled.status();
  if ((direct.ok() && !IsCostlyOnVendorCpu(*direct)) || depth == kMaxRewriteDepth ||
      !IsMeaningKnown(node.op_type(), opset))
    return direct;

  for (const Rewrite& rewrite : AllRewrites()) {
    Builder builder(node.name(), segment_opset);
    if (!ListHas(rewrite.ops, node.op_type()) || !rewrite.apply(view, builder)) continue;
    if (node.output_size() == 1) builder.NameResult(node.output(0));
    absl::StatusOr<Lowered> rewritten =
        LowerEach(std::move(builder.fragment()), segment_opset, analysis, target, depth + 1);
    if (!rewritten.ok() || (direct.ok() && IsCostlyOnVendorCpu(*rewritten))) continue;
    rewritten->rewrite = std::string(rewrite.description);
    return rewritten;
  }
  return direct;
}

}  // namespace

bool Lowered::multiplies_on_vendor_cpu() const {
  return std::ranges::any_of(vendor_cpu_ops, SumsProducts);
}

int SegmentOpset(const Target& target, int model_opset) {
  return std::clamp(model_opset, target.min_opset, target.max_opset);
}

absl::StatusOr<Lowered> Lower(const Node& node, int opset, const Analysis& analysis,
                              const Target& target) {
  return LowerAtDepth(node, opset, analysis, target, 0);
}

}  // namespace seam
