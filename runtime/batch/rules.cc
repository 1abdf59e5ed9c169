#include "runtime/batch/rules.h"

#include <algorithm>
#include <utility>

#include "absl/status/statusor.h"
#include "proto/manifest.pb.h"
#include "runtime/base/sha256.h"
#include "runtime/bundle/bundle.h"
#include "runtime/kernels/convert.h"
#include "runtime/tensor/onnx_tensor.h"

namespace seam {
namespace {

constexpr int64_t kMaxRowsWithoutBuckets = 32;

// Whether a mask is of the kind that the padding trial used: it leaves something in every row,
// and a two-valued one has no third value. Where it hides everything, padding would be attended to.
bool MaskAllowsPadding(const Tensor& mask, int position, const manifest::Fill& fill) {
  const std::vector<double> numbers = ToNumbers(mask);
  const int64_t length = mask.shape()[position];
  const int64_t inner = ElementCount(std::span(mask.shape()).subspan(position + 1));
  std::vector<bool> row_has_content(numbers.size() / length);
  for (int64_t i = 0; i < std::ssize(numbers); ++i) {
    // A large negative number hides only what is far above it.
    if (fill.value() < 0 ? numbers[i] <= fill.value() / 10 : numbers[i] == fill.value()) continue;
    if (fill.has_keep() && numbers[i] != fill.keep()) return false;
    row_has_content[i / (length * inner) * inner + i % inner] = true;
  }
  return std::ranges::count(row_has_content, false) == 0;
}

}  // namespace

absl::StatusOr<BatchRules> BatchRules::Parse(const manifest::Manifest& manifest) {
  BatchRules rules;
  ASSIGN_OR_RETURN(rules.interface_, Interface::Parse(manifest));
  rules.batching_ = manifest.batching();
  const Interface& interface = rules.interface_;
  AxisSet batched;
  if (rules.merges()) batched.insert(rules.row_axis());
  for (const manifest::PaddedAxis& padded : rules.padded_axes()) {
    if (!batched.insert(padded.axis()).second)
      return InvalidArgument("batching: the axis '", padded.axis(), "' is listed twice");
    for (const manifest::Fill& fill : padded.fills()) {
      const auto input = std::ranges::find(interface.inputs, fill.input(), &ValueSpec::name);
      if (input == interface.inputs.end() || input->PositionsOf(padded.axis()).empty()) {
        return InvalidArgument("batching: no input '", fill.input(), "' has the axis '",
                               padded.axis(), "'");
      }
    }
  }
  for (const std::string& axis : batched) {
    if (!interface.axes.contains(axis))
      return InvalidArgument("batching: no input has the axis '", axis, "'");
  }
  for (const auto* specs : {&interface.inputs, &interface.outputs}) {
    for (const ValueSpec& spec : *specs) {
      if (!batched.empty() && (spec.sequence || spec.optional)) {
        return InvalidArgument("batching: '", spec.name, "' is not a plain tensor");
      }
      if (spec.PositionsOf(rules.row_axis()).size() > 1) {
        return InvalidArgument("batching: '", spec.name, "' has the row axis twice");
      }
    }
  }
  return rules;
}

int64_t BatchRules::max_rows() const {
  const auto buckets = interface_.buckets.find(row_axis());
  return buckets == interface_.buckets.end() ? kMaxRowsWithoutBuckets : buckets->second.back();
}

bool BatchRules::MustSplit(int64_t rows) const {
  return !batching_.never_split() && interface_.buckets.contains(row_axis()) && rows > max_rows();
}

std::optional<int> BatchRules::RowPosition(const ValueSpec& spec) const {
  const std::vector<int> positions = spec.PositionsOf(row_axis());
  return positions.empty() ? std::nullopt : std::optional(positions.front());
}

double BatchRules::FillValue(const std::string& input) const {
  for (const manifest::PaddedAxis& padded : padded_axes()) {
    const auto fill = std::ranges::find(padded.fills(), input, &manifest::Fill::input);
    if (fill != padded.fills().end()) return fill->value();
  }
  return 0;
}

AxisSizes BatchRules::Cover(const AxisSizes& sizes, bool paddable) const {
  AxisSizes best = sizes;
  double least_volume = INFINITY;
  for (const manifest::Variant& shape : batching_.shapes()) {
    AxisSizes grown = sizes;
    double volume = 1;
    for (const auto& [axis, size] : SizesOf(shape)) {
      const bool grows =
          axis == row_axis() ||
          (paddable && std::ranges::count(padded_axes(), axis, &manifest::PaddedAxis::axis) > 0);
      const int64_t own = std::exchange(grown[axis], size);
      volume *= own == size || (grows && own < size) ? static_cast<double>(size) : INFINITY;
    }
    if (volume >= least_volume) continue;
    least_volume = volume;
    best = std::move(grown);
  }
  return best;
}

absl::StatusOr<BatchRules::Fit> BatchRules::Admit(NamedValues& inputs) const {
  Fit fit;
  ASSIGN_OR_RETURN(fit.sizes, interface_.Admit(inputs));
  RETURN_IF_ERROR(CheckBuckets(fit.sizes));
  if (merges()) fit.rows = fit.sizes.at(row_axis());
  if (std::ranges::any_of(fit.sizes, [](const auto& entry) { return entry.second == 0; }))
    return fit;
  fit.paddable = CanPad(inputs, fit.sizes);
  if (merges()) fit.group = GroupOf(inputs, fit);
  return fit;
}

absl::Status BatchRules::CheckBuckets(const AxisSizes& sizes) const {
  if (batching_.oversize_on_cpu()) return absl::OkStatus();
  for (const auto& [axis, buckets] : interface_.buckets) {
    const auto size = sizes.find(axis);
    if (size == sizes.end() || size->second <= buckets.back()) continue;
    if (axis == row_axis() && MustSplit(size->second)) continue;
    const ValueSpec& input = *std::ranges::find_if(
        interface_.inputs, [&](const ValueSpec& spec) { return !spec.PositionsOf(axis).empty(); });
    return InvalidArgument("input '", input.name, "': ", axis, " = ", size->second,
                           " exceeds the largest bucket (", buckets.back(),
                           "); pack with a larger one, or with --oversize cpu");
  }
  return absl::OkStatus();
}

bool BatchRules::CanPad(const NamedValues& inputs, const AxisSizes& sizes) const {
  for (const manifest::PaddedAxis& padded : padded_axes()) {
    if (sizes.at(padded.axis()) < interface_.MinPadded(padded.axis()) &&
        padded.basis() != manifest::PaddedAxis::ACCEPTED)
      return false;
    const auto buckets = interface_.buckets.find(padded.axis());
    if (buckets != interface_.buckets.end() && sizes.at(padded.axis()) > buckets->second.back())
      return false;
    for (const manifest::Fill& fill : padded.fills()) {
      if (!fill.mask()) continue;
      const ValueSpec& spec = *std::ranges::find(interface_.inputs, fill.input(), &ValueSpec::name);
      const auto& mask = std::get<Tensor>(*FindValue(inputs, fill.input()));
      if (!MaskAllowsPadding(mask, spec.PositionsOf(padded.axis()).back(), fill)) return false;
    }
  }
  return true;
}

std::string BatchRules::GroupOf(const NamedValues& inputs, const Fit& fit) const {
  AxisSizes free = {{row_axis(), 0}};
  for (const manifest::PaddedAxis& padded : padded_axes()) {
    if (!fit.paddable) break;
    // Where padding changes the answer, the amount must not depend on other requests.
    const bool own_bucket = padded.basis() == manifest::PaddedAxis::ACCEPTED;
    free[padded.axis()] =
        own_bucket ? interface_.RoundUp(padded.axis(), fit.sizes.at(padded.axis())) : 0;
  }
  std::string group = fit.paddable ? "padded" : "exact";
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ValueSpec& spec = interface_.inputs[i];
    const auto& tensor = std::get<Tensor>(inputs[i].value);
    group += RowPosition(spec) ? ShapeToString(spec.ShapeAt(free, tensor.shape()))
                               : Sha256(TensorToProto(tensor).SerializeAsString());
  }
  return group;
}

}  // namespace seam
