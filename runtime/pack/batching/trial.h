// Finding out by experiment whether padding an axis changes a model's answers.
#ifndef SEAM_RUNTIME_PACK_BATCHING_TRIAL_H_
#define SEAM_RUNTIME_PACK_BATCHING_TRIAL_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/pack/batching/generator.h"
#include "runtime/pack/passes/draft.h"

namespace seam {

class PaddingTrial {
 public:
  // Loads the model with the results of the `watched` nodes as further outputs. `batching` holds
  // what has been decided for other axes.
  static absl::StatusOr<PaddingTrial> Create(Draft& draft, const Interface& interface,
                                             const manifest::Batching& batching, std::string axis,
                                             const std::set<std::string>& watched);

  // Searches for pad values with which padded and unpadded runs agree on every watched result: at
  // length 1 and at bucket edges, on small and on large values.
  std::optional<std::vector<manifest::Fill>> FindFills();

  // Whether the model itself ran on enough of the made-up inputs to judge by.
  bool had_evidence() const { return had_evidence_; }

  // The largest change that padding with zeros makes in a watched result.
  std::optional<double> MeasureDrift();

 private:
  using Fills = std::vector<manifest::Fill>;

  struct Length {
    int64_t real;
    int64_t padded;
  };

  // How far the padded run is off, at worst.
  struct Drift {
    double absolute = 0;
    double of_tolerance = 0;
  };

  PaddingTrial(const Interface& interface, const manifest::Batching& batching, std::string axis,
               std::unique_ptr<Segment> model)
      : interface_(interface),
        batching_(batching),
        axis_(std::move(axis)),
        model_(std::move(model)) {}

  std::vector<Length> Lengths() const;
  AxisSizes SizesAt(int64_t length) const;
  Fills CandidatesFor(const ValueSpec& input) const;
  InputGenerator GeneratorFor(const Fills& fills) const;

  // Nothing if the unpadded run failed, or gave no finite answer to compare with.
  std::optional<Drift> Measure(const NamedValues& inputs, const Fills& fills,
                               int64_t padded_length);
  bool Agrees(const Fills& generated, const Fills& padded);
  bool MarkMasks(Fills& fills);  // False if the fills will not do after all.

  const Interface& interface_;
  const manifest::Batching& batching_;
  std::string axis_;
  std::unique_ptr<Segment> model_;
  bool had_evidence_ = false;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_BATCHING_TRIAL_H_
