#include "runtime/pack/self_check.h"

#include <algorithm>
#include <cmath>
#include <latch>
#include <random>
#include <utility>

#include "absl/strings/str_join.h"
#include "runtime/cases/cases.h"
#include "runtime/compare/compare.h"
#include "runtime/graph/batching/generator.h"
#include "runtime/kernels/convert.h"
#include "runtime/pack/accepted_padding.h"
#include "runtime/serve/model.h"
#include "runtime/serve/sequence_state.h"

namespace seam {
namespace {

constexpr absl::Duration kTimeForMadeUpInputs = absl::Seconds(30);
constexpr size_t kMaxMergedCases = 8;

// A usual length for an axis without buckets, doubled until the model's windows fit.
int64_t UsualLength(const Interface& interface) {
  constexpr int64_t kShortest = 32;
  constexpr int64_t kLongest = 1 << 16;
  for (int64_t length = kShortest; length <= kLongest; length *= 2) {
    AxisSizes sizes;
    for (const std::string& axis : interface.axes) {
      if (!interface.buckets.contains(axis)) sizes[axis] = length / 2;
    }
    if (interface.padding_limits.Allow(sizes, sizes)) return length;
  }
  return kShortest;
}

// Inside the first bucket, just inside the last, on the first one's edge, and the smallest.
AxisSizes CheckSizes(const Model& model, size_t round) {
  const Interface& interface = model.interface();
  AxisSizes sizes;
  for (const std::string& axis : interface.axes) {
    std::vector<int64_t> buckets = {UsualLength(interface)};
    if (axis == model.rules().row_axis()) buckets = {2, 3};
    if (interface.buckets.contains(axis)) buckets = interface.buckets.at(axis);
    const int64_t choices[] = {
        buckets[0] / 2 + 1, buckets.size() > 1 ? buckets.end()[-2] + 1 : buckets[0], buckets[0], 1};
    sizes[axis] = choices[round];
  }
  return sizes;
}

// The same inputs, with each float moved by a few units in its last place.
NamedValues Jittered(NamedValues inputs) {
  constexpr double kJitter = 1e-6;
  std::mt19937_64 random(0);
  for (auto& [name, value] : inputs) {
    const auto* tensor = std::get_if<Tensor>(&value);
    if (tensor == nullptr || tensor->dtype() != DType::kFloat32) continue;
    std::vector<double> numbers = ToNumbers(*tensor);
    for (double& number : numbers) {
      // A whole number may be a mask or an index.
      if (number != std::floor(number)) number *= random() % 2 == 0 ? 1 + kJitter : 1 - kJitter;
    }
    value = FromNumbers(tensor->dtype(), tensor->shape(), numbers);
  }
  return inputs;
}

struct CheckedCase {
  std::string name;
  NamedValues inputs;
  NamedValues expected;
};

class BundleChecker {
 public:
  BundleChecker(Model& model, WorkQueue& thread, Segment& original, OwnRounding rounding)
      : model_(model), thread_(thread), original_(original), rounding_(rounding) {}

  const absl::Status& difference() const { return difference_; }

  // Returns why the case shows nothing, or an empty string if it was compared.
  std::string CheckAlone(std::string name, NamedValues inputs, absl::Time deadline) {
    // The bundle goes first, because only its loops can be stopped.
    const absl::StatusOr<Response> response =
        model_.SubmitAndWait({.inputs = inputs, .deadline = deadline});
    if (RanOut(response.status())) return std::string(response.status().message());
    absl::StatusOr<NamedValues> expected =
        RunWithAcceptedPadding(original_, model_.rules(), inputs);
    if (!expected.ok()) return std::string(expected.status().message());
    CheckedCase checked{std::move(name), std::move(inputs), *std::move(expected)};
    difference_.Update(Annotate(CompareCase(checked, response), checked.name));
    if (cases_.size() < kMaxMergedCases) cases_.push_back(std::move(checked));
    return "";
  }

  bool CanCheckMerged() const { return difference_.ok() && model_.merges() && cases_.size() >= 2; }

