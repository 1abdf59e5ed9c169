#include "runtime/bundle/interface.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/strings/str_join.h"
#include "runtime/base/check.h"
#include "runtime/base/text.h"
#include "runtime/kernels/convert.h"

namespace seam {
namespace {

// Learns the axes' sizes from one input after another.
class AxisBinder {
 public:
  absl::Status Bind(const ValueSpec& spec, const Value& value) {
    if (!HasKindAndType(spec, value)) return Mismatch(spec, value);
    const auto* tensor = std::get_if<Tensor>(&value);
    if (tensor == nullptr || spec.any_rank) return absl::OkStatus();
    if (tensor->shape().size() != spec.shape.size()) return Mismatch(spec, value);
    for (int i = 0; i < tensor->rank(); ++i) {
      const std::optional<std::string> axis =
          spec.shape[i] ? Present(spec.shape[i]).AsAxis() : std::nullopt;
      if (!axis) continue;
      const int64_t size = sizes_.try_emplace(*axis, tensor->shape()[i]).first->second;
      const absl::string_view source = sources_.try_emplace(*axis, spec.name).first->second;
      if (size != tensor->shape()[i]) {
        return InvalidArgument(Mismatch(spec, value).message(), ", and '", source, "' has ", *axis,
                               " = ", size);
      }
    }
    return absl::OkStatus();
  }

  // What can be checked only once every axis is bound.
  absl::Status Check(const ValueSpec& spec, const Value& value) const {
    const auto* tensor = std::get_if<Tensor>(&value);
    if (tensor == nullptr) return absl::OkStatus();
    if (spec.ShapeAt(sizes_, tensor->shape()) != tensor->shape()) return Mismatch(spec, value);
    if (spec.is_fixed && ToNumbers(*tensor) != ToNumbers(Present(spec.default_value))) {
      return InvalidArgument("it was fixed at ",
                             absl::StrJoin(ToNumbers(Present(spec.default_value)), ","),
                             " when the model was packed; send that, or leave it out");
    }
    if (!spec.range) return absl::OkStatus();
    return CheckRange(*tensor, static_cast<double>(spec.range->min),
                      static_cast<double>(spec.range->max));
  }

  const AxisSizes& sizes() const { return sizes_; }

 private:
  static bool HasKindAndType(const ValueSpec& spec, const Value& value) {
    if (const auto* tensor = std::get_if<Tensor>(&value))
      return !spec.sequence && tensor->dtype() == spec.dtype;
    if (const auto* sequence = std::get_if<Sequence>(&value)) {
      return spec.sequence && std::ranges::all_of(sequence->items, [&](const Tensor& item) {
               return item.dtype() == spec.dtype;
             });
    }
    return spec.optional;
  }

  static absl::Status Mismatch(const ValueSpec& spec, const Value& value) {
    return InvalidArgument("expected ", spec.ToString(), ", but got ", Describe(value));
  }

