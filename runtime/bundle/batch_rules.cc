#include "runtime/bundle/batch_rules.h"

#include <algorithm>
#include <utility>

#include "absl/status/statusor.h"
#include "proto/manifest.pb.h"
#include "runtime/base/sha256.h"
#include "runtime/io/onnx_tensor.h"
#include "runtime/kernels/convert.h"

namespace seam {
namespace {

constexpr int64_t kMaxRowsWithoutBuckets = 32;

}  // namespace

absl::StatusOr<BatchRules> BatchRules::Parse(const manifest::Manifest& manifest) {
  BatchRules rules;
  SEAM_ASSIGN_OR_RETURN(rules.interface_, Interface::Parse(manifest));
  rules.batching_ = manifest.batching();
  rules.has_callees_ = !manifest.callees().empty();
  if (rules.has_callees_ && !rules.padded_axes().empty())
    return InvalidArgument("batching: a program that has callees pads no axis");
  rules.shapes_ = RunShapes(rules.interface_, rules.batching_);
  SEAM_RETURN_IF_ERROR(Annotate(rules.CheckPaddedAxes(), "batching"));
  const Interface& interface = rules.interface_;
  const bool batches = rules.merges() || !rules.padded_axes().empty();
  for (const auto* specs : {&interface.inputs, &interface.outputs}) {
    for (const ValueSpec& spec : *specs) {
      if (batches && (spec.sequence || spec.optional)) {
        return InvalidArgument("batching: '", spec.name, "' is not a plain tensor");
      }
      if (rules.merges() && spec.PositionsOf(rules.row_axis()).size() > 1) {
        return InvalidArgument("batching: '", spec.name, "' has the row axis twice");
      }
    }
  }
  for (const ValueSpec& input : interface.inputs) {
    const bool has_place =
        rules.merges() ? rules.RowPosition(input).has_value() : !input.shape.empty();
    if (input.resident && (!IsFloat(input.dtype) || input.sequence || input.optional || !has_place))
      return InvalidArgument("'", input.name, "' is resident, but no float tensor with rows");
  }
  return rules;
}

absl::Status BatchRules::CheckPaddedAxes() const {
  AxisSet batched;
  if (!row_axis().empty()) batched.insert(row_axis());
  for (const manifest::PaddedAxis& padded : padded_axes()) {
    if (!batched.insert(padded.axis()).second)
      return InvalidArgument("the axis '", padded.axis(), "' is listed twice");
    if (padded.basis() == manifest::PaddedAxis::TRIAL)
      return InvalidArgument("the basis TRIAL belongs to format version 1");
    for (const manifest::Fill& fill : padded.fills()) {
      const auto input = std::ranges::find(interface_.inputs, fill.input(), &ValueSpec::name);
      if (input == interface_.inputs.end() || input->PositionsOf(padded.axis()).empty())
        return InvalidArgument("no input '", fill.input(), "' has the axis '", padded.axis(), "'");
    }
  }
  for (const std::string& axis : batched) {
    if (!interface_.axes.contains(axis))
      return InvalidArgument("no input has the axis '", axis, "'");
  }
  for (const manifest::InputBounds& bounds : batching_.input_bounds()) {
    const auto input = std::ranges::find(interface_.inputs, bounds.input(), &ValueSpec::name);
    if (input == interface_.inputs.end() || input->dtype == DType::kString)
      return InvalidArgument("no input '", bounds.input(), "' holds numbers");
  }
  return absl::OkStatus();
}

int64_t BatchRules::max_rows() const {
  const auto buckets = interface_.buckets.find(row_axis());
  return buckets == interface_.buckets.end() ? kMaxRowsWithoutBuckets : buckets->second.back();
}

bool BatchRules::MustSplit(int64_t rows) const {
  return merges() && !batching_.never_split() && interface_.buckets.contains(row_axis()) &&
         rows > max_rows();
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

absl::StatusOr<BatchKey> BatchRules::Admit(NamedValues& inputs, BucketUse use) const {
  BatchKey key;
  SEAM_ASSIGN_OR_RETURN(key.sizes, interface_.Admit(inputs));
  SEAM_RETURN_IF_ERROR(CheckBuckets(key.sizes));
  if (merges()) key.rows = key.sizes.at(row_axis());
  if (has_callees_) return key;
  const bool is_empty = std::ranges::any_of(key.sizes, [&](const auto& entry) {
    return entry.second == 0 && !interface_.growing_axes.contains(entry.first);
  });
  const AxisSizes real = WithAcceptedPadding(key.sizes);
  if (is_empty || !interface_.padding_limits.Allow(real, real)) return key;
  key.growth = CanPad(inputs, real) ? RunShapes::Growth::kRowsAndLengths : RunShapes::Growth::kRows;
  if (merges()) key.group = GroupOf(inputs, key, use);
  return key;
}

absl::Status BatchRules::CheckBuckets(const AxisSizes& sizes) const {
  if (batching_.oversize_on_cpu()) return absl::OkStatus();
  for (const auto& [axis, buckets] : interface_.buckets) {
    const auto size = sizes.find(axis);
    if (size == sizes.end() || size->second <= buckets.back()) continue;
    const bool callees_split = has_callees_ && !batching_.never_split();
    if (axis == row_axis() && (callees_split || MustSplit(size->second))) continue;
    const ValueSpec& input = *std::ranges::find_if(
        interface_.inputs, [&](const ValueSpec& spec) { return !spec.PositionsOf(axis).empty(); });
    return InvalidArgument("input '", input.name, "': ", axis, " = ", size->second,
                           " exceeds the largest bucket (", buckets.back(),
                           "); pack with a larger one, or with ", Setting::kOversize, " cpu");
  }
  return absl::OkStatus();
}

AxisSizes BatchRules::WithAcceptedPadding(AxisSizes sizes) const {
  for (const manifest::PaddedAxis& padded : padded_axes()) {
    if (padded.basis() == manifest::PaddedAxis::ACCEPTED)
      sizes[padded.axis()] = interface_.RoundUp(padded.axis(), sizes.at(padded.axis()));
  }
  return sizes;
}

bool BatchRules::CanPad(const NamedValues& inputs, const AxisSizes& sizes) const {
  AxisSizes rounded = sizes;
  for (const manifest::PaddedAxis& padded : padded_axes()) {
    int64_t& size = rounded.at(padded.axis());
    const auto buckets = interface_.buckets.find(padded.axis());
    if (buckets != interface_.buckets.end() && size > buckets->second.back()) return false;
    size = interface_.RoundUp(padded.axis(), size);
  }
  if (!interface_.padding_limits.Allow(sizes, rounded)) return false;
  return std::ranges::all_of(batching_.input_bounds(), [&](const manifest::InputBounds& bounds) {
    const auto* tensor = std::get_if<Tensor>(FindValue(inputs, bounds.input()));
    return tensor != nullptr && CheckRange(*tensor, bounds.min(), bounds.max()).ok();
  });
}

std::string BatchRules::GroupOf(const NamedValues& inputs, const BatchKey& key,
                                BucketUse use) const {
  const bool paddable = key.growth == RunShapes::Growth::kRowsAndLengths;
  // The sizes that members of a group need not share are replaced by what they do share.
  AxisSizes free = {{row_axis(), 0}};
  for (const manifest::PaddedAxis& padded : padded_axes()) {
    if (!paddable || padded.one_length()) continue;
    // Where the bucket changes the answer, it must not depend on other requests.
    const bool own_bucket =
        use == BucketUse::kOwn || padded.basis() == manifest::PaddedAxis::ACCEPTED;
    free[padded.axis()] =
        own_bucket ? interface_.RoundUp(padded.axis(), key.sizes.at(padded.axis())) : 0;
  }
  std::string group = paddable ? "padded" : "exact";
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ValueSpec& spec = interface_.inputs[i];
    const auto& tensor = std::get<Tensor>(inputs[i].value);
    group += RowPosition(spec) ? ShapeToString(spec.ShapeAt(free, tensor.shape()))
                               : Sha256(TensorToProto(tensor).SerializeAsString());
  }
  return group;
}

}  // namespace seam
