#include "runtime/tensor/buffer.h"

#include <sys/mman.h>

#include <cstdlib>
#include <new>
#include <utility>

namespace seam {

namespace {

constexpr size_t kAlignment = 64;

// Faulting in a large tensor page by page takes longer than anything that is done with it.
void AskForHugePages(std::byte* bytes, size_t size) {
  constexpr size_t kHugePage = 2 << 20;
  const size_t lead = -reinterpret_cast<uintptr_t>(bytes) % kHugePage;
  if (size >= 16 * kHugePage)
    madvise(bytes + lead, (size - lead) / kHugePage * kHugePage, MADV_HUGEPAGE);
}

// Stands just before the bytes.
struct Receipt {
  std::shared_ptr<MemoryBudget> budget;
  int64_t size;
  void* block;
};

thread_local std::shared_ptr<MemoryBudget> current_budget;

}  // namespace

MemoryBudget::Scope::Scope(std::shared_ptr<MemoryBudget> budget)
    : outer_(std::exchange(current_budget, std::move(budget))) {}
MemoryBudget::Scope::~Scope() { current_budget = std::move(outer_); }

void* MemoryBudget::Allocate(size_t size) {
  const std::shared_ptr<MemoryBudget>& budget = current_budget;
  if (size > size_t{1} << 47 || (budget != nullptr && std::cmp_greater(size, budget->left_.load())))
    throw std::bad_alloc();
  // Aligned by hand, since memalign is several times slower than malloc.
  auto* block = static_cast<std::byte*>(std::malloc(size + sizeof(Receipt) + kAlignment));
  if (block == nullptr) throw std::bad_alloc();
  std::byte* bytes = block + sizeof(Receipt);
  bytes += -reinterpret_cast<uintptr_t>(bytes) % kAlignment;
  AskForHugePages(bytes, size);
  new (bytes - sizeof(Receipt)) Receipt{budget, static_cast<int64_t>(size), block};
  if (budget != nullptr) budget->left_ -= static_cast<int64_t>(size);
  return bytes;
}

void MemoryBudget::Free(void* bytes) {
  if (bytes == nullptr) return;
  Receipt* receipt = static_cast<Receipt*>(bytes) - 1;
  if (receipt->budget != nullptr) receipt->budget->left_ += receipt->size;
  void* block = receipt->block;
  std::destroy_at(receipt);
  std::free(block);
}

Buffer AllocateOnHost(size_t size) {
  return {.data = {static_cast<std::byte*>(MemoryBudget::Allocate(size)), MemoryBudget::Free},
          .size = size};
}

}  // namespace seam
