#include "graphs/expert_room.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <utility>

namespace glyd {

ExpertRoom DivideExpertRoom(std::vector<size_t> sizes, size_t bytes, int least_frames) {
  std::ranges::sort(sizes, std::greater());
  const auto merit = [bytes](const ExpertRoom& room) {
    const size_t excess = std::max(room.bytes(), bytes) - bytes;
    return std::pair(SIZE_MAX - excess, room.frames);
  };
  ExpertRoom best{sizes[0], least_frames, 0};
  size_t larger_bytes = 0;
  for (size_t larger = 0; larger < sizes.size(); larger_bytes += sizes[larger++]) {
    const size_t size = sizes[larger];
    if (larger > 0 && size == sizes[larger - 1]) continue;
    const size_t fitting = (std::max(bytes, larger_bytes) - larger_bytes) / size;
    const auto frames = static_cast<int>(std::min(fitting, sizes.size() - larger));
    const ExpertRoom room{size, std::max(frames, least_frames), larger_bytes};
    if (merit(room) > merit(best)) best = room;
  }
  return best;
}

}  // namespace glyd
