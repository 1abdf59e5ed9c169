// Stands in for AscendCL's runtime: devices, contexts, streams and memory.
#include <sys/mman.h>
#include <sys/prctl.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <functional>
#include <mutex>
#include <sstream>
#include <string>
#include <thread>
#include <utility>

#include "tests/sdk/ascend/state.h"

namespace seam::standin {
namespace {

constexpr int32_t kDevices = 2;

struct Context {
  int32_t device;
};

void* Map(size_t size, int protection) {
  void* address = mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) throw AclFailure{207001, "out of memory", false};
  return address;
}

}  // namespace

AclState& AclState::Get() {
  // A 310B is its own host, and a 910B is a card.
  static auto* const state = new AclState{
      .soc = STANDIN_SOC, .device_mode = std::string(STANDIN_SOC).starts_with("Ascend310B")};
  return *state;
}

const Faults& Faults::Get() {
  static const Faults* const faults = [] {
    const auto variable = [](const char* name) {
      return std::istringstream(std::getenv(name) == nullptr ? "" : std::getenv(name));
    };
    auto* read = new Faults{.folder = variable("SEAM_STANDIN_FOLDER").str()};
    variable("SEAM_STANDIN_FAIL_EVERY") >> read->fail_every;
    variable("SEAM_STANDIN_SLEEP") >> read->call_microseconds >> read->element_microseconds >>
        read->row_microseconds;
    return read;
  }();
  return *faults;
}

int64_t AclState::CountHandles() {
  int64_t count = std::ssize(objects) + std::ssize(blocks) + counters["models"];
  for (const auto& [device, references] : device_references) count += references;
  return count;
}

void*& AclState::CurrentContext() {
  static thread_local void* context = nullptr;
  return context;
}

std::string& AclState::RecentError() {
  static thread_local std::string text;
  return text;
}

void AclState::RequireContext() const {
  Require(initialized, 100001, "not initialised");
  Require(objects.contains(CurrentContext()), 107002, "no context on this thread");
}

void* AclState::Allocate(size_t size) {
  ++counters["allocations"];
  auto* bytes = static_cast<std::byte*>(Map(size, PROT_READ | PROT_WRITE));
  std::memset(bytes, 0x7b, size);
  // A host that looks behind a card's pointer crashes.
  auto* address = device_mode ? bytes : static_cast<std::byte*>(Map(size, PROT_NONE));
  blocks[address] = {size, bytes};
  return address;
}

std::byte* AclState::Resolve(const void* address, size_t size) const {
  const auto* first = static_cast<const std::byte*>(address);
  auto block = blocks.upper_bound(first);
  if (block == blocks.begin()) return nullptr;
  --block;
  const size_t offset = first - block->first;
  if (offset >= block->second.size) return nullptr;
  Require(offset + size <= block->second.size, 100000, "past the end of an allocation");
  return block->second.bytes + offset;
}

int AclCall(const std::function<void()>& body) {
  AclState& state = AclState::Get();
  const std::lock_guard lock(state.mutex);
  try {
    body();
    return 0;
  } catch (const AclFailure& failure) {
    AclState::RecentError() = "EH9999: " + failure.text;
    if (failure.violation) state.violation = failure.text;
    return failure.code;
  }
}

// NOLINTBEGIN(google-runtime-int)
namespace {

// Whether a test holds the device's work back: from inside the process, or by the file "late".
bool IsLate(const AclState& state) {
  const std::string& folder = Faults::Get().folder;
  return state.hung || (!folder.empty() && std::filesystem::exists(folder + "/late"));
}

}  // namespace

