#include "runtime/pack/batching/trial.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "runtime/kernels/convert.h"
#include "runtime/kernels/copy.h"
#include "runtime/pack/graph/model_file.h"

namespace seam {
namespace {

// Small values show a bias in the padding, large ones a mask that is too weak, and values of one
// sign a maximum or minimum that takes in the padding.
constexpr InputGenerator::Spread kSpreads[] = {{1, 0}, {0.01, 0}, {20, 0}, {1, -10}, {1, 10}};

manifest::Fill MakeFill(const std::string& input, double value,
                        std::optional<double> keep = std::nullopt) {
  manifest::Fill fill;
  fill.set_input(input);
  fill.set_value(value);
  if (keep) fill.set_keep(*keep);
  return fill;
}

}  // namespace

absl::StatusOr<PaddingTrial> PaddingTrial::Create(Draft& draft, const Interface& interface,
                                                  const manifest::Batching& batching,
                                                  std::string axis,
                                                  const std::set<std::string>& watched) {
  Graph& graph = draft.graph();
  std::set<std::string> names;
  for (const auto& output : graph.output()) names.insert(output.name());
  for (const Node& node : graph.node()) {
    if (watched.contains(node.name())) names.insert(node.output().begin(), node.output().end());
  }
  names.erase("");
  // The outputs are swapped for a moment, which spares a copy of the weights.
  google::protobuf::RepeatedPtrField<onnx::ValueInfoProto> outputs;
  for (const std::string& name : names) outputs.Add()->set_name(name);
  graph.mutable_output()->Swap(&outputs);
  absl::StatusOr<std::unique_ptr<Segment>> model =
      LoadOnCpu(*draft.analysis_options.cpu, draft.model);
  graph.mutable_output()->Swap(&outputs);
  if (!model.ok()) return model.status();
  return PaddingTrial(interface, batching, std::move(axis), *std::move(model));
}

std::vector<PaddingTrial::Length> PaddingTrial::Lengths() const {
  const int64_t least = interface_.MinPadded(axis_);
  std::vector<Length> lengths = {{least + 6, least + 15},
                                 {least, least + 7},
                                 {least + 1, least + 2},
                                 {least + 32, least + 47}};
  const auto found = interface_.buckets.find(axis_);
  if (found == interface_.buckets.end() || found->second.back() <= least) return lengths;
  const auto first = std::ranges::upper_bound(found->second, least);
  const std::span<const int64_t> buckets(first, found->second.end());
  lengths = {
      {(least + buckets[0]) / 2, buckets[0]}, {least, buckets[0]}, {buckets[0] - 1, buckets[0]}};
  if (buckets.size() > 1)
    lengths.insert(lengths.end(),
                   {{buckets[0], buckets[1]}, {buckets.end()[-2] + 1, buckets.back()}});
  std::erase_if(lengths, [](const Length& length) { return length.real >= length.padded; });
  return lengths;
}

AxisSizes PaddingTrial::SizesAt(int64_t length) const {
  AxisSizes sizes;
  for (const std::string& axis : interface_.axes)
    sizes[axis] = interface_.buckets.contains(axis) ? interface_.buckets.at(axis).front()
                                                    : interface_.MinPadded(axis) + 7;
  if (!batching_.row_axis().empty()) sizes[batching_.row_axis()] = 2;
  sizes[axis_] = length;
  return sizes;
}

PaddingTrial::Fills PaddingTrial::CandidatesFor(const ValueSpec& input) const {
  // One tensor has one pad value, whichever axis it is padded along.
  for (const manifest::PaddedAxis& other : batching_.padded_axes()) {
    if (input.PositionsOf(other.axis()).empty()) continue;
    const auto fill = std::ranges::find(other.fills(), input.name, &manifest::Fill::input);
    return {fill == other.fills().end() ? MakeFill(input.name, 0) : *fill};
  }
  if (input.range) return {MakeFill(input.name, 0), MakeFill(input.name, 1)};
  Fills candidates = {MakeFill(input.name, 0, 1), MakeFill(input.name, 1, 0)};
  if (!IsFloat(input.dtype)) return candidates;
  candidates.insert(candidates.begin(), {MakeFill(input.name, 0), MakeFill(input.name, -1e4)});
  return candidates;
}

InputGenerator PaddingTrial::GeneratorFor(const Fills& fills) const {
  InputGenerator generator(interface_);
  for (const manifest::PaddedAxis& other : batching_.padded_axes()) {
    for (const manifest::Fill& fill : other.fills()) generator.Use(fill, other.axis());
  }
  for (const manifest::Fill& fill : fills) generator.Use(fill, axis_);
  return generator;
}

std::optional<PaddingTrial::Drift> PaddingTrial::Measure(const NamedValues& inputs,
                                                         const Fills& fills,
                                                         int64_t padded_length) {
  const absl::StatusOr<NamedValues> alone = RunByName(*model_, inputs);
  if (!alone.ok()) return std::nullopt;
  NamedValues longer = inputs;
  for (const manifest::Fill& fill : fills) {
    const size_t i = std::ranges::find(inputs, fill.input(), &NamedValue::name) - inputs.begin();
    const auto& real = std::get<Tensor>(inputs[i].value);
    const Tensor padded = Tensor::Allocate(
        real.dtype(), interface_.inputs[i].ShapeAt({{axis_, padded_length}}, real.shape()));
    CopyPadded(real, MakeScalar(real.dtype(), fill.value()), padded);
    longer[i].value = padded;
  }
  const absl::StatusOr<NamedValues> padded = RunByName(*model_, longer);
  constexpr Drift kUnlike = {INFINITY, INFINITY};
  if (!padded.ok()) return kUnlike;

  Drift worst;
  for (size_t i = 0; i < alone->size(); ++i) {
    const auto* expected = std::get_if<Tensor>(&(*alone)[i].value);
    const auto* whole = std::get_if<Tensor>(&(*padded)[i].value);
    if (expected == nullptr || whole == nullptr || expected->dtype() == DType::kString ||
        !std::ranges::equal(expected->shape(), whole->shape(), std::less_equal())) {
      return kUnlike;
    }
    const std::vector<double> wanted = ToNumbers(*expected);
    const std::vector<double> got = ToNumbers(whole->Crop(expected->shape()));
    double peak = 0;
    double error = 0;
    for (size_t k = 0; k < wanted.size(); ++k) {
      if (std::isnan(wanted[k])) return std::nullopt;
      if (std::abs(wanted[k]) < 1e30)
        peak = std::max(peak, std::abs(wanted[k]));  // Not a mask's constant.
      if (got[k] != wanted[k])
        error = std::max(error, std::isnan(got[k]) ? INFINITY : std::abs(got[k] - wanted[k]));
    }
    // Room for sums taken in another order.
    const double rounding = !IsFloat(expected->dtype())      ? 0
                            : SizeOf(expected->dtype()) == 2 ? 4e-3
                                                             : 3e-5;
    worst.absolute = std::max(worst.absolute, error);
    if (error > 0) worst.of_tolerance = std::max(worst.of_tolerance, error / (rounding * peak));
  }
  return worst;
}

bool PaddingTrial::Agrees(const Fills& generated, const Fills& padded) {
  InputGenerator generator = GeneratorFor(generated);
  const bool has_floats = std::ranges::any_of(interface_.inputs, IsFloat, &ValueSpec::dtype);
  int compared = 0;
  for (const InputGenerator::Spread& spread :
       std::span(kSpreads).first(has_floats ? std::size(kSpreads) : 2)) {
    // Large values make large logits, and a softmax magnifies their rounding.
    const double allowance = std::max({1.0, spread.deviation, std::abs(spread.mean)});
    for (const Length& length : Lengths()) {
      const std::optional<Drift> drift =
          Measure(generator.Generate(SizesAt(length.real), spread), padded, length.padded);
      if (!drift) continue;
      had_evidence_ = true;
      if (drift->of_tolerance > allowance) return false;
      ++compared;
    }
  }
  return compared >= 4;
}

// Requests are later held to what the trial covered, but only in the inputs where that matters.
bool PaddingTrial::MarkMasks(Fills& fills) {
  for (size_t i = 0; i < fills.size(); ++i) {
    if (fills[i].has_keep()) {
      Fills otherwise = fills;
      otherwise[i].set_value(fills[i].keep());
      fills[i].set_mask(!Agrees(fills, otherwise));
      // Floats that hide nothing are data, and two tame values prove nothing about data.
      const ValueSpec& input =
          *std::ranges::find(interface_.inputs, fills[i].input(), &ValueSpec::name);
      if (!fills[i].mask() && IsFloat(input.dtype)) return false;
    } else if (fills[i].value() < 0) {
      fills[i].set_mask(true);
    } else {
      Fills all_padding = fills;
      all_padding[i].set_keep(fills[i].value());
      const Length length = Lengths().front();
      const auto drift = Measure(GeneratorFor(all_padding).Generate(SizesAt(length.real), {}),
                                 fills, length.padded);
      fills[i].set_mask(!drift || drift->of_tolerance > 1);
    }
  }
  return true;
}

std::optional<std::vector<manifest::Fill>> PaddingTrial::FindFills() {
  std::vector<Fills> candidates;
  for (const ValueSpec& input : interface_.inputs) {
    if (!input.PositionsOf(axis_).empty()) candidates.push_back(CandidatesFor(input));
  }
  // Counts through the combinations, with the last input turning fastest, since masks come late.
  constexpr int kMaxCombinations = 50;
  std::vector<size_t> choice(candidates.size());
  for (int tried = 0; tried < kMaxCombinations; ++tried) {
    Fills fills;
    for (size_t i = 0; i < choice.size(); ++i) fills.push_back(candidates[i][choice[i]]);
    if (Agrees(fills, fills) && MarkMasks(fills)) return fills;
    size_t digit = choice.size();
    while (digit > 0 && ++choice[digit - 1] == candidates[digit - 1].size()) choice[--digit] = 0;
    if (digit == 0) break;
  }
  return std::nullopt;
}

std::optional<double> PaddingTrial::MeasureDrift() {
  Fills zeros;
  for (const ValueSpec& input : interface_.inputs) {
    if (!input.PositionsOf(axis_).empty()) zeros.push_back(MakeFill(input.name, 0));
  }
  InputGenerator generator = GeneratorFor(zeros);
  std::optional<double> worst;
  for (const Length& length : Lengths()) {
    const std::optional<Drift> drift =
        Measure(generator.Generate(SizesAt(length.real), {}), zeros, length.padded);
    if (drift && std::isfinite(drift->absolute))
      worst = std::max(worst.value_or(0), drift->absolute);
  }
  return worst;
}

}  // namespace seam
