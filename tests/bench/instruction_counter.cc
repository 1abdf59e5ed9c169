// A plugin for QEMU that counts the guest's instructions, on all its threads. It keeps the count as
// a uint64 in the file that SEAM_INSTRUCTION_COUNT names, where another process can watch it.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>

// NOLINTBEGIN(readability-identifier-naming): QEMU gives these names, and ships no header.
extern "C" {

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, void (*callback)(uint64_t, void*));
void qemu_plugin_register_vcpu_tb_exec_cb(void* block, void (*callback)(unsigned, void*), int flags,
                                          void* argument);
size_t qemu_plugin_tb_n_insns(const void* block);

[[gnu::visibility("default")]] int qemu_plugin_version = 4;
[[gnu::visibility("default")]] int qemu_plugin_install(uint64_t plugin, const void* info, int argc,
                                                       char** argv);
}
// NOLINTEND(readability-identifier-naming)

namespace {

std::atomic<uint64_t>* count = nullptr;

void OnExecution(unsigned /*cpu*/, void* instructions) {
  count->fetch_add(std::bit_cast<size_t>(instructions), std::memory_order_relaxed);
}

void OnTranslation(uint64_t /*plugin*/, void* block) {
  qemu_plugin_register_vcpu_tb_exec_cb(block, OnExecution, /*flags=*/0,
                                       std::bit_cast<void*>(qemu_plugin_tb_n_insns(block)));
}

}  // namespace

int qemu_plugin_install(uint64_t plugin, const void* /*info*/, int /*argc*/, char** /*argv*/) {
  const char* path = std::getenv("SEAM_INSTRUCTION_COUNT");
  if (path == nullptr) return 1;
  const int file = open(path, O_RDWR);
  void* memory = mmap(nullptr, sizeof(*count), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  if (memory == MAP_FAILED) return 1;
  count = static_cast<std::atomic<uint64_t>*>(memory);
  qemu_plugin_register_vcpu_tb_trans_cb(plugin, OnTranslation);
  return 0;
}
