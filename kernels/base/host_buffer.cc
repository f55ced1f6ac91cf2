#include "kernels/base/host_buffer.h"

#include <mimalloc.h>

#include "absl/strings/str_cat.h"
#include "kernels/base/os_process.h"

namespace glyd {

void FreeHostBytes::operator()(void* bytes) const {
  if (mapped > 0) {
    UnmapMemory(bytes, mapped);
  } else {
    mi_free(bytes);
  }
}

absl::StatusOr<HostBytes> AllocateHostBytes(size_t count, size_t size, From from) {
  constexpr size_t kCacheLine = 64;
  // A process may have only some tens of thousands of mappings.
  constexpr size_t kLeastMapped = 256 << 10;
  HostBytes bytes = from == From::kSystem && count * size >= kLeastMapped
                        ? HostBytes(MapMemory(count * size), {count * size})
                        : HostBytes(mi_calloc_aligned(count, size, kCacheLine));
  if (bytes) return bytes;
  return NoRoom(absl::StrCat("out of host memory: ", count * size, " bytes are needed"),
                static_cast<int64_t>(count * size), std::nullopt);
}

}  // namespace glyd
