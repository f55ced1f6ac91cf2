// Large host buffers, from mimalloc or straight from the system. The process keeps its malloc.
#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>

#include "absl/types/span.h"
#include "kernels/base/status.h"

namespace glyd {

struct FreeHostBytes {
  void operator()(void* bytes) const;

  size_t mapped = 0;  // its size, if it is the system's
};
using HostBytes = std::unique_ptr<void, FreeHostBytes>;

// The allocator keeps what is freed, for the next buffer, which suits scratch in a loop. Weights,
// caches and whatever else is large come from the system, and go back to it.
enum class From { kAllocator, kSystem };

// `count` zeroed items of `size` bytes, aligned to a cache line.
absl::StatusOr<HostBytes> AllocateHostBytes(size_t count, size_t size, From from);

template <class T>
class HostBuffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  HostBuffer() = default;

  static absl::StatusOr<HostBuffer> Allocate(size_t size, From from = From::kAllocator) {
    HostBuffer buffer;
    GLYD_ASSIGN_OR_RETURN(buffer.bytes_, AllocateHostBytes(size, sizeof(T), from));
    buffer.size_ = size;
    return buffer;
  }

  T* data() const { return static_cast<T*>(bytes_.get()); }
  size_t size() const { return bytes_ ? size_ : 0; }
  size_t bytes() const { return size() * sizeof(T); }
  absl::Span<T> span() const { return {data(), size()}; }
  T& operator[](size_t index) const { return data()[index]; }

 private:
  HostBytes bytes_;
  size_t size_ = 0;
};

}  // namespace glyd