extern "C" {

int aclInit(const char* /*config*/) {
  return AclCall([] {
    if (std::exchange(AclState::Get().initialized, true))
      throw AclFailure{100002, "a second init", false};
  });
}

int aclFinalize() {
  return AclCall([] {
    AclState& state = AclState::Get();
    Require(state.initialized, 100037, "a second finalisation");
    Require(state.CountHandles() == 0, 100000, "a finalisation before the device is released");
    state.initialized = false;
    ++state.counters["finalisations"];
  });
}

const char* aclGetRecentErrMsg() {
  static thread_local std::string read;
  read = std::exchange(AclState::RecentError(), "");
  return read.empty() ? nullptr : read.c_str();
}

int aclrtGetVersion(int32_t* major, int32_t* minor, int32_t* patch) {
  *major = *minor = *patch = 0;
  return 0;
}

// This is how the stand-in says what it is.
int aclsysGetVersionStr(char* /*package*/, char* version) {
  constexpr char kVersion[] = "a stand-in";
  std::memcpy(version, kVersion, sizeof(kVersion));
  return 0;
}

const char* aclrtGetSocName() { return STANDIN_SOC; }

int aclrtGetDeviceCount(uint32_t* count) {
  *count = kDevices;
  return 0;
}

int aclrtGetRunMode(int* mode) {
  *mode = AclState::Get().device_mode ? 0 : 1;
  return 0;
}

int aclrtSetDevice(int32_t device) {
  return AclCall([&] {
    Require(AclState::Get().initialized, 100001, "not initialised");
    Require(device >= 0 && device < kDevices, 107001, "no such device");
    if (AclState::Get().denied) throw AclFailure{507033, "an injected lack of access", false};
    ++AclState::Get().device_references[device];
  });
}

int aclrtResetDevice(int32_t device) {
  return AclCall([&] {
    AclState& state = AclState::Get();
    int& references = state.device_references[device];
    Require(references > 0, 107001, "a device that is not set");
    for (const auto& [object, kind] : state.objects) {
      Require(
          references > 1 || kind != "context" || static_cast<Context*>(object)->device != device,
          100000, "a device reset before its context is gone");
    }
    --references;
  });
}

int aclrtCreateContext(void** context, int32_t device) {
  return AclCall([&] {
    Require(device >= 0 && device < kDevices, 107001, "no such device");
    *context = AclState::CurrentContext() = AclState::Get().Track(new Context{device}, "context");
  });
}

int aclrtDestroyContext(void* context) {
  return AclCall([&] {
    Require(AclState::Get().dependents[context] == 0, 100000,
            "a context destroyed before its streams and models");
    AclState::Get().Destroy<Context>(context, "context");
  });
}

int aclrtSetCurrentContext(void* context) {
  return AclCall(
      [&] { AclState::CurrentContext() = &AclState::Get().Use<Context>(context, "context"); });
}

int aclrtCreateStream(void** stream) {
  return AclCall([&] {
    AclState& state = AclState::Get();
    state.RequireContext();
    ++state.dependents[AclState::CurrentContext()];
    *stream = state.Track(new AclState::Stream{AclState::CurrentContext()}, "stream");
  });
}

int aclrtDestroyStream(void* handle) {
  return AclCall([&] {
    AclState& state = AclState::Get();
    const auto& stream = state.Use<AclState::Stream>(handle, "stream");
    Require(stream.queued.empty(), 100000, "a stream destroyed with work on it");
    --state.dependents[stream.context];
    state.Destroy<AclState::Stream>(handle, "stream");
  });
}

// Work happens only here, so that whoever does not wait sees no result.
int aclrtSynchronizeStreamWithTimeout(void* handle, int32_t /*milliseconds*/) {
  const std::string& folder = Faults::Get().folder;
  while (!folder.empty() && std::filesystem::exists(folder + "/hang"))
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  std::chrono::steady_clock::time_point done;
  const int error = AclCall([&] {
    AclState& state = AclState::Get();
    auto& stream = state.Use<AclState::Stream>(handle, "stream");
    Require(stream.context == AclState::CurrentContext(), 107003, "a stream of another context");
    if (IsLate(state)) {
      ++state.counters["timeouts"];
      throw AclFailure{507046, "the wait timed out", false};
    }
    for (const auto& work : std::exchange(stream.queued, {})) work();
    done = state.busy_until;
    if (folder.empty()) return;
    std::ofstream(folder + "/counts")
        << state.counters["runs"] << ' ' << state.counters["allocations"] << ' '
        << state.counters["copied bytes"] << '\n';
    if (state.counters["runs"] % 100 == 0)
      std::ofstream(folder + "/handles", std::ios::app) << state.CountHandles() << '\n';
  });
  if (Faults::Get().call_microseconds > 0) prctl(PR_SET_TIMERSLACK, 1);
  std::this_thread::sleep_until(done);
  return error;
}

// The status is 0 if a wait would return at once, and otherwise 1.
int aclrtStreamQuery(void* handle, int* status) {
  return AclCall([&] {
    AclState& state = AclState::Get();
    const bool has_work = !state.Use<AclState::Stream>(handle, "stream").queued.empty();
    *status = IsLate(state) && has_work ? 1 : 0;
  });
}

int aclrtMalloc(void** address, size_t size, int /*policy*/) {
  return AclCall([&] {
    AclState::Get().RequireContext();
    Require(size > 0, 100000, "an allocation of no bytes");
    *address = AclState::Get().Allocate(size);
  });
}

int aclrtFree(void* address) {
  return AclCall([&] {
    AclState& state = AclState::Get();
    state.RequireContext();
    const auto block = state.blocks.extract(static_cast<std::byte*>(address));
    Require(!block.empty(), 100000, "a free of what is no allocation");
    munmap(block.mapped().bytes, block.mapped().size);
    if (!state.device_mode) munmap(address, block.mapped().size);
  });
}

int aclrtMemcpy(void* to, size_t capacity, const void* from, size_t size, int kind) {
  return AclCall([&] {
    AclState& state = AclState::Get();
    state.RequireContext();
    Require(size > 0, 100000, "a copy of no bytes");
    Require(size <= capacity, 100000, "a copy past the capacity");
    std::byte* device_to = state.Resolve(to, size);
    const std::byte* device_from = state.Resolve(from, size);
    Require(kind == (device_to != nullptr ? 1 : 0) + (device_from != nullptr ? 2 : 0), 100000,
            "a copy of the wrong kind");
    ++state.counters["copies"];
    state.counters["copied bytes"] += static_cast<int64_t>(size);
    std::memcpy(device_to != nullptr ? device_to : to, device_from != nullptr ? device_from : from,
                size);
  });
}

// For tests: "fail", "hang", "resume", "deny" and "allow" inject faults. Any other word reads a
// figure.
const char* StandinControl(const char* text) {
  AclState& state = AclState::Get();
  const std::lock_guard lock(state.mutex);
  const std::string command = text;
  if (command == "fail") ++state.failures_to_inject;
  if (command == "hang" || command == "resume") state.hung = command == "hang";
  if (command == "deny" || command == "allow") state.denied = command == "deny";
  state.counters["handles"] = state.CountHandles();
  state.counters["bytes"] = 0;
  for (const auto& [address, block] : state.blocks)
    state.counters["bytes"] += static_cast<int64_t>(block.size);
  static thread_local std::string reply;
  reply = command == "violation" ? std::exchange(state.violation, "")
                                 : std::to_string(state.counters[command]);
  return reply.c_str();
}

}  // extern "C"
// NOLINTEND(google-runtime-int)

}  // namespace seam::standin
