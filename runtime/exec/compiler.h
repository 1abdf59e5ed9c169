#ifndef SEAM_RUNTIME_EXEC_COMPILER_H_
#define SEAM_RUNTIME_EXEC_COMPILER_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "runtime/bundle/bundle.h"
#include "runtime/bundle/interface.h"
#include "runtime/exec/frame.h"
#include "runtime/exec/segment_step.h"

namespace seam {

// A stretch of instructions that can run by itself: the whole model, or one step.
struct Routine {
  size_t begin = 0;
  size_t end = 0;
  std::vector<SlotId> inputs;
  std::vector<SlotId> outputs;
};

// A manifest's tree of steps, checked, loaded and flattened, so that a run can stop at any
// instruction and go on from there on another thread.
struct Code {
  std::vector<ValueSpec> slots;
  std::vector<Instruction> prologue;  // Sets the constants.
  std::vector<Instruction> instructions;
  std::vector<std::shared_ptr<const SegmentStep>> segments;
  bool has_loops = false;
  std::map<std::string, Routine> routines;  // By step. The whole model's has no name.
};

absl::StatusOr<Code> Compile(const std::shared_ptr<const Bundle>& bundle,
                             const Interface& interface, const Processors& processors);

}  // namespace seam

#endif  // SEAM_RUNTIME_EXEC_COMPILER_H_
