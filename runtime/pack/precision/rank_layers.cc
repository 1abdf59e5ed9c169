#include "runtime/pack/precision/rank_layers.h"

#include <cmath>
#include <set>
#include <string>

#include "runtime/base/status.h"
#include "runtime/pack/precision/precision_search.h"

namespace seam {

absl::StatusOr<std::vector<report::Suspect>> RankLayers(
    const Packed& packed, const Target& target, const ConverterSettings& settings,
    std::span<const Path> samples, Device& cpu,
    const std::function<void(absl::string_view)>& progress) {
  const AccuracyGoal goal;
  const std::vector<Path> paths(samples.begin(), samples.end());
  SEAM_ASSIGN_OR_RETURN(const auto tests,
                        TestSet::Create(packed.bundle, {paths, paths}, goal, cpu));
  Target usual = target;
  usual.wider_precisions.clear();
  PrecisionSearch search(
      {packed.bundle, usual, settings, goal, samples, *tests, {}, cpu, progress});
  const std::vector<std::string> outputs = NamesOf(tests->float_model().interface().outputs);
  SEAM_ASSIGN_OR_RETURN(const std::vector<Sensitivity> ranking,
                        search.Rank({outputs.begin(), outputs.end()}));
  std::vector<report::Suspect> suspects;
  for (const Sensitivity& node : ranking) {
    const auto original = packed.original_nodes.find(node.site.node);
    report::Suspect& suspect = suspects.emplace_back();
    suspect.set_node(original == packed.original_nodes.end() ? node.site.node : original->second);
    suspect.set_op(node.site.op);
    suspect.set_relative_l2(std::sqrt(node.usual));
  }
  return suspects;
}

}  // namespace seam
