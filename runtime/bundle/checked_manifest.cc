#include "runtime/bundle/checked_manifest.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "runtime/base/status.h"
#include "runtime/bundle/step_checker.h"

namespace seam {

absl::StatusOr<std::shared_ptr<const CheckedManifest>> CheckedManifest::Check(
    const manifest::Manifest& manifest) {
  std::shared_ptr<CheckedManifest> checked(new CheckedManifest);
  using Role = CheckedProgram::Role;
  SEAM_RETURN_IF_ERROR(checked->AddProgram(manifest, "main", Role::kMain));
  std::string name = "post";
  for (const manifest::Manifest* before = &manifest; before->has_post(); before = &before->post()) {
    SEAM_RETURN_IF_ERROR(Annotate(checked->AddProgram(before->post(), name, Role::kPost), name));
    SEAM_RETURN_IF_ERROR(Annotate(checked->LinkLastProgram(*before), name));
    name += "/post";
  }
  checked->chain_length_ = checked->programs_.size();
  for (const manifest::Manifest& callee : manifest.callees()) {
    SEAM_RETURN_IF_ERROR(Annotate(checked->AddProgram(callee, callee.name(), Role::kCallee),
                                  "callee '", callee.name(), "'"));
  }
  SEAM_RETURN_IF_ERROR(checked->LinkCalls());
  for (const manifest::SharedWeights& shared : manifest.shared_weights())
    checked->shared_files_.push_back(shared.file());
  SEAM_ASSIGN_OR_RETURN(checked->interface_, Interface::ParseOuter(manifest));
  checked->FindOutputs();
  checked->FindGrowingSlots();
  checked->MarkReduced();
  checked->NameSlots();
  return checked;
}

absl::Status CheckedManifest::AddProgram(const manifest::Manifest& manifest,
                                         const std::string& name, CheckedProgram::Role role) {
  const bool is_main = role == CheckedProgram::Role::kMain;
  if (!is_main && (!manifest.callees().empty() || manifest.has_sequences()))
    return InvalidArgument("only the main program has callees and sequences");
  CheckedProgram program{
      .name = name, .role = role, .sizes_follow_shapes = manifest.sizes_follow_shapes()};
  SEAM_ASSIGN_OR_RETURN(program.rules, BatchRules::Parse(manifest));
  const SlotId first_slot = slots_.size();
  SEAM_RETURN_IF_ERROR(CheckSteps(manifest, program, slots_, provenances_));
  for (SlotId slot = first_slot; slot < slots_.size(); ++slot)
    provenances_[slot].program = programs_.size();
  programs_.push_back(std::move(program));
  return absl::OkStatus();
}

absl::Status CheckedManifest::LinkLastProgram(const manifest::Manifest& before) {
  CheckedProgram& program = programs_.back();
  if (std::cmp_not_equal(before.post_inputs_size(), program.body.inputs.size()))
    return InvalidArgument("post_inputs must name a value for each of its inputs");
  const checked::Body& earlier = programs_[programs_.size() - 2].body;
  Slots candidates = earlier.outputs;
  candidates.insert(candidates.end(), earlier.inputs.begin(), earlier.inputs.end());
  for (const std::string& name : before.post_inputs()) {
    if (name.empty()) {
      program.sources.emplace_back();
      continue;
    }
    const auto source =
        std::ranges::find_if(candidates, [&](SlotId slot) { return slots_[slot].name == name; });
    if (source == candidates.end())
      return InvalidArgument("the model has no input or output '", name, "'");
    const SlotId input = program.body.inputs[program.sources.size()];
    provenances_[input].reads = {*source};
    program.sources.push_back(name);
  }
  return absl::OkStatus();
}

absl::Status CheckedManifest::LinkCalls() {
  absl::Status status;
  ForEachStep(programs_.front().body, [&](const checked::Step& step) {
    const auto* call = std::get_if<checked::CallStep>(&step.kind);
    if (call == nullptr) return;
    const checked::Body& callee = programs_[chain_length_ + call->callee].body;
    for (size_t i = 0; i < call->inputs.size(); ++i)
      provenances_[callee.inputs[i]].reads.push_back(call->inputs[i]);
    for (size_t i = 0; i < call->outputs.size(); ++i) {
      provenances_[call->outputs[i]].reads = {callee.outputs[i]};
      call_outputs_.insert(call->outputs[i]);
      if (slots_[call->outputs[i]].dtype != slots_[callee.outputs[i]].dtype)
        status = InvalidArgument("step '", step.name, "': its callee gives another type for '",
                                 slots_[call->outputs[i]].name, "'");
    }
  });
  return status;
}

void CheckedManifest::FindOutputs() {
  output_slots_ = programs_[chain_length_ - 1].body.outputs;
  for (const SlotId slot : programs_.front().body.outputs) {
    if (chain_length_ > 1 && interface_.IsStateOutput(slots_[slot].name))
      output_slots_.push_back(slot);
  }
  for (const CheckedProgram& program : std::span(programs_).first(chain_length_)) {
    for (const SlotId slot : program.body.outputs) {
      program_outputs_.insert(slot);
      if (call_outputs_.contains(slot)) program_outputs_.insert(provenances_[slot].reads.front());
    }
  }
}

void CheckedManifest::FindGrowingSlots() {
  ForEachStep(programs_.front().body, [&](const checked::Step& outer) {
    const auto* loop = std::get_if<checked::LoopStep>(&outer.kind);
    if (loop == nullptr) return;
    for (const checked::Step& step : loop->body.steps) {
      if (const auto* append = std::get_if<checked::AppendStep>(&step.kind))
        growing_slots_.insert({append->input, append->output});
    }
  });
}

void CheckedManifest::MarkReduced() {
  std::vector<Slots> readers(slots_.size());
  Slots to_mark;
  for (SlotId slot = 0; slot < slots_.size(); ++slot) {
    if (provenances_[slot].on_device) to_mark.push_back(slot);
    for (const SlotId read : provenances_[slot].reads) readers[read].push_back(slot);
  }
  while (!to_mark.empty()) {
    const SlotId slot = to_mark.back();
    to_mark.pop_back();
    if (provenances_[slot].reduced) continue;
    provenances_[slot].reduced = true;
    to_mark.insert(to_mark.end(), readers[slot].begin(), readers[slot].end());
  }
}

void CheckedManifest::NameSlots() {
  std::map<absl::string_view, size_t> owners;  // The program that each plain name belongs to.
  for (const SlotId slot : output_slots_) {
    if (!call_outputs_.contains(slot)) owners[slots_[slot].name] = provenances_[slot].program;
  }
  for (const SlotId slot : call_outputs_) {
    const SlotId source = provenances_[slot].reads.front();
    owners.try_emplace(slots_[source].name, provenances_[source].program);
  }
  for (SlotId slot = 0; slot < slots_.size(); ++slot) {
    owners.try_emplace(slots_[slot].name, provenances_[slot].program);
    if (!call_outputs_.contains(slot))
      owners.try_emplace(slots_[slot].original_name, provenances_[slot].program);
  }
  for (SlotId slot = 0; slot < slots_.size(); ++slot) {
    const ValueSpec& spec = slots_[slot];
    const size_t program = provenances_[slot].program;
    std::vector<std::string>& names = names_.emplace_back();
    if (owners.at(spec.name) == program) names.push_back(spec.name);
    if (programs_.size() > 1)
      names.push_back(absl::StrCat(programs_[program].name, "/", spec.name));
    // Bodies may reuse a name of the original model, which then stands for the first to be written.
    const auto owner = owners.find(spec.original_name);
    if (spec.original_name != spec.name && owner != owners.end() && owner->second == program)
      names.push_back(spec.original_name);
  }
}

std::optional<int> CheckedManifest::RowPosition(SlotId slot) const {
  return programs_[provenances_[slot].program].rules.RowPosition(slots_[slot]);
}

std::set<std::string> CheckedManifest::Files() const {
  std::set<std::string> files(shared_files_.begin(), shared_files_.end());
  const auto add_files_of = [&](const checked::Step& step) {
    if (const auto* cpu = std::get_if<checked::CpuStep>(&step.kind)) files.insert(cpu->graph_file);
    const auto* device = std::get_if<checked::DeviceStep>(&step.kind);
    if (device == nullptr) return;
    if (device->graph_file) files.insert(*device->graph_file);
    for (const manifest::Variant& variant : device->variants) {
      if (!variant.file().empty()) files.insert(variant.file());
    }
  };
  for (const CheckedProgram& program : programs_) {
    ForEachStep(program.body, add_files_of);
    for (const checked::Constant& constant : program.constants) {
      if (constant.file) files.insert(*constant.file);
    }
  }
  return files;
}

}  // namespace seam
