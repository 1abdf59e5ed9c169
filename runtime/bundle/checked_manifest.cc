#include "runtime/bundle/checked_manifest.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "runtime/base/status.h"
#include "runtime/bundle/step_checker.h"

namespace seam {

absl::StatusOr<std::shared_ptr<const CheckedManifest>> CheckedManifest::Check(
    const manifest::Manifest& manifest) {
  std::shared_ptr<CheckedManifest> checked(new CheckedManifest);
  SEAM_RETURN_IF_ERROR(checked->AddProgram(manifest, "main"));
  std::string name = "post";
  for (const manifest::Manifest* before = &manifest; before->has_post(); before = &before->post()) {
    SEAM_RETURN_IF_ERROR(Annotate(checked->AddProgram(before->post(), name), name));
    SEAM_RETURN_IF_ERROR(Annotate(checked->LinkLastProgram(*before), name));
    name += "/post";
  }
  SEAM_ASSIGN_OR_RETURN(checked->interface_, Interface::ParseOuter(manifest));
  checked->MarkReduced();
  checked->NameSlots();
  return checked;
}

absl::Status CheckedManifest::AddProgram(const manifest::Manifest& manifest,
                                         const std::string& name) {
  CheckedProgram program{.name = name, .sizes_follow_shapes = manifest.sizes_follow_shapes()};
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
  for (const ValueSpec& output : interface_.outputs) owners[output.name] = programs_.size() - 1;
  for (SlotId slot = 0; slot < slots_.size(); ++slot) {
    owners.try_emplace(slots_[slot].name, provenances_[slot].program);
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
    if (spec.original_name != spec.name && owners.at(spec.original_name) == program)
      names.push_back(spec.original_name);
  }
}

bool CheckedManifest::IsProgramOutput(SlotId slot) const {
  return std::ranges::count(programs_[provenances_[slot].program].body.outputs, slot) > 0;
}

std::optional<int> CheckedManifest::RowPosition(SlotId slot) const {
  return programs_[provenances_[slot].program].rules.RowPosition(slots_[slot]);
}

std::set<std::string> CheckedManifest::Files() const {
  std::set<std::string> files;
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
