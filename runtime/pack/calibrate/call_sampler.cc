#include "runtime/pack/calibrate/call_sampler.h"

#include <algorithm>
#include <cstdint>

namespace seam {

CallSampler::CallSampler(const CheckedManifest& manifest) : manifest_(manifest) {
  for (size_t program = manifest.chain_length(); program < manifest.programs().size(); ++program) {
    for (const SlotId input : manifest.programs()[program].body.inputs)
      calls_by_input_[input] = program;
  }
}

absl::StatusOr<std::optional<Tensor>> CallSampler::OnValue(Observation observation) {
  const size_t program = calls_by_input_.at(observation.slot);
  under_way_.push_back(
      {manifest_.slots()[observation.slot].name, observation.value.value_or(Value())});
  if (observation.slot == manifest_.programs()[program].body.inputs.back())
    Keep(program, std::exchange(under_way_, {}));
  return std::nullopt;
}

void CallSampler::Keep(size_t program, NamedValues inputs) {
  constexpr int64_t kMostBytes = 256 << 20;
  int64_t bytes = 1;
  for (const NamedValue& input : inputs) bytes += BytesOf(input.value);
  const auto most_calls = static_cast<size_t>(std::clamp<int64_t>(kMostBytes / bytes, 4, 100));
  std::vector<NamedValues>& kept = kept_[program];
  const size_t place = random_() % ++seen_[program];
  if (kept.size() < most_calls) {
    kept.push_back(std::move(inputs));
  } else if (place < kept.size()) {
    kept[place] = std::move(inputs);
  }
}

}  // namespace seam