  AxisSizes sizes_;
  std::map<std::string, absl::string_view> sources_;
};

absl::StatusOr<NamedValues> InModelOrder(const std::vector<ValueSpec>& specs,
                                         const NamedValues& values) {
  for (const NamedValue& given : values) {
    if (std::ranges::find(specs, given.name, &ValueSpec::name) == specs.end()) {
      return InvalidArgument("unknown input '", given.name, "'; the model takes ",
                             specs.empty() ? "none" : QuotedNames(specs),
                             Suggestion(given.name, NamesOf(specs)));
    }
    if (FindValue(values, given.name) != &given.value)
      return InvalidArgument("input '", given.name, "' is given twice");
  }
  NamedValues ordered;
  for (const ValueSpec& spec : specs) {
    const Value* value = FindValue(values, spec.name);
    if (value == nullptr && spec.default_value) {
      ordered.push_back({spec.name, *spec.default_value});
      continue;
    }
    if (value == nullptr && !spec.optional) {
      return InvalidArgument("input '", spec.name, "' is missing; expected ", spec.ToString());
    }
    ordered.push_back({spec.name, value == nullptr ? Value() : *value});
  }
  return ordered;
}

absl::Status CheckStates(const Interface& interface) {
  const auto is_plain = [](const ValueSpec* spec) {
    return spec != nullptr && !spec->sequence && !spec->optional && !spec->any_rank;
  };
  for (const manifest::Sequences::State& state : interface.sequences.states()) {
    if (!is_plain(interface.FindInput(state.input())))
      return InvalidArgument("no input '", state.input(), "' is a tensor of known rank");
    if (!state.output().empty() && interface.FindOutput(state.output()) == nullptr)
      return InvalidArgument("there is no output '", state.output(), "'");
  }
  if (!interface.sequences.has_decoder()) return absl::OkStatus();
  const manifest::Sequences::Decoder& decoder = interface.sequences.decoder();
  const ValueSpec* tokens = interface.FindInput(decoder.tokens());
  const ValueSpec* cache = interface.FindInput(decoder.cache());
  if (!is_plain(tokens) || tokens->shape.size() != 2 || !is_plain(cache) ||
      decoder.cache_position() < 0 || decoder.cache_position() >= std::ssize(cache->shape) ||
      decoder.piece() < 0)
    return InvalidArgument("a decoder needs tokens of rank 2, and a cache that has its position");
  return absl::OkStatus();
}

absl::Status AddAxis(const manifest::Axis& axis, Interface& interface) {
  const bool of_inputs = interface.axes.contains(axis.name());
  if (axis.inner() && of_inputs)
    return InvalidArgument("an input has the inner axis '", axis.name(), "'");
  if (!axis.inner() && !of_inputs)
    return InvalidArgument("no input has the axis '", axis.name(), "'");
  if (axis.inner()) interface.inner_axes.insert(axis.name());
  if (axis.grows()) interface.growing_axes.insert(axis.name());
  if (axis.never_empty()) interface.never_empty_axes.insert(axis.name());
  if (axis.buckets().empty()) return absl::OkStatus();
  if (axis.buckets(0) < 1 ||
      std::ranges::adjacent_find(axis.buckets(), std::greater_equal()) != axis.buckets().end()) {
    return InvalidArgument("the buckets of '", axis.name(), "' must be positive and ascending");
  }
  interface.buckets[axis.name()].assign(axis.buckets().begin(), axis.buckets().end());
  return absl::OkStatus();
}

const ValueSpec* FindSpec(const std::vector<ValueSpec>& specs, absl::string_view name) {
  const auto found = std::ranges::find(specs, name, &ValueSpec::name);
  return found == specs.end() ? nullptr : &*found;
}

}  // namespace

absl::StatusOr<Interface> Interface::Parse(const manifest::Manifest& manifest) {
  Interface interface;
  for (const manifest::ValueInfo& input : manifest.inputs()) {
    if (input.any_rank()) continue;
    for (const std::string& text : input.shape()) {
      if (const auto axis = DimExpr::Parse(text).value_or(0).AsAxis()) interface.axes.insert(*axis);
    }
  }
  for (const manifest::ValueInfo& input : manifest.inputs()) {
    SEAM_ASSIGN_OR_RETURN(interface.inputs.emplace_back(), ValueSpec::Parse(input, interface.axes));
  }
  for (const manifest::ValueInfo& output : manifest.outputs()) {
    SEAM_ASSIGN_OR_RETURN(interface.outputs.emplace_back(),
                          ValueSpec::Parse(output, interface.axes));
  }
  if (interface.outputs.empty()) return InvalidArgument("the model has no outputs");
  for (const manifest::Axis& axis : manifest.axes()) SEAM_RETURN_IF_ERROR(AddAxis(axis, interface));
  interface.sequences = manifest.sequences();
  SEAM_RETURN_IF_ERROR(Annotate(CheckStates(interface), "sequences"));
  SEAM_ASSIGN_OR_RETURN(
      interface.padding_limits,
      Annotate(PaddingLimits::Parse(manifest.batching(), interface.AllAxes()), "batching"));
  return interface;
}

AxisSet Interface::AllAxes() const {
  AxisSet all = axes;
  all.insert(inner_axes.begin(), inner_axes.end());
  return all;
}

const ValueSpec* Interface::FindInput(absl::string_view name) const {
  return FindSpec(inputs, name);
}

const ValueSpec* Interface::FindOutput(absl::string_view name) const {
  return FindSpec(outputs, name);
}

bool Interface::IsStateOutput(absl::string_view name) const {
  return std::ranges::count(sequences.states(), name, &manifest::Sequences::State::output) > 0;
}

bool Interface::IsSuppliedInSequences(absl::string_view name) const {
  const manifest::Sequences::Decoder& decoder = sequences.decoder();
  const auto is_carried = [&](const manifest::Sequences::State& state) {
    return state.input() == name && !state.output().empty();
  };
  return std::ranges::any_of(sequences.states(), is_carried) || name == decoder.mask() ||
         name == decoder.has_past() || std::ranges::count(decoder.positions(), name) > 0;
}

absl::StatusOr<Interface> Interface::ParseOuter(const manifest::Manifest& manifest) {
  SEAM_ASSIGN_OR_RETURN(Interface interface, Parse(manifest));
  for (ValueSpec& input : interface.inputs) input = input.AsCallersSeeIt();
  if (!manifest.has_post()) return interface;
  SEAM_ASSIGN_OR_RETURN(const Interface post, Annotate(ParseOuter(manifest.post()), "post"));
  return interface.FollowedBy(post, {manifest.post_inputs().begin(), manifest.post_inputs().end()});
}

Interface Interface::FollowedBy(const Interface& next,
                                const std::vector<std::string>& sources) const {
  Interface both = *this;
  both.outputs = next.outputs;
  for (const ValueSpec& output : outputs) {
    if (IsStateOutput(output.name)) both.outputs.push_back(output);
  }
  for (size_t i = 0; i < next.inputs.size(); ++i) {
    if (i >= sources.size() || sources[i].empty()) both.inputs.push_back(next.inputs[i]);
  }
  return both;
}

absl::StatusOr<AxisSizes> Interface::Admit(NamedValues& values) const {
  SEAM_ASSIGN_OR_RETURN(values, InModelOrder(inputs, values));
  AxisBinder binder;
  for (size_t i = 0; i < inputs.size(); ++i) {
    SEAM_RETURN_IF_ERROR(
        Annotate(binder.Bind(inputs[i], values[i].value), "input '", inputs[i].name, "'"));
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    SEAM_RETURN_IF_ERROR(
        Annotate(binder.Check(inputs[i], values[i].value), "input '", inputs[i].name, "'"));
  }
  for (const ValueSpec& input : inputs) {
    for (const std::string& axis : never_empty_axes) {
      const auto size = binder.sizes().find(axis);
      if (size != binder.sizes().end() && size->second == 0 && !input.PositionsOf(axis).empty())
        return InvalidArgument("input '", input.name, "' is empty; ", axis, " must be at least 1");
    }
  }
  return binder.sizes();
}

int64_t Interface::RoundUp(const std::string& axis, int64_t size) const {
  const auto found = buckets.find(axis);
  if (found == buckets.end()) return size;
  const auto bucket = std::ranges::lower_bound(found->second, size);
  return bucket == found->second.end() ? size : *bucket;
}

}  // namespace seam
