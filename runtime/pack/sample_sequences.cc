#include "runtime/pack/sample_sequences.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/str_format.h"
#include "runtime/base/status.h"
#include "runtime/bundle/value_names.h"
#include "runtime/capture/steps.h"
#include "runtime/cases/cases.h"
#include "runtime/serve/sequence_state.h"

namespace seam {
namespace {

absl::Status JoinIntoSequence(std::span<const Path> samples, const Interface& interface,
                              const Path& folder) {
  Case sequence;
  for (int64_t step = 0; step < std::ssize(samples); ++step) {
    SEAM_ASSIGN_OR_RETURN(Case sample, ReadCase(samples[step], interface));
    for (auto& [name, value] : sample.inputs)
      sequence.inputs.push_back({NameOnTrip(name, {&step, 1}), std::move(value)});
  }
  return WriteCase(folder, std::move(sequence));
}

absl::Status WriteSomeSteps(Model& model, std::span<const Path> sequences, const Path& folder) {
  constexpr int64_t kMostSteps = 200;
  int64_t total = 0;
  for (const Path& path : sequences) {
    SEAM_ASSIGN_OR_RETURN(const Case sequence, ReadCase(path, model.interface()));
    total += CountSteps(model.interface(), sequence.inputs);
  }
  // An odd stride does not fall in step with sequences of a round length.
  const int64_t stride = (total / kMostSteps) | 1;
  int64_t seen = 0;
  absl::Status written;
  const auto write = [&](NamedValues inputs) {
    if (seen++ % stride != 0) return;
    MakeAllDense(inputs);
    written.Update(WriteCase(folder / absl::StrFormat("%06d", seen), {std::move(inputs)}));
  };
  for (const Path& path : sequences) {
    SEAM_ASSIGN_OR_RETURN(Case sequence, ReadCase(path, model.interface()));
    SEAM_RETURN_IF_ERROR(Annotate(
        RunSteps(model, {.inputs = std::move(sequence.inputs)}, write).status(), path.string()));
  }
  return written;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const SampleSequences>> SampleSequences::Run(const Bundle& in_float,
                                                                            const Path& samples,
                                                                            Device& cpu) {
  WorkQueue thread(1);
  SEAM_ASSIGN_OR_RETURN(const auto model,
                        Model::Load(in_float, {.cpu = &cpu, .cpu_threads = &thread}));
  const Interface& interface = model->interface();
  SEAM_ASSIGN_OR_RETURN(const FoundCases found, FindCases(samples, interface));
  SEAM_ASSIGN_OR_RETURN(const Case first, ReadCase(found.paths.front(), interface));
  const bool are_sequences = CountSteps(interface, first.inputs) > 0;
  const bool has_state = std::ranges::all_of(interface.inputs, [&](const ValueSpec& input) {
    return !interface.IsSuppliedInSequences(input.name) ||
           FindValue(first.inputs, input.name) != nullptr;
  });
  if (!are_sequences && has_state) return nullptr;

  auto result = std::make_shared<SampleSequences>();
  SEAM_ASSIGN_OR_RETURN(result->folder, MakeScratchFolder());
  std::vector<Path> sequences = found.paths;
  if (!are_sequences) {
    sequences = {result->folder.path() / "sequence"};
    SEAM_RETURN_IF_ERROR(JoinIntoSequence(found.paths, interface, sequences.front()));
  }
  // One sequence has many steps, so even of a few some can be spared.
  constexpr size_t kPeriod = 4;
  constexpr size_t kMostTests = 8;
  result->holds_back = sequences.size() >= kPeriod;
  std::vector<Path> calibration;
  for (size_t i = 0; i < sequences.size(); ++i) {
    const bool is_held_back = i % kPeriod == kPeriod - 1 && result->tests.size() < kMostTests;
    if (is_held_back || !result->holds_back) result->tests.push_back(sequences[i]);
    if (!is_held_back) calibration.push_back(sequences[i]);
  }
  result->steps = result->folder.path() / "steps";
  SEAM_RETURN_IF_ERROR(WriteSomeSteps(*model, calibration, result->steps));
  return result;
}

}  // namespace seam
