#include "runtime/serve/sequence_state.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/status.h"
#include "runtime/kernels/convert.h"
#include "runtime/kernels/copy.h"

namespace seam {
namespace {

const Tensor* FindTensor(const NamedValues& values, absl::string_view name) {
  return std::get_if<Tensor>(FindValue(values, name));
}

// What the caller's own inputs say of the sizes.
struct GivenSizes {
  GivenSizes(const Interface& interface, const NamedValues& inputs) {
    for (const ValueSpec& spec : interface.inputs) {
      const Tensor* tensor = FindTensor(inputs, spec.name);
      if (tensor == nullptr || tensor->rank() == 0) continue;
      spec.LearnAxes(tensor->shape(), axes);
      if (!rows) rows = tensor->shape().front();
    }
  }

  AxisSizes axes;
  std::optional<int64_t> rows;
};

// Exporters often give the state's rows another name than the inputs', or none. So the first size
// that nothing tells is the rows, if no other is. Any further one is a length, and starts at 0.
absl::StatusOr<Tensor> InitialState(const Interface& interface, const ValueSpec& spec,
                                    const GivenSizes& given) {
  Shape shape = spec.ShapeAt(given.axes, Shape(spec.shape.size(), -1));
  bool has_rows = shape != spec.StaticShape();
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] >= 0) continue;
    const std::string axis = spec.shape[i].value_or(0).AsAxis().value_or("");
    const bool is_rows = !has_rows && !interface.growing_axes.contains(axis);
    shape[i] = is_rows ? given.rows.value_or(1) : 0;
    has_rows = has_rows || is_rows;
  }
  SEAM_RETURN_IF_ERROR(CheckedElementCount(shape).status());
  return MakeDense(MakeScalar(spec.dtype, 0).Broadcast(shape));
}

absl::Status CheckHasRoom(const Interface& interface, const NamedValues& inputs) {
  for (const manifest::Sequences::State& state : interface.sequences.states()) {
    const Tensor* tensor = FindTensor(inputs, state.input());
    if (tensor == nullptr) continue;
    AxisSizes sizes;
    interface.FindInput(state.input())->LearnAxes(tensor->shape(), sizes);
    for (const auto& [axis, size] : sizes) {
      const auto buckets = interface.buckets.find(axis);
      if (!interface.growing_axes.contains(axis) || buckets == interface.buckets.end() ||
          size <= buckets->second.back())
        continue;
      return absl::OutOfRangeError(absl::StrCat(
          "the sequence is full: it has ", size, " positions, and the largest bucket of ", axis,
          " is ", buckets->second.back(), ". End it, or pack with a larger one"));
    }
  }
  return absl::OkStatus();
}

void SupplyForDecoder(const Interface& interface, NamedValues& inputs) {
  const manifest::Sequences::Decoder& decoder = interface.sequences.decoder();
  const Tensor* tokens = FindTensor(inputs, decoder.tokens());
  const Tensor* cache = FindTensor(inputs, decoder.cache());
  // The model will name whichever of the two is wrong.
  if (tokens == nullptr || tokens->rank() != 2 || cache == nullptr ||
      cache->rank() <= decoder.cache_position())
    return;
  const int64_t rows = tokens->shape()[0];
  const int64_t count = tokens->shape()[1];
  const int64_t past = cache->shape()[decoder.cache_position()];
  const auto supply = [&](const std::string& name, auto make) {
    const ValueSpec* spec = interface.FindInput(name);
    if (spec != nullptr && FindValue(inputs, name) == nullptr)
      inputs.push_back({name, make(*spec)});
  };
  supply(decoder.mask(), [&](const ValueSpec& spec) {
    return MakeDense(MakeScalar(spec.dtype, 1).Broadcast({rows, past + count}));
  });
  supply(decoder.has_past(), [&](const ValueSpec& spec) {
    return MakeDense(
        MakeScalar(spec.dtype, past > 0 ? 1 : 0).Broadcast(Shape(spec.shape.size(), 1)));
  });
  for (const std::string& name : decoder.positions()) {
    supply(name, [&](const ValueSpec& spec) {
      const Shape shape = spec.shape.size() == 1 ? Shape{count} : Shape{rows, count};
      std::vector<int64_t> positions(ElementCount(shape));
      for (int64_t i = 0; i < std::ssize(positions); ++i) positions[i] = past + i % count;
      return FromIntegers(spec.dtype, shape, positions);
    });
  }
}

// Whether a decoder's request took the branch that reads its caches.
bool HasHadPast(const Interface& interface, const NamedValues& inputs) {
  const Tensor* has_past = FindTensor(inputs, interface.sequences.decoder().has_past());
  return has_past != nullptr && std::ranges::count(ToNumbers(*has_past), 1) > 0;
}

}  // namespace

absl::Status SequenceState::Complete(const Interface& interface, Request& request) const {
  NamedValues& inputs = request.inputs;
  const GivenSizes given(interface, inputs);
  for (const manifest::Sequences::State& state : interface.sequences.states()) {
    if (FindValue(inputs, state.input()) != nullptr) continue;
    if (const Value* kept = FindValue(values_, state.input())) {
      inputs.push_back({state.input(), *kept});
    } else if (!state.output().empty()) {
      SEAM_ASSIGN_OR_RETURN(Tensor initial,
                            InitialState(interface, *interface.FindInput(state.input()), given));
      inputs.push_back({state.input(), std::move(initial)});
    }
  }
  SEAM_RETURN_IF_ERROR(CheckHasRoom(interface, inputs));
  if (interface.sequences.has_decoder()) SupplyForDecoder(interface, inputs);
  request.seat = seat_;
  request.keeps_views = true;
  return absl::OkStatus();
}

SequenceState SequenceState::After(const Interface& interface, const NamedValues& inputs,
                                   const NamedValues& outputs) const {
  SequenceState next;
  next.seat_ = seat_;
  for (const manifest::Sequences::State& state : interface.sequences.states()) {
    const Value* value = FindValue(outputs, state.output());
    if (value == nullptr || (state.once() && HasHadPast(interface, inputs)))
      value = FindValue(inputs, state.input());
    if (value != nullptr) next.values_.push_back({state.input(), *value});
  }
  return next;
}

int64_t SequenceState::bytes() const {
  int64_t total = 0;
  for (const NamedValue& state : values_) total += BytesOf(state.value);
  return total;
}

void MakeAllDense(NamedValues& values) {
  for (NamedValue& named : values) {
    if (const auto* tensor = std::get_if<Tensor>(&named.value)) named.value = MakeDense(*tensor);
  }
}

}  // namespace seam
