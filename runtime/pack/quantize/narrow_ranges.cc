#include "runtime/pack/quantize/narrow_ranges.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/base/status.h"
#include "runtime/graph/partition/schedule.h"
#include "runtime/pack/quantize/channel_probe.h"
#include "runtime/pack/quantize/histogram.h"
#include "runtime/pack/quantize/rounded_values.h"

namespace seam {
namespace {

// Elsewhere a Clip might stand in the middle of something that the converter fuses, such as a norm.
bool IsBesideConvolution(const SegmentEditor& editor, const std::string& value) {
  const std::span<Node* const> readers = editor.Readers(value);
  const auto convolves = [](const Node* node) { return IsOp(*node, {"Conv", "Pad"}); };
  const auto moves = [](const Node* node) { return OnlyMovesData(*node); };
  if (std::ranges::any_of(readers, convolves)) return true;
  return editor.Producer(value, "Conv Relu") != nullptr && !std::ranges::all_of(readers, moves);
}

// A gated activation's result is left to follow its input. The two then have the same steps, and
// large values are rounded only once.
std::vector<std::string> FindValuesToNarrow(SegmentEditor& editor,
                                            const std::set<std::string>& wide) {
  std::vector<std::string> values;
  std::set<std::string> followers;
  for (const std::string& value : FindRoundedImages(editor, wide)) {
    if (followers.contains(value) || !IsBesideConvolution(editor, value)) continue;
    if (editor.IsFixed(*editor.AnyProducer(value))) continue;
    values.push_back(value);
    if (const auto activation = GatedActivation::Reading(value, editor))
      followers.insert(activation->product->output(0));
  }
  return values;
}

// Padding has the scale of its tensor, so the range must hold it.
double LargestPadding(const SegmentEditor& editor, const std::string& value) {
  const std::optional<GatedActivation> activation = GatedActivation::Reading(value, editor);
  double largest = 0;
  for (const Node* reader : editor.Readers(activation ? activation->product->output(0) : value)) {
    if (reader == nullptr || !IsOp(*reader, {"Pad"})) continue;
    for (const double padding : editor.View(*reader).ConstantNumbers(2).value_or(std::vector{0.0}))
      largest = std::max(largest, std::abs(padding));
  }
  return largest;
}

double ChooseThreshold(const SegmentEditor& editor, const std::string& value,
                       const Histogram& histogram) {
  const std::optional<GatedActivation> activation = GatedActivation::Reading(value, editor);
  const auto effect = [&](double x) { return activation ? (*activation)(x) : x; };
  return std::max(histogram.BestThreshold(effect), LargestPadding(editor, value));
}

void InsertClip(SegmentEditor& editor, const std::string& value, double threshold) {
  const std::string unclipped = "seam_unclipped_" + value;
  editor.AnyProducer(value)->set_output(0, unclipped);
  Builder& builder = editor.Before(*editor.Readers(value).front());
  const std::string lowest = builder.Scalar(DType::kFloat32, -threshold);
  const std::string highest = builder.Scalar(DType::kFloat32, threshold);
  builder.Op("Clip", {unclipped, lowest, highest});
  builder.NameResult(value);
}

}  // namespace

absl::Status NarrowRanges(SegmentEditor& editor, std::span<const NamedValues> samples,
                          const std::set<std::string>& wide) {
  const std::vector<std::string> values = FindValuesToNarrow(editor, wide);
  SEAM_ASSIGN_OR_RETURN(const auto histograms,
                        MeasureHistograms(editor.working(), values, samples));
  std::vector<double> thresholds;
  thresholds.reserve(values.size());
  for (size_t i = 0; i < values.size(); ++i)
    thresholds.push_back(ChooseThreshold(editor, values[i], histograms[i]));
  for (size_t i = 0; i < values.size(); ++i) {
    if (thresholds[i] < histograms[i].peak()) InsertClip(editor, values[i], thresholds[i]);
  }
  return absl::OkStatus();
}

}  // namespace seam
