// What the two halves of the stand-in for AscendCL share. STANDIN_SOC names its chip.
#ifndef SEAM_TESTS_SDK_ASCEND_STATE_H_
#define SEAM_TESTS_SDK_ASCEND_STATE_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace seam {

namespace standin {

// A call fails with this. One that breaks a documented rule also counts as a violation.
struct AclFailure {
  int code;
  std::string text;
  bool violation = true;
};

inline void Require(bool holds, int code, const char* rule) {
  if (!holds) throw AclFailure{code, rule};
}

struct AclState {
  struct Block {
    size_t size;
    std::byte* bytes;  // In host mode, not at the address that the caller has.
  };
  struct Stream {
    void* context;
    std::vector<std::function<void()>> queued;
  };

  static AclState& Get();
  static void*& CurrentContext();
  static std::string& RecentError();

  void RequireContext() const;
  void* Allocate(size_t size);
  int64_t CountHandles();
  // The bytes behind `size` bytes of device memory. Null for any other address.
  std::byte* Resolve(const void* address, size_t size) const;
  // Counts an opaque object as live, and tells it from a stale or foreign pointer.
  template <typename T>
  T* Track(T* object, const char* kind) {
    objects[object] = kind;
    return object;
  }
  template <typename T>
  T& Use(void* handle, const std::string& kind) const {
    Require(objects.contains(handle) && objects.at(handle) == kind, 100000,
            "a stale or foreign handle");
    return *static_cast<T*>(handle);
  }
  template <typename T>
  void Destroy(void* handle, const std::string& kind) {
    delete &Use<T>(handle, kind);
    objects.erase(handle);
  }

  std::mutex mutex;
  const std::string soc;
  const bool device_mode;
  bool initialized = false;
  std::map<int32_t, int> device_references;
  std::map<void*, std::string> objects;
  std::map<const std::byte*, Block> blocks;
  std::map<void*, int> dependents;  // Streams and models, by context.
  std::map<std::string, int64_t> counters;
  std::string violation;
  int failures_to_inject = 0;
  bool hung = false;
  bool denied = false;  // No device opens.
  std::chrono::steady_clock::time_point busy_until;
};

// For a test or benchmark in another process, from the environment:
//
// SEAM_STANDIN_FAIL_EVERY=N: every Nth run fails.
//
// SEAM_STANDIN_SLEEP="A B C": a run takes A microseconds, B for each element of its first input,
// and C for each row of it.
//
// SEAM_STANDIN_FOLDER=DIR: no call returns while DIR/hang exists. DIR/handles gets their count now
// and then, and DIR/counts has the runs, the allocations and the copied bytes so far.
struct Faults {
  static const Faults& Get();

  int64_t fail_every = 0;
  double call_microseconds = 0;
  double element_microseconds = 0;
  double row_microseconds = 0;
  std::string folder;
};

// Runs one call of the interface under the lock, and turns a failure into its code.
int AclCall(const std::function<void()>& body);

template <typename Result>
Result AclValue(Result on_failure, const std::function<Result()>& body) {
  AclCall([&] { on_failure = body(); });
  return on_failure;
}

}  // namespace standin

}  // namespace seam

#endif  // SEAM_TESTS_SDK_ASCEND_STATE_H_
