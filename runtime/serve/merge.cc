#include "runtime/serve/merge.h"

#include <algorithm>

#include "runtime/bundle/reframe.h"
#include "runtime/kernels/convert.h"
#include "runtime/kernels/copy.h"

namespace seam {
namespace {

AxisSizes BatchSizes(const BatchRules& rules, std::span<const BatchMember* const> members,
                     const AxisSizes& min_sizes) {
  const RunShapes& shapes = rules.shapes();
  const BatchKey& first = members.front()->key;
  RunShapes::Sizes needed = shapes.Flatten(first.sizes);
  for (const BatchMember* member : members.subspan(1))
    shapes.Join(shapes.Flatten(member->key.sizes), needed);
  if (first.growth == RunShapes::Growth::kRowsAndLengths && !min_sizes.empty()) {
    AxisSizes lengths;
    for (const manifest::PaddedAxis& padded : rules.padded_axes()) {
      if (min_sizes.contains(padded.axis())) lengths[padded.axis()] = min_sizes.at(padded.axis());
    }
    shapes.Join(shapes.Flatten(lengths), needed);
  }
  return shapes.Unflatten(shapes.Cover(needed, first.growth), first.sizes);
}

// Which member each row of a batch belongs to.
class RowLayout {
 public:
  RowLayout(std::span<const BatchMember* const> members, int64_t rows)
      : members_(members), first_rows_(members.size()), owners_(rows) {
    if (!PlaceAll(/*heeds_wishes=*/true)) PlaceAll(/*heeds_wishes=*/false);
  }

  std::span<const BatchMember* const> members() const { return members_; }
  const std::vector<int64_t>& first_rows() const { return first_rows_; }

  // Null for a spare row.
  const std::vector<const BatchMember*>& owners() const { return owners_; }

 private:
  bool TryToPlace(size_t member, int64_t first_row) {
    const int64_t count = members_[member]->key.rows;
    if (first_row + count > std::ssize(owners_)) return false;
    const auto rows = std::span(owners_).subspan(first_row, count);
    if (std::ranges::count(rows, nullptr) != count) return false;
    std::ranges::fill(rows, members_[member]);
    first_rows_[member] = first_row;
    return true;
  }

  // Wishes may leave gaps that are too short for a member of several rows.
  bool PlaceAll(bool heeds_wishes) {
    std::ranges::fill(owners_, nullptr);
    std::vector<size_t> unplaced;
    for (size_t i = 0; i < members_.size(); ++i) {
      const std::optional<int64_t>& wish = members_[i]->wanted_row;
      if (!heeds_wishes || !wish || !TryToPlace(i, *wish)) unplaced.push_back(i);
    }
    int64_t row = 0;
    for (const size_t member : unplaced) {
      for (; !TryToPlace(member, row); ++row) {
        if (row >= std::ssize(owners_)) return false;
      }
    }
    return true;
  }

