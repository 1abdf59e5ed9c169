#include "runtime/pack/convert/emulation.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "proto/reference.pb.h"
#include "runtime/base/status.h"
#include "runtime/base/work_queue.h"
#include "runtime/bundle/value_names.h"
#include "runtime/capture/capture.h"
#include "runtime/cases/cases.h"
#include "runtime/device/device_queue.h"
#include "runtime/serve/model.h"

namespace seam {
namespace {

constexpr int kMaxStoredAnswers = 3;

// The outputs, and as many other values as are worth their room. A long loop's would swamp a
// bundle.
NamedValues WorthStoring(NamedValues values, const Interface& interface) {
  constexpr int64_t kMaxBytes = 8 << 20;
  int64_t bytes = 0;
  std::erase_if(values, [&](const NamedValue& named) {
    bytes += BytesOf(named.value);
    const bool is_output = interface.FindOutput(WithoutTrips(named.name)) != nullptr;
    return bytes > kMaxBytes && !is_output;
  });
  return values;
}

absl::Status StoreAnswers(const Case& answers, Bundle& bundle) {
  SEAM_ASSIGN_OR_RETURN(const TemporaryFolder scratch, MakeScratchFolder());
  SEAM_RETURN_IF_ERROR(WriteCase(scratch.path(), answers));
  SEAM_ASSIGN_OR_RETURN(const std::vector<Path> files, ListFolder(scratch.path()));
  const std::string folder = absl::StrCat("answers/", bundle.manifest().answers_size());
  for (const Path& file : files) {
    SEAM_ASSIGN_OR_RETURN(std::string content, ReadFile(file));
    bundle.AddFile(folder / file.filename(), std::move(content));
  }
  bundle.manifest().add_answers(folder);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Evaluation> Emulate(const Bundle& emulated, Device& emulator, Device& cpu,
                                   const TestSet& tests, Bundle& converted) {
  SEAM_ASSIGN_OR_RETURN(const TemporaryFolder scratch, MakeScratchFolder());
  SEAM_RETURN_IF_ERROR(emulated.Write(scratch.path() / "bundle"));
  SEAM_ASSIGN_OR_RETURN(const Bundle bundle, Bundle::Open(scratch.path() / "bundle"));
  WorkQueue cpu_thread(1);
  // An emulator may take any time.
  DeviceQueue emulator_queue(emulator, absl::InfiniteDuration());
  SEAM_ASSIGN_OR_RETURN(const auto model,
                        Model::Load(bundle, {&cpu, &cpu_thread, &emulator_queue}));

  return tests.Evaluate([&](const NamedValues& inputs) -> absl::StatusOr<NamedValues> {
    SEAM_ASSIGN_OR_RETURN(NamedValues values, RecordValues(*model, {.inputs = inputs}));
    // Random numbers have no right answer.
    if (converted.manifest().answers_size() == kMaxStoredAnswers ||
        !bundle.manifest().unchecked().empty())
      return values;
    Case answers{inputs, WorthStoring(values, model->interface())};
    answers.label.set_origin(reference::Label::COMPILED);
    answers.label.set_source(emulator.info().description);
    SEAM_RETURN_IF_ERROR(StoreAnswers(answers, converted));
    return values;
  });
}

}  // namespace seam
