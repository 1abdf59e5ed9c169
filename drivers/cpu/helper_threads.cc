#include "drivers/cpu/helper_threads.h"

#include <memory>
#include <utility>

namespace seam {

struct HelperThreads::Hold {
  HelperThreads& helpers;
  std::thread::id sender = std::this_thread::get_id();
  Ort::Value output{nullptr};
};

HelperThreads::Call::Call(HelperThreads& helpers) : helpers_(helpers) {
  for (int holds = helpers.BeginCall(); holds > 0; --holds) helpers.SendHold();
}

HelperThreads::Call::~Call() { helpers_.EndCall(); }

HelperThreads::HelperThreads(int cores, Ort::Session trivial, const char* output)
    : cores_(cores), trivial_(std::move(trivial)), output_(output) {}

int HelperThreads::BeginCall() {
  const MutexLock lock(&mutex_);
  ++calls_;
  if (!IsCrowded()) return 0;
  const int helpers = cores_ - 1;
  return helpers - std::exchange(holds_, helpers);
}

void HelperThreads::EndCall() {
  const MutexLock lock(&mutex_);
  --calls_;
  if (!IsCrowded()) has_room_.notify_all();
}

void HelperThreads::SendHold() {
  const auto arrive = [](void* address, OrtValue** /*outputs*/, size_t /*count*/,
                         OrtStatus* error) {
    const Ort::Status ignored(error);
    const std::unique_ptr<Hold> hold(static_cast<Hold*>(address));
    hold->helpers.Wait(hold->sender);
  };
  auto* hold = new Hold{*this};
  trivial_.RunAsync(run_options_, nullptr, nullptr, 0, &output_, &hold->output, 1, arrive, hold);
}

void HelperThreads::Wait(std::thread::id sender) {
  MutexLock lock(&mutex_);
  // When a helper's queue is full, the runtime runs the task on the thread that sent it.
  while (IsCrowded() && sender != std::this_thread::get_id()) lock.Wait(has_room_);
  --holds_;
}

}  // namespace seam