  const std::span<const BatchMember* const> members_;
  std::vector<int64_t> first_rows_;
  std::vector<const BatchMember*> owners_;
};

std::vector<AxisSizes> TrueLengths(const BatchRules& rules, const RowLayout& layout) {
  std::vector<AxisSizes> rows;
  if (layout.members().front()->key.growth != RunShapes::Growth::kRowsAndLengths) return rows;
  for (const BatchMember* owner : layout.owners()) {
    const BatchMember& member = owner != nullptr ? *owner : *layout.members().back();
    AxisSizes& lengths = rows.emplace_back();
    for (const manifest::PaddedAxis& padded : rules.padded_axes()) {
      if (padded.basis() != manifest::PaddedAxis::ACCEPTED)
        lengths[padded.axis()] = member.key.sizes.at(padded.axis());
    }
    if (lengths.empty()) break;
  }
  return rows;
}

Tensor MergeInput(const BatchRules& rules, size_t input, const RowLayout& layout,
                  const AxisSizes& sizes) {
  const ValueSpec& spec = rules.interface().inputs[input];
  const auto& first = std::get<Tensor>(layout.members().front()->inputs[input].value);
  const Shape shape = spec.ShapeAt(sizes, first.shape());
  if (shape == first.shape()) return first;

  Tensor merged = Tensor::Allocate(spec.dtype, shape);
  const Tensor filler = MakeScalar(spec.dtype, rules.FillValue(spec.name));
  const std::optional<int> axis = rules.RowPosition(spec);
  if (!axis) {
    CopyPadded(first, filler, merged);
    return merged;
  }
  int64_t last_row = 0;
  for (size_t i = 0; i < layout.members().size(); ++i) {
    const BatchMember& member = *layout.members()[i];
    CopyPadded(std::get<Tensor>(member.inputs[input].value), filler,
               merged.Narrow(*axis, layout.first_rows()[i], member.key.rows));
    last_row = layout.first_rows()[i] + member.key.rows - 1;
  }
  for (int64_t row = 0; row < std::ssize(layout.owners()); ++row) {
    if (layout.owners()[row] == nullptr)
      Copy(merged.Select(*axis, last_row), merged.Select(*axis, row));
  }
  return merged;
}

RowParts PartsOfInput(const BatchRules& rules, size_t input, const RowLayout& layout,
                      const AxisSizes& sizes) {
  const ValueSpec& spec = rules.interface().inputs[input];
  RowParts parts{.row_position = rules.RowPosition(spec).value_or(0)};
  for (size_t i = 0; i < layout.members().size(); ++i) {
    const auto& tensor = std::get<Tensor>(layout.members()[i]->inputs[input].value);
    parts.parts.push_back({layout.first_rows()[i], tensor});
  }
  parts.shape = spec.ShapeAt(sizes, parts.parts.front().tensor.shape());
  return parts;
}

}  // namespace

MergedInputs Merge(const BatchRules& rules, std::span<const BatchMember* const> members,
                   const MergeOptions& options) {
  MergedInputs batch{.inputs = members.front()->inputs,
                     .sizes = BatchSizes(rules, members, options.min_sizes)};
  const RowLayout layout(members, rules.merges() ? batch.sizes.at(rules.row_axis()) : 1);
  batch.first_rows = layout.first_rows();
  batch.lengths = TrueLengths(rules, layout);
  const bool is_one_unpadded = batch.sizes == members.front()->key.sizes;
  for (size_t i = 0; i < batch.inputs.size(); ++i) {
    NamedValue& input = batch.inputs[i];
    if (options.has_mirrors && rules.interface().inputs[i].resident) {
      batch.resident_inputs[input.name] = PartsOfInput(rules, i, layout, batch.sizes);
      input.value = {};
    } else if (!is_one_unpadded) {
      input.value = MergeInput(rules, i, layout, batch.sizes);
    }
  }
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
                              const AxisSizes& batch_sizes, const BatchKey& member,
                              int64_t first_row) {
  const auto* tensor = std::get_if<Tensor>(&whole);
  if (tensor == nullptr || batch_sizes == member.sizes) return whole;
  if (spec.ShapeAt(batch_sizes, tensor->shape()) != tensor->shape()) {
    return InvalidArgument("'", spec.original_name, "' should be ", spec.ToString(),
                           ", but the model gave ", tensor->Describe());
  }
  const std::optional<int> axis = rules.RowPosition(spec);
  const Tensor rows = axis ? tensor->Narrow(*axis, first_row, member.rows) : *tensor;
  return Reframe(rows, spec, spec.ShapeAt(member.sizes, rows.shape()),
                 {.padded = batch_sizes, .real = member.sizes});
}

absl::StatusOr<Value> JoinRows(const ValueSpec& spec, std::optional<int> row_position,
                               std::span<const Value> parts) {
  if (!row_position) return parts.front();
  const int axis = *row_position;
  const auto shape_of_row = [axis](Shape shape) {
    shape[axis] = 1;
    return shape;
  };
  std::vector<Tensor> pieces;
  for (const Value& part : parts) {
    const auto* piece = std::get_if<Tensor>(&part);
    const bool fits =
        piece != nullptr && axis < piece->rank() &&
        (pieces.empty() || shape_of_row(piece->shape()) == shape_of_row(pieces.front().shape()));
    if (!fits) {
      return InvalidArgument("'", spec.original_name,
                             "' differs in shape between the parts of a split request");
    }
    pieces.push_back(*piece);
  }
  return Concatenate(pieces, axis);
}

}  // namespace seam
