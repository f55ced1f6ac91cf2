// How the expert cache's bytes are divided.
#pragma once

#include <cstddef>
#include <vector>

namespace glyd {

// Experts differ in size, by their patches. A frame has room for the largest that is cached, so one
// that packs badly would waste room in them all. Such experts stay on the device instead.
struct ExpertRoom {
  size_t frame_bytes;
  int frames;
  size_t resident_bytes;  // of the experts that are larger than a frame

  size_t bytes() const { return frames * frame_bytes + resident_bytes; }
};

// The most frames that fit in `bytes`, for experts of these sizes, and no more than there are
// experts. If `least_frames` do not fit, it is the smallest room with that many.
ExpertRoom DivideExpertRoom(std::vector<size_t> sizes, size_t bytes, int least_frames);

}  // namespace glyd
