#include "runtime/exec/frame.h"

#include <utility>

#include "runtime/kernels/convert.h"

namespace seam {

absl::StatusOr<Tensor> Frame::GetHostTensor(SlotId slot) const {
  ASSIGN_OR_RETURN(Value value, GetOnHost(slot));
  if (auto* tensor = std::get_if<Tensor>(&value)) return std::move(*tensor);
  return InvalidArgument("'", spec(slot).original_name, "' must be a tensor, but is ",
                         Describe(value));
}

absl::StatusOr<int64_t> Frame::GetInteger(SlotId slot) const {
  ASSIGN_OR_RETURN(const Tensor tensor, GetHostTensor(slot));
  if (tensor.size() != 1 || !(IsInteger(tensor.dtype()) || tensor.dtype() == DType::kBool)) {
    return InvalidArgument("'", spec(slot).original_name, "' must be one integer or bool, but is ",
                           tensor.Describe());
  }
  return ToIntegers(tensor).front();
}

absl::Status Frame::Set(SlotId slot, Value value) {
  slots_[slot].value = std::move(value);
  ++slots_[slot].version;
  if (job.observer == nullptr || !job.observer->Wants(spec(slot))) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Value on_host, GetOnHost(slot));
  job.observer->Observe(spec(slot), trips, on_host);
  return absl::OkStatus();
}

void Frame::Reset() {
  for (Slot& slot : slots_) slot.value = None{};
  job = {};
  usage = {};
  call = {};
  loops.clear();
  trips.clear();
  staged.clear();
}

}  // namespace seam
