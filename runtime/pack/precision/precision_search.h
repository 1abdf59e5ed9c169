#ifndef SEAM_RUNTIME_PACK_PRECISION_PRECISION_SEARCH_H_
#define SEAM_RUNTIME_PACK_PRECISION_PRECISION_SEARCH_H_

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/converter/converter.h"
#include "runtime/pack/precision/accuracy_goal.h"
#include "runtime/pack/precision/rounding_simulator.h"
#include "runtime/pack/precision/test_set.h"

namespace seam {

// What one node's rounding alone does to some outputs: the sum of their squared relative L2 errors.
// Errors of different nodes are nearly independent, so these add up.
struct Sensitivity {
  RoundingSimulator::Site site;
  double usual = 0;
  double in_int16 = 0;
};

// Proposes which nodes of an unconverted bundle to compute more exactly. It ranks them in a
// simulation, and leaves it to the caller to see what a proposal really gives.
class PrecisionSearch {
 public:
  // What a try after the first is to reach. It is fitted to the same few samples that judge it, so
  // one that only just met the goal would miss it on other inputs.
  static constexpr double kAimedShortfall = 0.7;

  struct Problem {
    const Bundle& bundle;
    const Target& target;
    const ConverterSettings& settings;
    const AccuracyGoal& goal;
    std::span<const Path> samples;  // To calibrate on.
    const TestSet& tests;
    std::map<std::string, double> work;  // The multiply-adds of one run, by node.
    Device& cpu;
    std::function<void(absl::string_view)> progress;
  };

  // What the problem refers to must outlive the search.
  explicit PrecisionSearch(Problem problem);

  // What is known to need widening without a try.
  absl::StatusOr<Precisions> FirstTry();

  // Widens the least that should bring the error below the aim, by a factor of up to two.
  // `narrowed` are nodes that it would not compute in int16. The result equals `tried` if nothing
  // more can be done.
  absl::StatusOr<Precisions> NextTry(Precisions tried, const Evaluation& outcome,
                                     std::span<const std::string> narrowed);

  // Every site, the worst first.
  absl::StatusOr<std::vector<Sensitivity>> Rank(const std::set<std::string>& outputs);

  // It is made on first use.
  absl::StatusOr<RoundingSimulator*> Simulator();

 private:
  bool Offers(NodePrecision precision) const;
  absl::StatusOr<double> SquaredErrorOf(const Precisions& precisions,
                                        const std::set<std::string>& outputs);
  // The error when only these nodes round, as a multiple of what the goal allows. They round as
  // usual unless a precision is given.
  absl::StatusOr<double> ShortfallOf(std::span<const std::string> nodes,
                                     std::optional<NodePrecision> precision);
  double WorkShareOf(const std::string& node) const;
  void Widen(double aim, Precisions& precisions) const;

  const Problem problem_;
  double total_work_ = 1;
  std::unique_ptr<RoundingSimulator> simulator_;
  std::vector<Sensitivity> ranking_;
  std::set<std::string> narrowed_;
  double aim_ = 0;     // The sum of the simulated squared errors that the latest try was to reach.
  double margin_ = 1;  // The factor by which that try was to undercut the goal.
};

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_PRECISION_PRECISION_SEARCH_H_
