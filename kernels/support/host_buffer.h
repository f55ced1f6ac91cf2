// Large host buffers, from mimalloc. They are asked for by name, so the process keeps its malloc.
#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>

#include "absl/types/span.h"
#include "kernels/support/status.h"

namespace glyd {

struct FreeHostBytes {
  void operator()(void* bytes) const;
};
using HostBytes = std::unique_ptr<void, FreeHostBytes>;

// `count` zeroed items of `size` bytes, aligned to a cache line.
absl::StatusOr<HostBytes> AllocateHostBytes(size_t count, size_t size);

template <class T>
class HostBuffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  HostBuffer() = default;

  static absl::StatusOr<HostBuffer> Allocate(size_t size) {
    HostBuffer buffer;
    GLYD_ASSIGN_OR_RETURN(buffer.bytes_, AllocateHostBytes(size, sizeof(T)));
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
