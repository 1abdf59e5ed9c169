#include "runtime/exec/loop_step.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "runtime/kernels/convert.h"
#include "runtime/kernels/copy.h"

namespace seam {
namespace {

absl::StatusOr<int> WalkAxis(const checked::LoopStep::Walk& walk, int rank) {
  if (walk.axis < -rank || walk.axis >= rank)
    return InvalidArgument("axis ", walk.axis, " is outside rank ", rank);
  return static_cast<int>(walk.axis < 0 ? walk.axis + rank : walk.axis);
}

// A body may declare its counter and condition as scalars or as vectors of one.
absl::Status SetControl(Frame& frame, SlotId slot, int64_t value) {
  const ValueSpec& spec = frame.spec(slot);
  return frame.Set(slot, FromIntegers(spec.dtype, Shape(spec.shape.size(), 1), {&value, 1}));
}

// Without trips there is only the body's word for the shape. As in ONNX Runtime, a size that
// varies is then zero.
absl::StatusOr<Tensor> Stack(const std::vector<Tensor>& items, const checked::LoopStep::Walk& walk,
                             const ValueSpec& item_spec) {
  Shape shape = items.empty() ? item_spec.ShapeAt({}, {}) : items.front().shape();
  SEAM_ASSIGN_OR_RETURN(const int axis, WalkAxis(walk, static_cast<int>(shape.size()) + 1));
  const int64_t count = std::ssize(items);
  shape.insert(shape.begin() + axis, count);
  Tensor stacked = Tensor::Allocate(item_spec.dtype, shape);
  for (int64_t i = 0; i < count; ++i) {
    if (items[i].shape() != items.front().shape()) {
      return InvalidArgument("it is ", items.front().Describe(), " in iteration 0, but ",
                             items[i].Describe(), " in iteration ", i);
    }
    Copy(items[i], stacked.Select(axis, walk.reverse ? count - 1 - i : i));
  }
  return stacked;
}

}  // namespace

absl::Status LoopDriver::TakeSliced(const Frame& frame, Frame::Loop& loop) const {
  for (size_t i = 0; i < step_.sliced.size(); ++i) {
    const std::string& input = frame.spec(step_.sliced[i]).original_name;
    SEAM_ASSIGN_OR_RETURN(Tensor tensor, frame.GetHostTensor(step_.sliced[i]));
    SEAM_ASSIGN_OR_RETURN(const int axis, Annotate(WalkAxis(step_.sliced_walks[i], tensor.rank()),
                                                   "scan input '", input, "'"));
    if (i > 0 && tensor.shape()[axis] != loop.trip_count) {
      return InvalidArgument("scan input '", input, "' has ", tensor.shape()[axis],
                             " slices, but the first has ", loop.trip_count);
    }
    loop.trip_count = tensor.shape()[axis];
    loop.sliced.push_back(std::move(tensor));
  }
  return absl::OkStatus();
}

absl::Status LoopDriver::Enter(Frame& frame) const {
  Frame::Loop loop{.trip_count = std::numeric_limits<int64_t>::max()};
  const checked::LoopStep::Controls controls =
      step_.controls.value_or(checked::LoopStep::Controls());
  if (controls.trip_count) {
    SEAM_ASSIGN_OR_RETURN(loop.trip_count, frame.GetInteger(*controls.trip_count));
  }
  if (controls.condition) {
    SEAM_ASSIGN_OR_RETURN(loop.keep_going, frame.GetInteger(*controls.condition));
  }
  for (const SlotId slot : step_.carried) {
    SEAM_ASSIGN_OR_RETURN(loop.carried.emplace_back(), frame.Get(slot));
  }
  SEAM_RETURN_IF_ERROR(TakeSliced(frame, loop));
  loop.scanned.resize(step_.scanned_walks.size());
  frame.loops.push_back(std::move(loop));
  frame.trips.push_back(0);
  return absl::OkStatus();
}

bool LoopDriver::HasNextTrip(const Frame& frame) {
  return frame.loops.back().keep_going && frame.trips.back() < frame.loops.back().trip_count;
}

absl::Status LoopDriver::BeginTrip(Frame& frame) const {
  SEAM_RETURN_IF_ERROR(frame.CheckInterrupted());
  Frame::Loop& loop = frame.loops.back();
  const int64_t trip = frame.trips.back();
  if (trip >= max_trips_) {
    return absl::ResourceExhaustedError(
        absl::StrCat("step '", name_, "' reached the limit of ", max_trips_, " iterations"));
  }
  if (step_.controls) {
    SEAM_RETURN_IF_ERROR(SetControl(frame, step_.controls->trip_in_body, trip));
    SEAM_RETURN_IF_ERROR(SetControl(frame, step_.controls->condition_in_body, 1));
  }
  const size_t carried = loop.carried.size();
  for (size_t i = 0; i < carried; ++i)
    SEAM_RETURN_IF_ERROR(frame.Set(step_.body.inputs[i], std::move(loop.carried[i])));
  for (size_t i = 0; i < loop.sliced.size(); ++i) {
    const checked::LoopStep::Walk& walk = step_.sliced_walks[i];
    SEAM_ASSIGN_OR_RETURN(const int axis, WalkAxis(walk, loop.sliced[i].rank()));
    const int64_t index = walk.reverse ? loop.trip_count - 1 - trip : trip;
    SEAM_RETURN_IF_ERROR(
        frame.Set(step_.body.inputs[carried + i], loop.sliced[i].Select(axis, index)));
  }
  return absl::OkStatus();
}

absl::Status LoopDriver::EndTrip(Frame& frame) const {
  Frame::Loop& loop = frame.loops.back();
  if (step_.controls) {
    // It is heeded even if the loop has no condition input, as ONNX Runtime heeds it.
    SEAM_ASSIGN_OR_RETURN(loop.keep_going, frame.GetInteger(step_.controls->condition_from_body));
  }
  const size_t carried = loop.carried.size();
  for (size_t i = 0; i < carried; ++i) {
    SEAM_ASSIGN_OR_RETURN(loop.carried[i], frame.Get(step_.body.outputs[i]));
  }
  for (size_t i = 0; i < loop.scanned.size(); ++i) {
    SEAM_ASSIGN_OR_RETURN(Tensor item, frame.GetHostTensor(step_.body.outputs[carried + i]));
    loop.scanned[i].push_back(std::move(item));
  }
  ++frame.trips.back();
  return absl::OkStatus();
}

absl::Status LoopDriver::Leave(Frame& frame) const {
  Frame::Loop loop = std::move(frame.loops.back());
  frame.loops.pop_back();
  const int64_t trips = frame.trips.back();
  frame.trips.pop_back();
  if (step_.controls && step_.controls->trips_taken)
    SEAM_RETURN_IF_ERROR(SetControl(frame, *step_.controls->trips_taken, trips));
  const size_t carried = loop.carried.size();
  for (size_t i = 0; i < carried; ++i)
    SEAM_RETURN_IF_ERROR(frame.Set(step_.outputs[i], std::move(loop.carried[i])));
  for (size_t i = 0; i < loop.scanned.size(); ++i) {
    const SlotId output = step_.outputs[carried + i];
    const ValueSpec& item_spec = frame.spec(step_.body.outputs[carried + i]);
    SEAM_ASSIGN_OR_RETURN(Tensor stacked,
                          Annotate(Stack(loop.scanned[i], step_.scanned_walks[i], item_spec),
                                   "scan output '", frame.spec(output).original_name, "'"));
    SEAM_RETURN_IF_ERROR(frame.Set(output, std::move(stacked)));
  }
  return absl::OkStatus();
}

}  // namespace seam
