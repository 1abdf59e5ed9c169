#include "runtime/pack/precision/precision_search.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "runtime/base/status.h"
#include "runtime/pack/precision/transformer_nodes.h"

namespace seam {
namespace {

constexpr size_t kSimulatedSamples = 3;
// Where float means the CPU, no more than this share of the multiply-adds may go there.
constexpr double kMostWorkInFloat = 0.15;
// So many may always go there, since a board's CPU does them in about a millisecond.
constexpr double kFewMultiplyAdds = 1e6;
// Against int16, what float costs. It takes the CPU, and cuts the accelerator's work in two.
constexpr double kCostOfFloat = 32;
// Each try aims further below the goal than the one before. So does a try that starts far above it,
// since the simulation then has the most room to be wrong.
constexpr double kGrowthOfMargin = 1.26;
constexpr double kLargestMargin = 2;

double SquaredErrorAt(const Sensitivity& node, const Precisions& precisions) {
  const auto wider = precisions.find(node.site.node);
  if (wider == precisions.end()) return node.usual;
  return wider->second == NodePrecision::kInt16 ? node.in_int16 : 0;
}

double TotalSquaredError(std::span<const Sensitivity> nodes, const Precisions& precisions) {
  double total = 0;
  for (const Sensitivity& node : nodes) total += SquaredErrorAt(node, precisions);
  return total;
}

}  // namespace

PrecisionSearch::PrecisionSearch(Problem problem) : problem_(std::move(problem)) {
  for (const auto& [node, work] : problem_.work) total_work_ += work;
}

bool PrecisionSearch::Offers(NodePrecision precision) const {
  return std::ranges::count(problem_.target.wider_precisions, precision) > 0;
}

absl::StatusOr<RoundingSimulator*> PrecisionSearch::Simulator() {
  if (simulator_ == nullptr) {
    SEAM_ASSIGN_OR_RETURN(
        simulator_, RoundingSimulator::Create(problem_.bundle, problem_.target, problem_.settings,
                                              problem_.samples, problem_.cpu));
  }
  return simulator_.get();
}

absl::StatusOr<Precisions> PrecisionSearch::FirstTry() {
  Precisions precisions;
  if (!Offers(NodePrecision::kInt16)) return precisions;
  std::vector<std::string> files;
  manifest::Manifest manifest = problem_.bundle.manifest();
  ForEachStep(manifest, [&](manifest::Step& step) {
    if (step.has_device()) files.push_back(step.device().onnx());
  });
  TransformerNodes guess;
  for (const std::string& file : files) {
    SEAM_ASSIGN_OR_RETURN(const auto bytes, problem_.bundle.Read(file));
    onnx::ModelProto segment;
    segment.ParseFromString(*bytes);
    guess.AddThoseOf(segment.graph());
  }
  if (guess.attention.empty()) return precisions;

  constexpr double kTolerableShortfall = 1.0 / 3;
  constexpr double kNegligibleShortfall = 0.05;
  SEAM_ASSIGN_OR_RETURN(const double of_blocks, ShortfallOf(guess.blocks, std::nullopt));
  const bool needs_blocks = of_blocks > kTolerableShortfall;
  for (const std::string& node : needs_blocks ? guess.blocks : guess.attention)
    precisions[node] = NodePrecision::kInt16;
  if (!needs_blocks) return precisions;
  SEAM_ASSIGN_OR_RETURN(const double of_statistics,
                        ShortfallOf(guess.statistics, NodePrecision::kInt16));
  if (of_statistics <= kNegligibleShortfall) return precisions;
  for (const std::string& node : guess.statistics) precisions[node] = NodePrecision::kFloat32;
  return precisions;
}

absl::StatusOr<double> PrecisionSearch::ShortfallOf(std::span<const std::string> nodes,
                                                    std::optional<NodePrecision> precision) {
  SEAM_RETURN_IF_ERROR(Simulator().status());
  Precisions precisions = simulator_->AllExact();
  for (const std::string& node : nodes) {
    precisions.erase(node);
    if (precision) precisions[node] = *precision;
  }
  const std::vector<std::string> outputs = NamesOf(simulator_->model().interface().outputs);
  SEAM_ASSIGN_OR_RETURN(const double squared,
                        SquaredErrorOf(precisions, {outputs.begin(), outputs.end()}));
  return std::sqrt(squared) / problem_.goal.relative_l2;
}

absl::StatusOr<double> PrecisionSearch::SquaredErrorOf(const Precisions& precisions,
                                                       const std::set<std::string>& outputs) {
  constexpr double kRuined = 2;  // An overflow counts as this relative error.
  simulator_->SetPrecisions(precisions);
  const auto outcome = problem_.tests.RelativeErrors(simulator_->model(), kSimulatedSamples);
  // Rounding may have led a later step to an index that it refuses.
  if (absl::IsInvalidArgument(outcome.status())) return kRuined * kRuined;
  SEAM_RETURN_IF_ERROR(outcome.status());
  double sum = 0;
  for (const auto& [output, error] : *outcome) {
    if (outputs.contains(output)) sum += error < kRuined ? error * error : kRuined * kRuined;
  }
  return sum;
}

absl::StatusOr<std::vector<Sensitivity>> PrecisionSearch::Rank(
    const std::set<std::string>& outputs) {
  SEAM_RETURN_IF_ERROR(Simulator().status());
  const std::vector<RoundingSimulator::Site>& sites = simulator_->sites();
  Precisions precisions = simulator_->AllExact();
  std::vector<Sensitivity> ranking;
  for (const RoundingSimulator::Site& site : sites) {
    if (ranking.size() % 50 == 0)
      problem_.progress(absl::StrCat("ranking layers by their own error: ", ranking.size(), " of ",
                                     sites.size()));
    Sensitivity& node = ranking.emplace_back(site);
    precisions.erase(site.node);
    SEAM_ASSIGN_OR_RETURN(node.usual, SquaredErrorOf(precisions, outputs));
    if (Offers(NodePrecision::kInt16)) {
      precisions[site.node] = NodePrecision::kInt16;
      SEAM_ASSIGN_OR_RETURN(node.in_int16, SquaredErrorOf(precisions, outputs));
    }
    precisions[site.node] = NodePrecision::kFloat32;
  }
  std::ranges::stable_sort(ranking, std::greater(), &Sensitivity::usual);
  return ranking;
}

double PrecisionSearch::WorkShareOf(const std::string& node) const {
  const auto work = problem_.work.find(node);
  return work == problem_.work.end() ? 0 : work->second / total_work_;
}

// Takes the step that removes the most error for its cost, again and again.
void PrecisionSearch::Widen(double aim, Precisions& precisions) const {
  constexpr double kNegligibleShare = 0.05;  // Of the aim. So small an error is not worth float.
  const bool float_is_on_cpu = problem_.target.precision == Precision::kInt8;
  const double most_work = std::max(kMostWorkInFloat, kFewMultiplyAdds / total_work_);
  double work_left = float_is_on_cpu ? most_work : INFINITY;
  for (const auto& [node, precision] : precisions)
    work_left -= precision == NodePrecision::kFloat32 ? WorkShareOf(node) : 0;
  while (TotalSquaredError(ranking_, precisions) > aim) {
    std::optional<std::pair<std::string, NodePrecision>> best;
    double best_value = 0;
    for (const Sensitivity& node : ranking_) {
      const std::string& name = node.site.node;
      const double cost = WorkShareOf(name) + 1.0 / static_cast<double>(ranking_.size());
      const double now = SquaredErrorAt(node, precisions);
      const bool can_take_int16 =
          Offers(NodePrecision::kInt16) && !narrowed_.contains(name) && !precisions.contains(name);
      const bool can_take_float =
          Offers(NodePrecision::kFloat32) && WorkShareOf(name) <= work_left &&
          !(float_is_on_cpu && node.site.is_gated) && now > kNegligibleShare * aim;
      const double by_int16 = can_take_int16 ? (now - node.in_int16) / cost : 0;
      const double by_float = can_take_float ? now / (kCostOfFloat * cost) : 0;
      if (std::max(by_int16, by_float) <= best_value) continue;
      best_value = std::max(by_int16, by_float);
      best = {name, by_int16 >= by_float ? NodePrecision::kInt16 : NodePrecision::kFloat32};
    }
    if (!best) return;
    precisions[best->first] = best->second;
    if (best->second == NodePrecision::kFloat32) work_left -= WorkShareOf(best->first);
  }
}

absl::StatusOr<Precisions> PrecisionSearch::NextTry(Precisions tried, const Evaluation& outcome,
                                                    std::span<const std::string> narrowed) {
  if (problem_.target.wider_precisions.empty()) return tried;
  if (ranking_.empty()) {
    std::set<std::string> missed;
    for (const report::Plan::Accuracy& output : outcome.outputs) {
      if (problem_.goal.ShortfallOf(output) > 1) missed.insert(output.output());
    }
    SEAM_ASSIGN_OR_RETURN(ranking_, Rank(missed));
  }
  for (const std::string& node : narrowed) {
    if (tried.erase(node) > 0) narrowed_.insert(node);
  }
  const double shortfall = outcome.ShortfallOf(problem_.goal) / kAimedShortfall;
  margin_ = std::min(std::max(margin_ * kGrowthOfMargin, std::cbrt(shortfall)), kLargestMargin);
  const double factor = margin_ * shortfall;
  // Where the converter's errors are not the simulation's, aiming far lower would only cost time.
  const double simulated = TotalSquaredError(ranking_, tried);
  aim_ = std::max(simulated / (factor * factor), std::min(aim_, simulated) / 2);
  Widen(aim_, tried);
  return tried;
}

}  // namespace seam
