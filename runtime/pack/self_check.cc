#include "runtime/pack/self_check.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "runtime/pack/batching/generator.h"
#include "runtime/pack/graph/model_file.h"
#include "runtime/verify/cases.h"
#include "runtime/verify/compare.h"

namespace seam {
namespace {

// Inside the first bucket, just inside the last, on the first one's edge, and the smallest.
AxisSizes CheckSizes(const Model& model, size_t round) {
  AxisSizes sizes;
  for (const std::string& axis : model.interface().axes) {
    const auto found = model.interface().buckets.find(axis);
    const bool rows = axis == model.rules().row_axis();
    const std::vector<int64_t> buckets =
        found != model.interface().buckets.end() ? found->second
        : rows                                   ? std::vector<int64_t>{2, 3}
               : std::vector<int64_t>{std::max<int64_t>(32, 2 * model.interface().MinPadded(axis))};
    const int64_t choices[] = {
        buckets[0] / 2 + 1, buckets.size() > 1 ? buckets.end()[-2] + 1 : buckets[0], buckets[0], 1};
    sizes[axis] = choices[round];
  }
  return sizes;
}

// Where the user has accepted what padding does, the original is padded in the same way.
absl::StatusOr<NamedValues> RunOriginal(Segment& original, const BatchRules& rules,
                                        NamedValues inputs) {
  if (std::ranges::count(rules.padded_axes(), manifest::PaddedAxis::ACCEPTED,
                         &manifest::PaddedAxis::basis) == 0) {
    return RunByName(original, inputs);
  }
  ASSIGN_OR_RETURN(BatchRules::Fit fit, rules.Admit(inputs));
  const Member member{std::move(inputs), std::move(fit)};
  const Batch batch = Merge(rules, {{&member}});
  ASSIGN_OR_RETURN(NamedValues outputs, RunByName(original, batch.inputs));
  for (auto& [name, value] : outputs) {
    ASSIGN_OR_RETURN(
        value, Extract(rules, *std::ranges::find(rules.interface().outputs, name, &ValueSpec::name),
                       value, batch.sizes, member, 0));
  }
  return outputs;
}

// Why the case shows nothing, or an empty string if the two agree.
absl::StatusOr<std::string> CheckCase(Model& model, Segment& original, const NamedValues& inputs,
                                      absl::Time deadline) {
  // The bundle goes first, because only its loops can be stopped.
  const absl::StatusOr<Response> response =
      model.SubmitAndWait({.inputs = inputs, .deadline = deadline});
  if (absl::IsDeadlineExceeded(response.status()) || absl::IsResourceExhausted(response.status())) {
    return std::string(response.status().message());
  }
  const absl::StatusOr<NamedValues> expected = RunOriginal(original, model.rules(), inputs);
  if (!expected.ok()) return std::string(expected.status().message());
  RETURN_IF_ERROR(response.status());
  for (const auto& [name, value] : *expected) {
    const Value& actual = *FindValue(response->outputs, name);
    // The runtime's shape for a scan output without trips depends on what the file declares.
    const auto is_empty = [](const Value& any) {
      return std::holds_alternative<Tensor>(any) && std::get<Tensor>(any).size() == 0;
    };
    if (is_empty(actual) && is_empty(value)) continue;
    Tolerance tolerance = Tolerance::For(Precision::kFloat32, DTypeOf(value));
    tolerance.of_peak *=
        10;  // The original runs unfused, and on values that it was never meant for.
    const report::Tensor compared = Compare(name, actual, value, tolerance);
    if (!compared.passed())
      return absl::InternalError(absl::StrCat("output '", name, "': ", compared.failure()));
  }
  return "";
}

}  // namespace

absl::StatusOr<std::string> CheckBundle(const Bundle& bundle, Segment& original,
                                        std::span<const Path> samples, Device& cpu) {
  constexpr absl::string_view kDiffers = "the bundle differs from the original model on ";
  WorkQueue threads(1);
  ASSIGN_OR_RETURN(const auto model, Model::Load(bundle, {.cpu = &cpu, .cpu_threads = &threads}));
  for (const Path& path : samples) {
    ASSIGN_OR_RETURN(Case sample, ReadCase(path, model->interface()));
    // A sample may be larger than the buckets that the user chose.
    if (!model->rules().Admit(sample.inputs).ok()) continue;
    ASSIGN_OR_RETURN(const std::string failure,
                     Annotate(CheckCase(*model, original, sample.inputs, absl::InfiniteFuture()),
                              kDiffers, path.string()));
    if (!failure.empty())
      return InvalidArgument("the original model fails on ", path.string(), ": ", failure);
    if (&path == &samples.back()) return "";
  }

  InputGenerator generator(model->interface());
  for (const manifest::PaddedAxis& padded : model->rules().padded_axes()) {
    for (const manifest::Fill& fill : padded.fills()) generator.Use(fill, padded.axis());
  }
  std::string unchecked;
  for (size_t round = 0; round < (model->interface().axes.empty() ? 2 : 4); ++round) {
    const AxisSizes sizes = CheckSizes(*model, round);
    ASSIGN_OR_RETURN(const std::string failure,
                     Annotate(CheckCase(*model, original, generator.Generate(sizes, {}),
                                        absl::Now() + absl::Seconds(30)),
                              kDiffers, "made-up inputs (",
                              absl::StrJoin(sizes, ", ", absl::PairFormatter("=")), ")"));
    if (round == 0 || failure.empty()) unchecked = failure;
  }
  return unchecked.empty()
             ? ""
             : absl::StrCat("the original rejects made-up inputs, so give --samples (", unchecked,
                            ")");
}

}  // namespace seam
