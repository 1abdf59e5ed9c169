#include "runtime/exec/frame.h"

#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "runtime/kernels/convert.h"

namespace seam {

absl::StatusOr<Value> Frame::Get(SlotId slot) const {
  if (const RowParts* parts = FindRowParts(slot)) return parts->Join();
  const DeferredTensor* deferred = FindDeferred(slot);
  if (deferred == nullptr) return std::get<Value>(slots_[slot].content);
  Tensor tensor = Tensor::Allocate(spec(slot).dtype, deferred->shape());
  SEAM_RETURN_IF_ERROR(deferred->WriteTo(tensor));
  return tensor;
}

absl::StatusOr<Value> Frame::GetOnHost(SlotId slot) const {
  SEAM_ASSIGN_OR_RETURN(const Value value, Get(slot));
  return ToHost(value, spec(slot));
}

absl::StatusOr<Value> Frame::GetView(SlotId slot) const {
  SEAM_ASSIGN_OR_RETURN(Value value, Get(slot));
  const auto* tensor = std::get_if<Tensor>(&value);
  const bool is_ready = tensor != nullptr && tensor->on_host() &&
                        tensor->dtype() == spec(slot).dtype &&
                        tensor->layout().quantization == nullptr;
  if (is_ready) return value;
  return ToHost(value, spec(slot));
}

absl::StatusOr<DeferredTensor> Frame::GetDeferred(SlotId slot) const {
  if (const DeferredTensor* deferred = FindDeferred(slot)) return *deferred;
  SEAM_ASSIGN_OR_RETURN(const Value value, Get(slot));
  const auto* tensor = std::get_if<Tensor>(&value);
  SEAM_ASSIGN_OR_RETURN(Tensor readable,
                        tensor != nullptr ? Download(*tensor) : GetHostTensor(slot));
  return DeferredTensor(std::move(readable));
}

absl::StatusOr<Tensor> Frame::GetHostTensor(SlotId slot) const {
  SEAM_ASSIGN_OR_RETURN(Value value, GetOnHost(slot));
  if (auto* tensor = std::get_if<Tensor>(&value)) return std::move(*tensor);
  return InvalidArgument("'", spec(slot).original_name, "' must be a tensor, but is ",
                         Describe(value));
}

absl::StatusOr<int64_t> Frame::GetInteger(SlotId slot) const {
  SEAM_ASSIGN_OR_RETURN(const Tensor tensor, GetHostTensor(slot));
  if (tensor.size() != 1 || !(IsInteger(tensor.dtype()) || tensor.dtype() == DType::kBool)) {
    return InvalidArgument("'", spec(slot).original_name, "' must be one integer or bool, but is ",
                           tensor.Describe());
  }
  return ToIntegers(tensor).front();
}

absl::Status Frame::Set(SlotId slot, Value value) {
  slots_[slot].content = std::move(value);
  return Announce(slot);
}

absl::Status Frame::Defer(SlotId slot, DeferredTensor deferred) {
  slots_[slot].content = std::move(deferred);
  return Announce(slot);
}

absl::Status Frame::SetRowParts(SlotId slot, RowParts parts) {
  slots_[slot].content = std::move(parts);
  return Announce(slot);
}

absl::Status Frame::Announce(SlotId slot) {
  ++slots_[slot].version;
  if (job.observer == nullptr || !job.observer->Wants(slot)) return absl::OkStatus();
  SEAM_ASSIGN_OR_RETURN(Value on_host, GetOnHost(slot));
  SEAM_ASSIGN_OR_RETURN(
      std::optional<Tensor> replacement,
      job.observer->OnValue({.slot = slot, .trips = trips, .value = std::move(on_host)}));
  if (replacement) slots_[slot].content = Value(*std::move(replacement));
  return absl::OkStatus();
}

void Frame::Reset() {
  for (Slot& slot : slots_) slot.content = Value();
  job = {};
  usage = {};
  call = {};
  awaited_callee = nullptr;
  loops.clear();
  trips.clear();
  staged.clear();
}

}  // namespace seam
