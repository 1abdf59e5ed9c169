#include "runtime/batch/merge.h"

#include <algorithm>

#include "runtime/kernels/convert.h"
#include "runtime/kernels/copy.h"

namespace seam {
namespace {

AxisSizes BatchSizes(const BatchRules& rules, std::span<const Member* const> members,
                     const AxisSizes& at_least) {
  const BatchRules::Fit& first = members.front()->fit;
  AxisSizes sizes = first.sizes;
  if (rules.merges() && first.rows > 0) {
    int64_t rows = 0;
    for (const Member* member : members) rows += member->fit.rows;
    sizes[rules.row_axis()] = rules.interface().RoundUp(rules.row_axis(), rows);
  }
  for (const manifest::PaddedAxis& padded : rules.padded_axes()) {
    if (!first.paddable) break;
    int64_t longest = at_least.contains(padded.axis()) ? at_least.at(padded.axis()) : 0;
    for (const Member* member : members)
      longest = std::max(longest, member->fit.sizes.at(padded.axis()));
    sizes[padded.axis()] = rules.interface().RoundUp(padded.axis(), longest);
  }
  return rules.Cover(sizes, first.paddable);
}

Tensor MergeInput(const BatchRules& rules, size_t input, std::span<const Member* const> members,
                  const AxisSizes& sizes) {
  const ValueSpec& spec = rules.interface().inputs[input];
  const auto& first = std::get<Tensor>(members.front()->inputs[input].value);
  const Shape shape = spec.ShapeAt(sizes, first.shape());
  if (shape == first.shape()) return first;

  Tensor merged = Tensor::Allocate(spec.dtype, shape);
  const Tensor filler = MakeScalar(spec.dtype, rules.FillValue(spec.name));
  const std::optional<int> axis = rules.RowPosition(spec);
  if (!axis) {
    CopyPadded(first, filler, merged);
    return merged;
  }
  int64_t row = 0;
  for (const Member* member : members) {
    CopyPadded(std::get<Tensor>(member->inputs[input].value), filler,
               merged.Narrow(*axis, row, member->fit.rows));
    row += member->fit.rows;
  }
  for (; row < shape[*axis]; ++row) Copy(merged.Select(*axis, row - 1), merged.Select(*axis, row));
  return merged;
}

}  // namespace

Batch Merge(const BatchRules& rules, std::span<const Member* const> members,
            const AxisSizes& at_least) {
  Batch batch{.inputs = members.front()->inputs, .sizes = BatchSizes(rules, members, at_least)};
  if (batch.sizes == members.front()->fit.sizes) return batch;
  for (size_t i = 0; i < batch.inputs.size(); ++i)
    batch.inputs[i].value = MergeInput(rules, i, members, batch.sizes);
  return batch;
}

NamedValues TakeRows(const BatchRules& rules, NamedValues inputs, int64_t first, int64_t rows) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (const std::optional<int> axis = rules.RowPosition(rules.interface().inputs[i]))
      inputs[i].value = MakeDense(std::get<Tensor>(inputs[i].value).Narrow(*axis, first, rows));
  }
  return inputs;
}

absl::StatusOr<Value> Extract(const BatchRules& rules, const ValueSpec& spec, const Value& whole,
                              const AxisSizes& batch_sizes, const Member& member,
                              int64_t first_row) {
  const auto* tensor = std::get_if<Tensor>(&whole);
  if (tensor == nullptr || batch_sizes == member.fit.sizes) return whole;
  if (spec.ShapeAt(batch_sizes, tensor->shape()) != tensor->shape()) {
    return InvalidArgument("'", spec.original_name, "' should be ", spec.ToString(),
                           ", but the model gave ", tensor->Describe());
  }
  const std::optional<int> axis = rules.RowPosition(spec);
  const Tensor rows = axis ? tensor->Narrow(*axis, first_row, member.fit.rows) : *tensor;
  ASSIGN_OR_RETURN(const Value cropped, CropTo(rows, spec, member.fit.sizes));
  return MakeDense(std::get<Tensor>(cropped));
}

}  // namespace seam
