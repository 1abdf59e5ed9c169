#include "runtime/serve/scheduler.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <tuple>

namespace seam {
namespace {

// Once the fixed cost is this small a share, a larger batch only adds latency and memory.
constexpr double kNegligibleOverhead = 1.0 / 32;

// The request that the next batch has to include.
struct DueRequest {
  std::optional<size_t> position;
  bool overdue = false;
};

DueRequest FindDueRequest(std::span<const Waiting> queue, bool last_batch_was_overdue) {
  size_t most_urgent = 0;
  for (size_t i = 1; i < queue.size(); ++i) {
    if (queue[i].priority.IsAbove(queue[most_urgent].priority)) most_urgent = i;
  }
  const bool has_urgent = !queue[most_urgent].priority.is_ordinary();
  const bool has_overdue = queue.front().passed_over >= Scheduler::kMaxPassedOver;
  if (has_overdue && !(has_urgent && last_batch_was_overdue))
    return {.position = 0, .overdue = true};
  if (has_urgent) return {.position = most_urgent};
  return {};
}

// The volume of one of a request's rows in the smallest bucket that holds it.
double RowVolume(const RunShapes& shapes, const Waiting& request) {
  const RunShapes::Sizes alone = shapes.Cover(request.sizes, request.growth);
  const int64_t rows = std::max<int64_t>(shapes.RowsOf(alone), 1);
  return shapes.VolumeOf(alone) / static_cast<double>(rows);
}

// A batch that is being put together.
class Candidate {
 public:
  Candidate(const RunShapes& shapes, int64_t max_rows) : shapes_(shapes), max_rows_(max_rows) {}

  // Returns false if the request cannot join.
  bool Add(const Waiting& request, double row_volume) {
    const int64_t rows = shapes_.RowsOf(request.sizes);
    if (first_ == nullptr) {
      first_ = &request;
      sizes_ = request.sizes;
    } else if (first_->group && request.group == first_->group && rows_ + rows <= max_rows_) {
      shapes_.Join(request.sizes, sizes_);
    } else {
      return false;
    }
    rows_ += rows;
    useful_volume_ += static_cast<double>(rows) * row_volume;
    volume_ = shapes_.VolumeOf(shapes_.Cover(sizes_, first_->growth));
    return true;
  }

  double volume() const { return volume_; }

  // Every request's own work has to be done sooner or later, so only the rest is worth comparing.
  // One that must run alone gains nothing by waiting.
  double WastePerRow(double overhead) const {
    if (!first_->group) return 0;
    return (overhead + volume_ - useful_volume_) / static_cast<double>(rows_);
  }

 private:
  const RunShapes& shapes_;
  const int64_t max_rows_;
  const Waiting* first_ = nullptr;
  RunShapes::Sizes sizes_;
  int64_t rows_ = 0;
  double volume_ = 0;
  double useful_volume_ = 0;
};

}  // namespace

BatchChoice Scheduler::ChooseBatch(std::span<const Waiting> queue,
                                   const SchedulerState& state) const {
  std::vector<double> row_volumes;
  row_volumes.reserve(queue.size());
  for (const Waiting& request : queue) row_volumes.push_back(RowVolume(shapes_, request));
  // Requests of like length are neighbours in this order, so good batches are stretches of it.
  std::vector<size_t> order(queue.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {},
                           [&](size_t i) { return std::tuple(queue[i].group, row_volumes[i]); });

  const DueRequest due = FindDueRequest(queue, state.last_batch_was_overdue);
  const double overhead = state.costs.Overhead();
  std::span<const size_t> best;
  double least_waste = std::numeric_limits<double>::infinity();
  for (size_t start = 0; start < order.size(); ++start) {
    Candidate candidate(shapes_, options_.max_rows);
    bool eligible = !due.position;
    for (size_t last = start; last < order.size(); ++last) {
      if (!candidate.Add(queue[order[last]], row_volumes[order[last]])) break;
      eligible = eligible || order[last] == due.position;
      if (eligible && candidate.WastePerRow(overhead) < least_waste) {
        least_waste = candidate.WastePerRow(overhead);
        best = std::span(order).subspan(start, last - start + 1);
      }
      if (!shapes_.has_row_buckets() && overhead < kNegligibleOverhead * candidate.volume()) break;
    }
  }
  BatchChoice choice{.members = {best.begin(), best.end()}, .overdue = due.overdue};
  std::ranges::sort(choice.members);
  return choice;
}

absl::Duration Scheduler::DelayBeforeChoosing(const SchedulerState& state) const {
  constexpr absl::Duration kLongestDelay = absl::Milliseconds(5);
  const bool device_has_work =
      options_.device_calls > 0 && state.short_runs >= options_.device_calls;
  if (!device_has_work || options_.max_rows == 1) return absl::ZeroDuration();
  // The next batch must have done its host work when the device's present call ends. Runs vary, so
  // only a third of that slack is spent.
  const absl::Duration on_device = state.costs.recent_on_accelerator();
  const absl::Duration on_host = state.costs.recent_run() - on_device;
  return std::clamp((on_device - on_host) / 3, absl::ZeroDuration(), kLongestDelay);
}

absl::Duration Scheduler::Patience(const SchedulerState& state) const {
  const double overhead = state.costs.Overhead();
  const double fixed_share = overhead / (overhead + state.costs.last_volume());
  if (options_.max_rows == 1 || fixed_share < 0.25) return absl::ZeroDuration();
  return state.costs.recent_run() * fixed_share / 2;
}

bool Scheduler::ShouldAwait(std::span<const Waiting> queue, int64_t expected_rows) const {
  if (expected_rows == 0) return false;
  int64_t rows = expected_rows;
  for (const Waiting& request : queue) {
    // One that a batch has left behind may be unable to join the next too.
    if (!request.has_seat || !request.group || request.passed_over > 0 ||
        !request.priority.is_ordinary())
      return false;
    rows += shapes_.RowsOf(request.sizes);
  }
  return rows <= options_.max_rows;
}

bool Scheduler::ShouldRunInPlace(const Waiting& request, const SchedulerState& state) const {
  constexpr absl::Duration kCostOfWakingAThread = absl::Microseconds(50);
  if (!options_.work_follows_shapes || options_.device_calls > 0 || state.short_runs > 0)
    return false;
  // Quick runs in the past speak only for a request that is no larger.
  const double volume = shapes_.VolumeOf(shapes_.Cover(request.sizes, request.growth));
  return state.costs.recent_run() < kCostOfWakingAThread && volume <= state.costs.last_volume();
}

}  // namespace seam