  // Queues the cases so far while the one thread is held, so that all that can merge do. `untimed`
  // has never run: a model that has timed its runs may find it cheaper to run each case alone.
  void CheckMerged(Model& untimed) {
    std::vector<absl::StatusOr<Response>> responses(cases_.size());
    const auto unanswered = std::make_shared<std::latch>(std::ssize(cases_));
    const auto queued = std::make_shared<std::latch>(1);
    thread_.Post([queued] { queued->wait(); });
    const absl::Time deadline = Clock::Steady().Now() + kTimeForMadeUpInputs;
    for (size_t i = 0; i < cases_.size(); ++i) {
      untimed.Submit({.inputs = cases_[i].inputs, .deadline = deadline},
                     [&responses, i, unanswered](absl::StatusOr<Response> response) {
                       responses[i] = std::move(response);
                       unanswered->count_down();
                     });
    }
    queued->count_down();
    unanswered->wait();
    for (size_t i = 0; i < cases_.size(); ++i) {
      if (RanOut(responses[i].status())) continue;
      difference_.Update(
          Annotate(CompareCase(cases_[i], responses[i]), cases_[i].name, ", in a batch"));
    }
  }

 private:
  static bool RanOut(const absl::Status& status) {
    return absl::IsDeadlineExceeded(status) || absl::IsResourceExhausted(status);
  }

  absl::Status CompareCase(const CheckedCase& checked, const absl::StatusOr<Response>& response) {
    SEAM_RETURN_IF_ERROR(response.status());
    for (const auto& [name, expected] : checked.expected) {
      const Value& actual = *FindValue(response->outputs, name);
      // The runtime's shape for a scan output without trips depends on what the file declares.
      const auto is_empty = [](const Value& any) {
        return std::holds_alternative<Tensor>(any) && std::get<Tensor>(any).size() == 0;
      };
      if (is_empty(actual) && is_empty(expected)) continue;
      Tolerance tolerance = Tolerance::For(rounding_.precision, DTypeOf(expected));
      // The original runs unfused, and on values that it was never meant for.
      if (rounding_.precision == Precision::kFloat32) tolerance.of_peak *= 10;
      const report::Tensor compared = Compare(name, actual, expected, tolerance);
      if (compared.passed()) continue;
      const bool is_noise =
          IsFloat(DTypeOf(expected)) &&
          Compare(name, actual, expected, {.absolute = OwnNoise(checked, name)}).passed();
      if (!is_noise)
        return absl::InternalError(absl::StrCat("output '", name, "': ", compared.failure()));
    }
    return absl::OkStatus();
  }

  // How far an output of the original may move when its inputs are merely rounded differently.
  double OwnNoise(const CheckedCase& checked, const std::string& name) {
    constexpr double kMargin = 4;
    const absl::StatusOr<NamedValues> jittered =
        RunWithAcceptedPadding(original_, model_.rules(), Jittered(checked.inputs));
    if (!jittered.ok()) return rounding_.absolute;
    const double moved =
        Compare(name, *FindValue(*jittered, name), *FindValue(checked.expected, name), {})
            .max_abs();
    return std::isfinite(moved) ? std::max(rounding_.absolute, kMargin * moved)
                                : rounding_.absolute;
  }

