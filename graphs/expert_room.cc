#include "graphs/expert_room.h"

#include <algorithm>
#include <functional>

namespace glyd {

ExpertRoom DivideExpertRoom(std::vector<size_t> sizes, size_t bytes, int least_frames) {
  std::ranges::sort(sizes, std::greater());
  ExpertRoom best{sizes[0], least_frames, 0};
  size_t larger_bytes = 0;
  for (size_t larger = 0; larger < sizes.size() && larger_bytes < bytes;
       larger_bytes += sizes[larger++]) {
    const size_t size = sizes[larger];
    if (larger > 0 && size == sizes[larger - 1]) continue;
    const auto frames =
        static_cast<int>(std::min((bytes - larger_bytes) / size, sizes.size() - larger));
    if (frames > best.frames) best = {size, frames, larger_bytes};
  }
  return best;
}

}  // namespace glyd
