#include "tests/core/api/allocations.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstring>
#include <new>

#include "tests/support/os.h"

namespace glyd {
namespace {

std::atomic<int64_t> live = 0;
std::atomic<bool> armed = false;
std::atomic<bool> fail_rest = false;
std::atomic<int64_t> countdown = 0;

// Relaxed, so that counting hides no race from ThreadSanitizer.
constexpr auto kRelaxed = std::memory_order_relaxed;

void* Allocate(size_t size, size_t alignment = alignof(std::max_align_t)) {
  if (armed.load(kRelaxed)) {
    const int64_t left = countdown--;
    if (left == 0 || (left < 0 && fail_rest)) return nullptr;
  }
  void* bytes = AllocateAligned(std::max<size_t>(size, 1), alignment);
  if (bytes == nullptr) return nullptr;
  live.fetch_add(1, kRelaxed);
  return bytes;
}

void Free(void* bytes) {
  if (bytes != nullptr) live.fetch_sub(1, kRelaxed);
  FreeAligned(bytes);
}

}  // namespace

int64_t LiveAllocations() { return live; }

void FailAllocation(int64_t spared, bool lasting) {
  countdown = spared;
  fail_rest = lasting;
  armed = true;
}

bool StopFailingAllocations() {
  armed = false;
  return countdown < 0;
}

}  // namespace glyd

// Visible, so that the shared libraries use them too.
#pragma GCC visibility push(default)
void* operator new(size_t size) {
  if (void* bytes = glyd::Allocate(size)) return bytes;
  throw std::bad_alloc();
}
void* operator new(size_t size, const std::nothrow_t&) noexcept { return glyd::Allocate(size); }
void operator delete(void* bytes) noexcept { glyd::Free(bytes); }
void operator delete(void* bytes, size_t) noexcept { glyd::Free(bytes); }
#pragma GCC visibility pop

// The linker's --wrap sends HostBuffer here, where the sanitizers can see its memory too.
extern "C" void* __wrap_mi_calloc_aligned(size_t count, size_t size, size_t alignment) {
  void* bytes = glyd::Allocate(count * size, alignment);
  return bytes ? std::memset(bytes, 0, count * size) : nullptr;
}
extern "C" void __wrap_mi_free(void* bytes) { glyd::Free(bytes); }