  Model& model_;
  WorkQueue& thread_;
  Segment& original_;
  const OwnRounding rounding_;
  std::vector<CheckedCase> cases_;
  absl::Status difference_;
};

// Returns whether the last sample was among those that the buckets take.
absl::StatusOr<bool> CheckSamples(const Model& model, std::span<const Path> samples,
                                  BundleChecker& checker) {
  bool checked_last = false;
  for (const Path& path : samples) {
    SEAM_ASSIGN_OR_RETURN(Case sample, ReadCase(path, model.interface()));
    checked_last = model.rules().Admit(sample.inputs).ok();
    if (!checked_last) continue;
    const std::string failure =
        checker.CheckAlone(path.string(), std::move(sample.inputs), absl::InfiniteFuture());
    if (!failure.empty())
      return InvalidArgument("the original model fails on ", path.string(), ": ", failure);
    if (!checker.difference().ok()) break;
  }
  return checked_last;
}

// Returns why nothing could be compared, or an empty string.
std::string CheckMadeUpInputs(const Model& model, BundleChecker& checker) {
  const BatchRules& rules = model.rules();
  InputGenerator generator(model.interface(), model.manifest().batching());
  std::vector<AxisSizes> rounds(model.interface().axes.empty() ? 2 : 4);
  for (size_t round = 0; round < rounds.size(); ++round) rounds[round] = CheckSizes(model, round);
  // Single rows leave room to merge: two of one length, and one of another.
  for (const size_t round : {0, 0, 2}) {
    if (model.merges()) rounds.emplace_back(CheckSizes(model, round))[rules.row_axis()] = 1;
  }
  if (!model.interface().growing_axes.empty()) {
    AxisSizes& without_past = rounds.emplace_back(rounds.back());
    for (const std::string& axis : model.interface().growing_axes) without_past[axis] = 0;
  }
  const NamedValues first = generator.Generate(rounds.front());
  std::string unchecked;
  for (const AxisSizes& sizes : rounds) {
    NamedValues inputs = generator.Generate(sizes);
    // Requests merge only if they agree on the inputs that have no rows.
    for (size_t i = 0; i < inputs.size(); ++i) {
      const bool is_shared = rules.merges() && !rules.RowPosition(model.interface().inputs[i]);
      if (is_shared && Describe(inputs[i].value) == Describe(first[i].value)) inputs[i] = first[i];
    }
    const std::string failure = checker.CheckAlone(
        absl::StrCat("made-up inputs (", absl::StrJoin(sizes, ", ", absl::PairFormatter("=")), ")"),
        std::move(inputs), Clock::Steady().Now() + kTimeForMadeUpInputs);
    if (&sizes == rounds.data() || failure.empty()) unchecked = failure;
  }
  if (unchecked.empty()) return "";
  return absl::StrCat("the original rejects made-up inputs, so give ", Setting::kSamples, " (",
                      unchecked, ")");
}

// Running a prompt in pieces is right only if no position looks ahead.
void CheckLongPrompt(const Model& model, BundleChecker& checker) {
  const Interface& interface = model.interface();
  const manifest::Sequences::Decoder& decoder = interface.sequences.decoder();
  AxisSizes sizes = UsualSizes(interface, model.manifest().batching());
  const Shape tokens = {1, decoder.piece() + std::min<int64_t>(decoder.piece(), 3)};
  AxisSizes of_tokens;
  interface.FindInput(decoder.tokens())->LearnAxes(tokens, of_tokens);
  for (const auto& [axis, size] : of_tokens) sizes[axis] = size;
  Request request{.inputs = InputGenerator(interface, model.manifest().batching()).Generate(sizes)};
  std::erase_if(request.inputs, [&](const NamedValue& input) {
    return interface.IsSuppliedInSequences(input.name);
  });
  if (!SequenceState().Complete(interface, request).ok()) return;
  checker.CheckAlone("a prompt that runs in pieces", std::move(request.inputs),
                     Clock::Steady().Now() + kTimeForMadeUpInputs);
}

}  // namespace

OwnRounding OwnRounding::Of(const Graph& main, const Analysis& analysis) {
  // These kernels are accurate to a few units in the last place of 1, however small their result.
  constexpr double kErrorOfBoundedFunctions = 5e-7;
  OwnRounding rounding;
  ForEachNode(main, [&](const Node& node) {
    if (IsOp(node, {"Erf", "Sigmoid", "Tanh"})) rounding.absolute = kErrorOfBoundedFunctions;
    for (const std::string& output : node.output()) {
      const InferredType& inferred = analysis.Of(output);
      const bool is_narrow =
          inferred.dtype == DType::kFloat16 || inferred.dtype == DType::kBfloat16;
      if (is_narrow && inferred.from_data) rounding.precision = Precision::kFloat16;
    }
  });
  return rounding;
}

absl::StatusOr<CheckResult> CheckBundle(const Bundle& bundle, Segment& original,
                                        OwnRounding rounding, std::span<const Path> samples,
                                        Device& cpu) {
  WorkQueue thread(1);
  const auto model = Model::Load(bundle, {.cpu = &cpu, .cpu_threads = &thread});
  if (!model.ok()) return CheckResult{.difference = model.status()};
  BundleChecker checker(**model, thread, original, rounding);
  CheckResult result;
  SEAM_ASSIGN_OR_RETURN(const bool has_samples, CheckSamples(**model, samples, checker));
  if (!has_samples) result.unchecked = CheckMadeUpInputs(**model, checker);
  if ((*model)->interface().sequences.decoder().piece() > 0) CheckLongPrompt(**model, checker);
  if (checker.CanCheckMerged()) {
    SEAM_ASSIGN_OR_RETURN(const auto untimed,
                          Model::Load(bundle, {.cpu = &cpu, .cpu_threads = &thread}));
    checker.CheckMerged(*untimed);
  }
  const absl::Status& difference = checker.difference();
  result.difference = absl::Status(
      difference.code(),
      absl::StrCat("the bundle differs from the original model on ", difference.message()));
  return result;
}

}  // namespace seam
