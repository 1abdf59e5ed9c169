#ifndef SEAM_RUNTIME_EXEC_FRAME_H_
#define SEAM_RUNTIME_EXEC_FRAME_H_

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "runtime/bundle/checked_steps.h"
#include "runtime/exec/bound_segment.h"
#include "runtime/exec/job.h"
#include "runtime/exec/step_times.h"
#include "runtime/exec/transfer.h"

namespace seam {

// Everything that one run changes. Frames are pooled, and one thread at a time works on each.
class Frame {
 public:
  // A call to a segment, from the staging of its inputs until its outputs are in their slots.
  struct Call {
    StepTimes* times = nullptr;
    const BoundSegment* callee = nullptr;
    // The sizes of the variant that runs. Null if the step's graph runs at the job's own.
    const AxisSizes* variant_sizes = nullptr;
    std::vector<Value> inputs;  // Both lists are in the order of the ports.
    std::vector<Value> outputs;
    bool awaits_accelerator = false;  // It is ready, and the executor has yet to submit it.
  };

  // A loop that is under way.
  struct Loop {
    int64_t trip_count = 0;
    bool keep_going = true;
    std::vector<Value> carried;
    std::vector<Tensor> sliced;
    std::vector<std::vector<Tensor>> scanned;
  };

  // A slot's value as a port took it, kept so that a loop converts its invariants once.
  struct Staged {
    uint64_t version = 0;
    Tensor tensor;
  };

  explicit Frame(std::span<const ValueSpec> specs) : specs_(specs), slots_(specs.size()) {}

  const ValueSpec& spec(SlotId slot) const { return specs_[slot]; }

  // Wherever and however its producer left it. One that was deferred is written out first.
  absl::StatusOr<Value> Get(SlotId slot) const;
  absl::StatusOr<Value> GetOnHost(SlotId slot) const;
  absl::StatusOr<Tensor> GetHostTensor(SlotId slot) const;

  // Null unless the slot's tensor is yet to be written.
  const DeferredTensor* FindDeferred(SlotId slot) const {
    return std::get_if<DeferredTensor>(&slots_[slot].content);
  }
  absl::StatusOr<DeferredTensor> GetDeferred(SlotId slot) const;

  // Null unless the slot holds a resident input.
  const RowParts* FindRowParts(SlotId slot) const {
    return std::get_if<RowParts>(&slots_[slot].content);
  }

  // On the host and of the slot's type, but not made dense if it is both already.
  absl::StatusOr<Value> GetView(SlotId slot) const;

  // The one element of a counter or a condition.
  absl::StatusOr<int64_t> GetInteger(SlotId slot) const;

  // Changes whenever the slot is set.
  uint64_t version(SlotId slot) const { return slots_[slot].version; }

  // These three also show the value to the job's observer.
  absl::Status Set(SlotId slot, Value value);
  absl::Status Defer(SlotId slot, DeferredTensor deferred);
  absl::Status SetRowParts(SlotId slot, RowParts parts);
  void Release(SlotId slot) { slots_[slot].content = Value(); }

  absl::Status CheckInterrupted() const {
    return job.interrupted ? job.interrupted() : absl::OkStatus();
  }

  // Drops every value and keeps the device buffers.
  void Reset();

  Job job;
  Usage usage;
  size_t next = 0;  // The instruction to run.
  Call call;
  const checked::CallStep* awaited_callee = nullptr;  // The executor has yet to make this call.
  std::vector<Loop> loops;                            // Outermost first.
  std::vector<int64_t> trips;                         // The trip that each of `loops` is on.
  std::map<const Port*, Staged> staged;
  BufferPool buffers;

 private:
  struct Slot {
    std::variant<Value, DeferredTensor, RowParts> content;
    uint64_t version = 0;
  };

  absl::Status Announce(SlotId slot);

  std::span<const ValueSpec> specs_;
  std::vector<Slot> slots_;
};

// A program is a flat list of these. One jumps by setting `Frame::next`.
using Instruction = std::function<absl::Status(Frame&)>;

}  // namespace seam

#endif  // SEAM_RUNTIME_EXEC_FRAME_H_
