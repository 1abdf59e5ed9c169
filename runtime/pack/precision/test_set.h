#ifndef SEAM_RUNTIME_PACK_PRECISION_TEST_SET_H_
#define SEAM_RUNTIME_PACK_PRECISION_TEST_SET_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "proto/report.pb.h"
#include "runtime/base/work_queue.h"
#include "runtime/bundle/bundle.h"
#include "runtime/compare/noise.h"
#include "runtime/pack/precision/accuracy_goal.h"
#include "runtime/pack/precision/sample_split.h"
#include "runtime/serve/model.h"

namespace seam {

// How a bundle's values differ from float over a TestSet.
struct Evaluation {
  // The largest of any output.
  double ShortfallOf(const AccuracyGoal& goal) const;

  std::vector<report::Plan::Accuracy> outputs;
  std::vector<manifest::Noise> noise;
  int calibration_samples = 0;  // Whose decisions count beside those of the samples held back.
};

// Some inputs, and every value that an unconverted bundle gives for them in float.
class TestSet {
 public:
  using Run = absl::FunctionRef<absl::StatusOr<NamedValues>(const NamedValues& inputs)>;

  // Without samples, the inputs are made up.
  static absl::StatusOr<std::unique_ptr<TestSet>> Create(const Bundle& bundle,
                                                         const SampleSplit& samples,
                                                         const AccuracyGoal& goal, Device& cpu);

  // Compares the values that `run` gives.
  absl::StatusOr<Evaluation> Evaluate(Run run) const;

  // Only each float output's relative L2 error over the first inputs, which is much quicker.
  absl::StatusOr<std::map<std::string, double>> RelativeErrors(Model& model, size_t count) const;

  // Adds slightly scaled copies of the inputs, until there are so many. Each rounds differently.
  // They count only for the noise.
  void Vary(size_t count);

  Model& float_model() { return *model_; }

 private:
  // Every input counts for the noise.
  enum class Role : uint8_t {
    kTest,  // It counts for the accuracy too.
    // One of the calibration's samples, which counts for decisions on classes and text too. It is
    // here because those are few, or because it makes an output loud, as a face does a detector's.
    kCalibrated,
    kCopy,
  };

  TestSet() = default;

  absl::Status Add(NamedValues inputs);
  absl::Status ReadSamples(const SampleSplit& samples);
  // Returns whether some output is clearly above its peak so far.
  bool RaisePeaks(const NamedValues& values, std::map<std::string, double>& peaks) const;
  bool NeedsMoreDecisions(const NamedValues& values) const;
  std::optional<std::string> JudgedOutput(const std::string& value) const;
  manifest::OutputKind KindOf(const std::string& output, const Tensor& expected) const;

  double clear_margin_ = 0;
  WorkQueue thread_{1};
  std::unique_ptr<Model> model_;
  std::vector<NamedValues> inputs_;
  std::vector<NamedValues> references_;
  std::vector<Role> roles_;
  NoiseMeter ranges_;  // Over the calibration's samples too. It is empty for made-up inputs.
};

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_PRECISION_TEST_SET_H_
