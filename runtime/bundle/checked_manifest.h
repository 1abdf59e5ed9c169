#ifndef SEAM_RUNTIME_BUNDLE_CHECKED_MANIFEST_H_
#define SEAM_RUNTIME_BUNDLE_CHECKED_MANIFEST_H_

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "proto/manifest.pb.h"
#include "runtime/bundle/batch_rules.h"
#include "runtime/bundle/checked_steps.h"
#include "runtime/bundle/interface.h"
#include "runtime/bundle/value_spec.h"

namespace seam {

// One link of a bundle's chain, of which the first is called "main" and one after it "post", or
// one of the main program's callees.
struct CheckedProgram {
  enum class Role : uint8_t { kMain, kPost, kCallee };

  std::string name;
  Role role = Role::kMain;
  BatchRules rules;
  // For each input of a later program: the output or input of the one before it that feeds it, or
  // nothing if the request does.
  std::vector<std::string> sources;
  std::vector<checked::Constant> constants;
  checked::Body body;
  bool has_loops = false;
  // No size inside it depends on an input's values, so the inputs' shapes bound its work.
  bool sizes_follow_shapes = false;
};

// Where a value comes from.
struct Provenance {
  size_t program = 0;
  std::string step;        // Empty for an input, a constant or a supplied value.
  Slots reads;             // What it is made from.
  bool computed = false;   // By a segment or a move. Otherwise the host only hands it on.
  bool on_device = false;  // Its own step is a device step.
  bool reduced = false;    // Some device step has had a part in it.
};

// What a manifest means. This is its only interpretation: the executor, the verifier and
// calibration all read it. It needs neither a device nor a file, and is immutable.
//
// Programs name their values independently. A plain name belongs to the bundle's output if there is
// one of that name, and else to the first program that has it. "PROGRAM/NAME" reaches any value, so
// if both programs give a `y`, then "y" is the bundle's output and "main/y" the value before it.
// What a call gives goes by its name in the callee, where it is computed.
class CheckedManifest {
 public:
  static absl::StatusOr<std::shared_ptr<const CheckedManifest>> Check(
      const manifest::Manifest& manifest);

  // As callers see the bundle.
  const Interface& interface() const { return interface_; }

  // The chain, and after it the callees.
  const std::vector<CheckedProgram>& programs() const { return programs_; }
  size_t chain_length() const { return chain_length_; }

  // Every value of every program, by its SlotId.
  const std::vector<ValueSpec>& slots() const { return slots_; }
  const Provenance& ProvenanceOf(SlotId slot) const { return provenances_[slot]; }

  // The names that a value goes by, of which the first is the one to report.
  const std::vector<std::string>& NamesOf(SlotId slot) const { return names_[slot]; }

  // The slot of the bundle's nth output.
  SlotId OutputSlot(size_t n) const { return output_slots_[n]; }

  // Whether some program of the chain gives it as an output.
  bool IsProgramOutput(SlotId slot) const { return program_outputs_.contains(slot); }

  // Whether it is a value inside a loop that every trip appends to.
  bool GrowsInLoop(SlotId slot) const { return growing_slots_.contains(slot); }

  // Where the value has its rows, if it has any.
  std::optional<int> RowPosition(SlotId slot) const;

  // The graphs, converted files and constants that the steps name.
  std::set<std::string> Files() const;

 private:
  CheckedManifest() = default;

  absl::Status AddProgram(const manifest::Manifest& manifest, const std::string& name,
                          CheckedProgram::Role role);
  absl::Status LinkLastProgram(const manifest::Manifest& before);
  absl::Status LinkCalls();
  void FindOutputs();
  void FindGrowingSlots();
  void MarkReduced();
  void NameSlots();

  Interface interface_;
  std::vector<CheckedProgram> programs_;
  size_t chain_length_ = 0;
  std::vector<std::string> shared_files_;
  Slots output_slots_;
  std::set<SlotId> program_outputs_;
  std::set<SlotId> call_outputs_;
  std::set<SlotId> growing_slots_;
  std::vector<ValueSpec> slots_;
  std::vector<Provenance> provenances_;
  std::vector<std::vector<std::string>> names_;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_BUNDLE_CHECKED_MANIFEST_H_
