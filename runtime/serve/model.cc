#include "runtime/serve/model.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "runtime/base/await.h"
#include "runtime/base/status.h"
#include "runtime/serve/chain.h"
#include "runtime/serve/image_decoder.h"
#include "runtime/serve/memory_need.h"
#include "runtime/serve/prompt_splitter.h"
#include "runtime/serve/range_guard.h"
#include "runtime/serve/row_splitter.h"

namespace seam {

Model::Model(const Bundle& bundle, const Processors& processors)
    : manifest_(bundle.manifest()),
      folder_(bundle.folder()),
      processors_(processors),
      weights_(processors.limits.shared_memory) {}

absl::StatusOr<std::unique_ptr<Model>> Model::Load(const Bundle& bundle,
                                                   const Processors& processors,
                                                   QueueLimits limits) {
  std::unique_ptr<Model> model(new Model(bundle, processors));
  SEAM_ASSIGN_OR_RETURN(model->checked_, CheckedManifest::Check(bundle.manifest()));
  Reservation loading(processors.limits.shared_memory);
  if (processors.limits.shared_memory != nullptr) {
    const auto need = MemoryNeed::Of(bundle, *model->checked_, processors.accelerator != nullptr);
    SEAM_RETURN_IF_ERROR(need.CheckFits(*processors.limits.shared_memory));
    SEAM_RETURN_IF_ERROR(model->weights_.Grow(need.weights));
    SEAM_RETURN_IF_ERROR(loading.Grow(need.loading));
  }
  SEAM_RETURN_IF_ERROR(model->LoadCallees(bundle));
  SEAM_ASSIGN_OR_RETURN(std::unique_ptr<Stage> programs, model->LoadPrograms(bundle, 0));
  auto guard =
      std::make_unique<RangeGuard>(std::move(programs), model->programs_.front()->program());
  auto decoder = std::make_unique<ImageDecoder>(std::move(guard), processors);
  model->stages_ =
      std::make_unique<Admission>(std::move(decoder), model->programs_, limits, *processors.clock);
  SEAM_ASSIGN_OR_RETURN(model->checksum_, bundle.Checksum(model->checked_->Files()));
  SEAM_RETURN_IF_ERROR(model->ReadHidden(bundle));
  return model;
}

absl::Status Model::LoadCallees(const Bundle& bundle) {
  for (size_t index = checked_->chain_length(); index < checked_->programs().size(); ++index) {
    SEAM_ASSIGN_OR_RETURN(std::unique_ptr<Program> program,
                          Program::Load(bundle, checked_, index, processors_));
    auto batched = std::make_unique<BatchedProgram>(std::move(program));
    const BatchedProgram& callee = *callee_programs_.emplace_back(batched.get());
    auto splitter = std::make_unique<RowSplitter>(
        std::move(batched), checked_->programs()[index].rules, processors_.limits);
    callees_.push_back(std::make_unique<RangeGuard>(std::move(splitter), callee.program()));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Stage>> Model::LoadPrograms(const Bundle& bundle, size_t index) {
  Processors processors = processors_;
  if (index > 0) processors.accelerator = nullptr;
  SEAM_ASSIGN_OR_RETURN(std::unique_ptr<Program> program,
                        Program::Load(bundle, checked_, index, processors));
  std::vector<Stage*> callees;
  callees.reserve(callees_.size());
  for (const std::unique_ptr<Stage>& callee : callees_) callees.push_back(callee.get());
  auto batched = std::make_unique<BatchedProgram>(std::move(program), std::move(callees));
  programs_.push_back(batched.get());
  std::unique_ptr<Stage> stage = std::make_unique<RowSplitter>(
      std::move(batched), checked_->programs()[index].rules, processors.limits);
  if (stage->interface().sequences.decoder().piece() > 0)
    stage = std::make_unique<PromptSplitter>(std::move(stage), processors.limits);
  if (index + 1 == checked_->chain_length()) return stage;

  const CheckedProgram& next = checked_->programs()[index + 1];
  SEAM_ASSIGN_OR_RETURN(std::unique_ptr<Stage> rest,
                        Annotate(LoadPrograms(bundle, index + 1), next.name));
  return std::make_unique<Chain>(std::move(stage), std::move(rest), next.name, next.sources);
}

absl::Status Model::ReadHidden(const Bundle& bundle) {
  const std::string& file = manifest_.hidden();
  if (file.empty()) return absl::OkStatus();
  SEAM_ASSIGN_OR_RETURN(const auto bytes, bundle.Read(file));
  manifest::HiddenTensors listed;
  if (!listed.ParseFromString(*bytes)) return InvalidArgument(file, " is damaged");
  // A later program's output takes its name over, and must not be passed over as hidden.
  for (manifest::HiddenTensors::Tensor& tensor : *listed.mutable_tensors()) {
    if (std::ranges::count(interface().outputs, tensor.name(), &ValueSpec::name) == 0)
      *hidden_.add_tensors() = std::move(tensor);
  }
  return absl::OkStatus();
}

std::span<BatchedProgram* const> Model::WorkingPrograms() const {
  if (callee_programs_.empty()) return std::span(programs_).first(1);
  return callee_programs_;
}

bool Model::merges() const {
  return std::ranges::any_of(WorkingPrograms(), [](const BatchedProgram* program) {
    return program->program().definition().rules.merges();
  });
}

BatchStatistics Model::batch_statistics() const {
  BatchStatistics total;
  for (const BatchedProgram* program : WorkingPrograms()) total += program->statistics();
  return total;
}

std::vector<const StepTimes*> Model::step_times() const {
  std::vector<const StepTimes*> all;
  for (const auto* programs : {&callee_programs_, &programs_}) {
    for (const BatchedProgram* program : *programs)
      std::ranges::copy(program->program().times(), std::back_inserter(all));
  }
  return all;
}

absl::Status Model::WarmUp() const {
  for (const BatchedProgram* program : WorkingPrograms())
    SEAM_RETURN_IF_ERROR(program->program().WarmUp());
  return absl::OkStatus();
}

absl::Status Model::health() const {
  if (processors_.accelerator == nullptr) return absl::OkStatus();
  return processors_.accelerator->health();
}

void Model::Submit(Request request, Reply reply) {
  stages_->Submit(std::move(request), std::move(reply));
}

absl::StatusOr<Response> Model::SubmitAndWait(Request request) {
  request.may_run_in_place = true;
  return Await<absl::StatusOr<Response>>(
      [&](Reply reply) { Submit(std::move(request), std::move(reply)); });
}

}  // namespace seam
